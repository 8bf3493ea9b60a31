"""A stretch of a corpus in which the pairs are wrong."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Stretch:
    """The pairs from `start` up to `end`, counted from 0."""

    kind: Literal["misaligned", "swapped"]
    start: int
    end: int
    offset: int = 0  # if it is known: the translation of source i is target i + offset

    def __len__(self) -> int:
        return self.end - self.start

    def overlaps(self, other: "Stretch") -> bool:
        """Whether the two have a pair in common."""
        return self.start < other.end and other.start < self.end


def runs_in(mask: np.ndarray) -> list[tuple[int, int]]:
    """The start and end of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [(start, end) for start, end in edges.reshape(-1, 2).tolist()]


def best_prefix(scores: np.ndarray) -> int:
    """How many of the first scores give the highest sum."""
    return int(np.cumsum(np.append(0, scores)).argmax())
