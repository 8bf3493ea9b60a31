"""Decoding a token at a time must give the logits that training gives. An edit to the model can break that."""

import torch

from nmt.data.batch import Sequences
from nmt.decoding.kv_cache import KVCache
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError

_TOLERANCE = 1e-3  # as a share of the largest logit
_STEPS = 4


@torch.inference_mode()
def require_cache_agrees(model: Transformer) -> None:
    """Refuse a model whose cached and uncached decoding disagree. It must be in fp32, and without dropout."""
    device = model.embedding.device
    source = Sequences.padded([[4, 5, 6, 7, 3], [7, 3]], device)
    target = Sequences.padded([[2, 6, 5, 4], [2, 4, 7, 6]], device)
    uncached = model(source, target).unflatten(0, (-1, _STEPS))
    cache = KVCache(model, source, beam=1, steps=_STEPS)
    cached = torch.cat([model.logits(cache.step(tokens)) for tokens in target.tokens.split(1, dim=1)], dim=1)
    if (cached - uncached).abs().max() > _TOLERANCE * uncached.nan_to_num(0, 0, 0).abs().max():
        raise UserError(
            "the model gives other logits a token at a time than for a whole sentence, so it would translate wrongly. "
            "Decoding calls embed, encode, decode and logits, and not forward or states. Whatever mixes the decoder's "
            "positions must obey the mask, and keep its past in the cache: see docs/changing.md."
        )
