"""The keys and values that decoding keeps between steps.

A sentence's beams share one row, as if they were its positions. Each step appends one key for each beam, and a mask
lets a beam see only its own ancestors. So choosing new beams reorders that small mask and never the cache, and the
source's keys and values are held once for each sentence. Most keys soon have no beam left that sees them, so now and
then those are dropped.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nmt.data.batch import Sequences
from nmt.model.attention import HIDDEN, KeysValues, attention_mask
from nmt.model.transformer import Transformer
from nmt.runtime.arithmetic import round_up

_STEPS_BETWEEN_DROPS = 8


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
        self.used = 0  # slots
        memories = [tensor for memory in model.encode(source) for tensor in memory]
        self.memory = torch.stack(memories).unflatten(0, (-1, 2))
        self.memory_mask = attention_mask(source.segments[:, :1], source.segments, self.memory.dtype)
        layers, keys_and_values, sentences, heads, _, head_width = self.memory.shape
        slots = round_up(steps * beam, 8)
        self.past = self.memory.new_empty(layers, keys_and_values, sentences, heads, slots, head_width)
        self.ancestry = self.memory.new_full((sentences, 1, beam, slots), HIDDEN)

    def step(self, tokens: Tensor) -> Tensor:
        """From each beam's last token (sentences, beam), the decoder's hidden states (sentences, beam, width)."""
        self.used = used = self.used + self.beam
        self.ancestry[..., used - self.beam : used].diagonal(dim1=2, dim2=3).zero_()
        x = self.model.embed(self.model.embedding, tokens, self.position)
        self.position += 1
        memories = [KeysValues(*layer) for layer in self.memory]
        caches = [_LayerCache(KeysValues(*layer)) for layer in self.past[..., :used, :]]
        return self.model.decode(x, self.ancestry[..., :used], memories, self.memory_mask, caches)

    def follow(self, parents: Tensor) -> None:
        """Beam k of sentence s now continues its beam `parents[s, k]`."""
        seen = self.ancestry[..., : self.used]
        seen.copy_(seen.gather(2, parents[:, None, :, None].expand_as(seen)))
        if self.position % _STEPS_BETWEEN_DROPS == 0:
            self._drop_unseen()

    def _drop_unseen(self) -> None:
        """In each row, move the slots that some beam still sees to the front, and free the rest."""
        is_seen = (self.ancestry[:, 0, :, : self.used] == 0).any(dim=1)  # (sentences, slots)
        count = int(is_seen.sum(dim=1).max())
        if count == self.used:
            return
        kept = is_seen.argsort(dim=1, descending=True, stable=True)[:, :count]
        self.past[..., :count, :] = _take_slots(self.past, kept[:, None, :, None], dim=4)
        self.ancestry[..., :count] = _take_slots(self.ancestry, kept[:, None, None, :], dim=3)
        self.ancestry[..., count : self.used] = HIDDEN
        self.used = count

    def shrink(self, holes: Tensor, movers: Tensor, count: int) -> None:
        """Move some sentences into the rows of finished ones, and keep the first `count` rows."""
        past = self.past[..., : self.used, :]
        for tensor, axis in ((past, 2), (self.memory, 2), (self.memory_mask, 0), (self.ancestry, 0)):
            tensor.index_copy_(axis, holes, tensor.movedim(axis, 0)[movers].movedim(0, axis))
        self.past, self.memory = self.past[:, :, :count], self.memory[:, :, :count]
        self.memory_mask, self.ancestry = self.memory_mask[:count], self.ancestry[:count]


def _take_slots(tensor: Tensor, slots: Tensor, dim: int) -> Tensor:
    """`take_along_dim`, which is slower, since it checks each index after broadcasting it."""
    shape = list(tensor.shape)
    shape[dim] = -1
    return tensor.gather(dim, slots.expand(shape))
