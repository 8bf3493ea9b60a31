"""Editing many sentences of tokens at once, without a loop over them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Ragged:
    """Sentences of different lengths, end to end, each with its start and end tokens. A place indexes `tokens`."""

    tokens: np.ndarray
    lengths: np.ndarray

    @cached_property
    def ends(self) -> np.ndarray:
        """The place after each sentence."""
        return self.lengths.cumsum(dtype=np.int64)

    @property
    def starts(self) -> np.ndarray:
        """The place of each sentence's first token."""
        return self.ends - self.lengths

    def sentence_at(self, places: np.ndarray) -> np.ndarray:
        """The sentence that each place lies in."""
        return np.searchsorted(self.ends, places, side="right")

    def edited(self, removed: np.ndarray, before: np.ndarray, inserted: np.ndarray) -> "Ragged":
        """Without the tokens at the places `removed`, and with each of `inserted` ahead of its place in `before`.

        Tokens for the same place keep their order.
        """
        keep = np.ones(len(self.tokens), dtype=bool)
        keep[removed] = False
        tokens = np.insert(self.tokens, before, inserted)[np.insert(keep, before, True)]
        gained = np.bincount(self.sentence_at(before), minlength=len(self.lengths))
        lost = np.bincount(self.sentence_at(removed), minlength=len(self.lengths))
        return Ragged(tokens, self.lengths + gained - lost)

    def where(self, use_other: np.ndarray, other: "Ragged") -> "Ragged":
        """These sentences, with the other's in place of those where `use_other` is true."""
        if not use_other.any():
            return self
        starts = np.where(use_other, other.starts + len(self.tokens), self.starts)
        lengths = np.where(use_other, other.lengths, self.lengths)
        return Ragged(np.concatenate([self.tokens, other.tokens])[ranges(starts, lengths)], lengths)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`start, start + 1, ...` for each start and length, end to end."""
    firsts = lengths.cumsum(dtype=np.int64) - lengths
    return np.arange(lengths.sum()) + np.repeat(starts - firsts, lengths)
