"""The keys and values that decoding keeps between steps.

A sentence's beams share one row, as if they were its positions. Each step appends one key for each beam, and a mask
lets a beam see only its own ancestors. So choosing new beams reorders that small mask and never the cache, and the
source's keys and values are held once for each sentence.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nmt.data.batch import Sequences
from nmt.model.attention import HIDDEN, KeysValues, attention_mask
from nmt.model.transformer import Transformer
from nmt.runtime.arithmetic import round_up


@dataclass(frozen=True)
class _LayerCache:
    stored: KeysValues  # (sentences, heads, slots, head width); the last slots are this step's

    def extend(self, new: KeysValues) -> KeysValues:
        beam = new.keys.shape[2]
        self.stored.keys[:, :, -beam:] = new.keys
        self.stored.values[:, :, -beam:] = new.values
        return self.stored


class KVCache:
    """One model's decoding state for a batch of sources, with room for `steps` steps of `beam` beams."""

    def __init__(self, model: Transformer, source: Sequences, beam: int, steps: int) -> None:
        self.model = model
        self.beam = beam
        self.position = 0
        memories = [tensor for memory in model.encode(source) for tensor in memory]
        self.memory = torch.stack(memories).unflatten(0, (-1, 2))
        self.memory_mask = attention_mask(source.segments[:, :1], source.segments, self.memory.dtype)
        layers, keys_and_values, sentences, heads, _, head_width = self.memory.shape
        slots = round_up(steps * beam, 8)
        self.past = self.memory.new_empty(layers, keys_and_values, sentences, heads, slots, head_width)
        self.ancestry = self.memory.new_full((sentences, 1, beam, slots), HIDDEN)

    def step(self, tokens: Tensor) -> Tensor:
        """From each beam's last token (sentences, beam), the decoder's hidden states (sentences, beam, width)."""
        used = (self.position + 1) * self.beam
        self.ancestry[..., used - self.beam : used].diagonal(dim1=2, dim2=3).zero_()
        x = self.model.embed(self.model.embedding, tokens, self.position)
        self.position += 1
        memories = [KeysValues(*layer) for layer in self.memory]
        caches = [_LayerCache(KeysValues(*layer)) for layer in self.past[..., :used, :]]
        return self.model.decode(x, self.ancestry[..., :used], memories, self.memory_mask, caches)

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
