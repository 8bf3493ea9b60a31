"""The keys and values that decoding keeps between steps.

A sentence's beams share one row, as if they were its positions. Each step appends one key for each beam, and a mask
lets a beam see only its own ancestors. So choosing new beams reorders that small mask and never the cache, and the
source's keys and values are held once for each sentence.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nmt.data.batch import Side
from nmt.model.attention import HIDDEN, attention_mask
from nmt.model.transformer import Transformer


@dataclass(frozen=True)
class _LayerPast:
    stored: Tensor  # (2, sentences, heads, slots, head width); the last slots are this step's

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        all_keys, all_values = self.stored
        all_keys[:, :, -keys.shape[2] :] = keys
        all_values[:, :, -keys.shape[2] :] = values
        return all_keys, all_values


class Cache:
    def __init__(self, model: Transformer, source: Side, beam: int, steps: int) -> None:
        self.model, self.beam, self.position = model, beam, 0
        # (layers, 2, sentences, heads, source length, head width)
        self.memory = torch.stack([part for layer in model.encode(source) for part in layer]).unflatten(0, (-1, 2))
        self.memory_mask = attention_mask(source.segments[:, :1], source.segments, self.memory.dtype)
        slots = steps * beam + -(steps * beam) % 8
        self.past = self.memory.new_empty(*self.memory.shape[:4], slots, self.memory.shape[5])
        self.ancestry = self.memory.new_full((len(source.tokens), 1, beam, slots), HIDDEN)

    def step(self, tokens: Tensor) -> Tensor:
        """From each beam's last token (sentences, beam), the decoder's states (sentences, beam, width)."""
        used = (self.position + 1) * self.beam
        self.ancestry[..., used - self.beam : used].diagonal(dim1=2, dim2=3).zero_()
        x = self.model.embed(self.model.embedding, tokens, self.position)
        self.position += 1
        memories = [list(layer) for layer in self.memory]
        pasts = [_LayerPast(layer) for layer in self.past[..., :used, :]]
        return self.model.decode(x, self.ancestry[..., :used], memories, self.memory_mask, pasts)

    def follow(self, parents: Tensor) -> None:
        """Beam k of sentence s now continues its beam `parents[s, k]`."""
        seen = self.ancestry[..., : self.position * self.beam]
        seen.copy_(seen.gather(2, parents[:, None, :, None].expand_as(seen)))

    def shrink(self, holes: Tensor, movers: Tensor, count: int) -> None:
        """Move some sentences into the rows of finished ones, and keep the first `count` rows."""
        past = self.past[..., : self.position * self.beam, :]
        for tensor, axis in ((past, 2), (self.memory, 2), (self.memory_mask, 0), (self.ancestry, 0)):
            tensor.index_copy_(axis, holes, tensor.movedim(axis, 0)[movers].movedim(0, axis))
        self.past, self.memory = self.past[:, :, :count], self.memory[:, :, :count]
        self.memory_mask, self.ancestry = self.memory_mask[:count], self.ancestry[:count]
