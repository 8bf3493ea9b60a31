"""Decoding a token at a time must give the logits that training gives. An edit to the model can break that."""

from copy import deepcopy

import torch
from torch import Tensor

from nmt.data.batch import Sequences
from nmt.decoding.kv_cache import KVCache
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError

_TOLERANCE = 1e-3  # as a share of the largest logit
_STEPS, _BEAM = 4, 3  # several beams, since the cache lays them out as if they were positions


@torch.inference_mode()
def logits_both_ways(model: Transformer) -> tuple[Tensor, Tensor]:
    """The logits of two short pairs, with and without the cache. Each is (sentences, steps, beam, vocabulary)."""
    device = model.embedding.device
    source = Sequences.padded([[4, 5, 6, 7, 3], [7, 3]], device)
    target = Sequences.padded([[2, 6, 5, 4], [2, 4, 7, 6]], device)
    cache = KVCache(model, source, _BEAM, _STEPS)
    cached = [model.logits(cache.step(tokens.expand(-1, _BEAM))) for tokens in target.tokens.split(1, dim=1)]
    uncached = model(source, target).logits.unflatten(0, (-1, _STEPS, 1))
    return torch.stack(cached, dim=1), uncached.expand(-1, -1, _BEAM, -1)


def require_cache_agrees(model: Transformer) -> None:
    """Refuse a model whose cached and uncached decoding disagree. It must be in fp32, and without dropout."""
    # After a run has diverged, attention scores outgrow the mask. That is no error in the code.
    if _disagrees(model) and _disagrees(_with_small_weights(model)):
        raise UserError(
            "the model gives other logits a token at a time than for a whole sentence, so it would translate wrongly. "
            "Decoding calls embed, encode, decode and logits, but not forward or hidden_states. Any layer that mixes "
            "the decoder's positions must obey the mask, and keep its past in the cache: see docs/changing.md."
        )


def _disagrees(model: Transformer) -> bool:
    cached, uncached = logits_both_ways(model)
    return bool((cached - uncached).abs().max() > _TOLERANCE * uncached.nan_to_num(0, 0, 0).abs().max())


@torch.no_grad()
def _with_small_weights(model: Transformer) -> Transformer:
    """A copy in which no tensor's root mean square is larger than in a new model."""
    copy = deepcopy(model)
    for parameter in copy.parameters():
        usual = parameter.shape[-1] ** -0.5 if parameter.dim() > 1 else 1
        parameter.div_((parameter.square().mean().sqrt() / usual).clamp(min=1))
    return copy
