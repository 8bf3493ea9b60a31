"""Forced decoding: what a model makes of a translation that is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nmt.config import MAX_POSITIONS
from nmt.data.batch import Side
from nmt.data.corpus import Pair
from nmt.decoding.beam import mean_probability
from nmt.decoding.engine import Engine, like_lengths
from nmt.decoding.parts import tag_of
from nmt.text.normalise import normalise
from nmt.text.tags import with_tag

_BATCH_TOKENS = 1024  # logits exist for a whole batch at once
_SHIFTED = slice(-1), slice(1, None)  # of a framed target: what the decoder reads, and what it predicts


@dataclass(frozen=True)
class PairScore:
    log_probability: float | None  # None where a side is empty, or longer than any model can take
    tokens: int  # of the target, with its end token


@dataclass(frozen=True)
class AttentionMap:
    source: list[str]  # words
    target: list[str]
    weights: list[list[float]]  # a row for each target word


def _framed(engine: Engine, pairs: Sequence[Pair], tag: str) -> tuple[list[list[int]], list[list[int]]]:
    tokenisers = engine.tokenisers
    sources = tokenisers.source.encode([with_tag(*tag_of(normalise(text), tag, engine.info)) for text, _ in pairs])
    targets = tokenisers.target.encode([normalise(text) for _, text in pairs])
    return [*map(tokenisers.frame_source, sources)], [*map(tokenisers.frame_target, targets)]


@torch.inference_mode()
def score_pairs(engine: Engine, pairs: Sequence[Pair], tag: str = "") -> list[PairScore]:
    sources, targets = _framed(engine, pairs, tag)
    lengths, scores = [max(map(len, pair)) for pair in zip(sources, targets, strict=True)], dict[int, float]()
    fit = [n for n, pair in enumerate(pairs) if lengths[n] <= MAX_POSITIONS and all(map(normalise, pair))]
    for batch in like_lengths([lengths[n] for n in fit], _BATCH_TOKENS):
        members = [fit[index] for index in batch]
        source = Side.padded([sources[n] for n in members], engine.device)
        target, labels = (Side.padded([targets[n][own] for n in members], engine.device) for own in _SHIFTED)
        each = [model.logits(model.states(source, target)).float().log_softmax(dim=2) for model in engine.models]
        chosen = mean_probability([own.gather(2, labels.tokens[..., None])[..., 0] for own in each])
        scores.update(zip(members, (chosen * labels.segments).sum(dim=1).tolist(), strict=True))
    return [PairScore(scores.get(n), len(target) - 1) for n, target in enumerate(targets)]


@torch.inference_mode()
def attention_map(engine: Engine, pair: Pair) -> AttentionMap:
    """Cross-attention, as the mean over heads and layers. It is by words, since a piece may be half a syllable."""
    (source,), (target,), model, layers = *_framed(engine, [pair], ""), engine.models[0], list[Tensor]()

    def record(block: Any, inputs: tuple) -> None:
        (queries,), (keys, _) = block.split_heads(block.query(inputs[0])), inputs[1]
        layers.append((queries @ keys.mT / queries.shape[-1] ** 0.5).float().softmax(dim=-1)[0].mean(dim=0))

    hooks = [layer.cross_attention.block.register_forward_pre_hook(record) for layer in model.decoder]
    model.states(Side.padded([source], engine.device), Side.padded([target[:-1]], engine.device))
    for hook in hooks:
        hook.remove()
    first = int(engine.tokenisers.source_bos)
    columns, rows = engine.tokenisers.source.words(source[first:-1]), engine.tokenisers.target.words(target[1:-1])
    pieces = torch.stack(layers).mean(dim=0)[:-1, first:-1]  # without the start and end tokens
    by_row = torch.stack([word.mean(dim=0) for word in pieces.split([size for _, size in rows])])
    words = torch.stack([word.sum(dim=1) for word in by_row.split([size for _, size in columns], dim=1)], dim=1)
    weights = words / words.sum(dim=1, keepdim=True).clamp(min=1e-9)
    return AttentionMap([word for word, _ in columns], [word for word, _ in rows], weights.tolist())
