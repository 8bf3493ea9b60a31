"""What a model makes of a translation that is given: its probability, and where the attention goes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from nmt.config import MAX_POSITIONS
from nmt.corpus.corpus import Pair
from nmt.data.batch import Sequences
from nmt.decoding.scoring import log_probabilities
from nmt.model.attention import CrossAttention
from nmt.text.normalize import normalize
from nmt.text.tags import with_tag
from nmt.translation.backends.transformer import TransformerEngine
from nmt.translation.engine import like_lengths
from nmt.translation.parts import tag_of

_BATCH_TOKENS = 1024  # logits exist for a whole batch at once


@dataclass(frozen=True)
class PairScore:
    """How likely the model finds a given translation."""

    log_probability: float | None  # None where a side is empty, or longer than any model can take
    tokens: int  # of the target, with its end token


@dataclass(frozen=True)
class AttentionMap:
    """How much each target word attends to each source word."""

    source: list[str]  # words
    target: list[str]
    weights: list[list[float]]  # a row for each target word


def _with_special_tokens(
    engine: TransformerEngine, pairs: Sequence[Pair], tag: str
) -> tuple[list[list[int]], list[list[int]]]:
    tokenizers = engine.tokenizers
    sources = tokenizers.source.encode([with_tag(*tag_of(normalize(text), tag, engine.info)) for text, _ in pairs])
    targets = tokenizers.target.encode([normalize(text) for _, text in pairs])
    return [*map(tokenizers.add_source_special_tokens, sources)], [*map(tokenizers.add_target_special_tokens, targets)]


def score_pairs(engine: TransformerEngine, pairs: Sequence[Pair], tag: str = "") -> list[PairScore]:
    """The model's score for each pair of texts, in order."""
    sources, targets = _with_special_tokens(engine, pairs, tag)
    lengths = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)]
    fit = [n for n, pair in enumerate(pairs) if lengths[n] <= MAX_POSITIONS and all(map(normalize, pair))]
    scores: dict[int, float] = {}
    for batch in like_lengths([lengths[n] for n in fit], _BATCH_TOKENS):
        members = [fit[index] for index in batch]
        found = log_probabilities(engine.models, [sources[n] for n in members], [targets[n] for n in members])
        scores.update(zip(members, found, strict=True))
    return [PairScore(scores.get(n), len(target) - 1) for n, target in enumerate(targets)]


@torch.inference_mode()
def attention_map(engine: TransformerEngine, pair: Pair) -> AttentionMap:
    """Cross-attention, as the mean over heads and layers. It is by words, since a subword may be half a syllable."""
    (source,), (target,) = _with_special_tokens(engine, [pair], "")
    model = engine.models[0]
    layers: list[Tensor] = []

    def record(block: CrossAttention, inputs: tuple) -> None:
        x, memory, *_ = inputs
        (queries,) = block.split_heads(block.query(x))
        scores = queries @ memory.keys.mT / block.head_width**0.5
        layers.append(scores.float().softmax(dim=-1)[0].mean(dim=0))

    hooks = [layer.cross_attention.block.register_forward_pre_hook(record) for layer in model.decoder]
    model.hidden_states(Sequences.padded([source], engine.device), Sequences.padded([target[:-1]], engine.device))
    for hook in hooks:
        hook.remove()
    first = int(engine.tokenizers.source_bos)
    start = len(engine.tokenizers.target.start)
    columns = engine.tokenizers.source.words(source[first:-1])
    rows = engine.tokenizers.target.words(target[start:-1])
    by_token = torch.stack(layers).mean(dim=0)[start - 1 : -1, first:-1]  # without the start and end tokens
    by_row = torch.stack([word.mean(dim=0) for word in by_token.split([size for _, size in rows])])
    words = torch.stack([word.sum(dim=1) for word in by_row.split([size for _, size in columns], dim=1)], dim=1)
    weights = words / words.sum(dim=1, keepdim=True).clamp(min=1e-9)
    return AttentionMap([word for word, _ in columns], [word for word, _ in rows], weights.tolist())
