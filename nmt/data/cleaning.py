"""Normalising pairs, and dropping the empty and the repeated."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nmt.data.readers import Corpus, Pair
from nmt.errors import UserError
from nmt.text.lines import in_groups
from nmt.text.normalise import normalise


@dataclass
class Counts:
    """What became of the training corpus's pairs."""

    read: int = 0
    empty: int = 0
    duplicate: int = 0
    held_out: int = 0
    too_long: int = 0

    @property
    def kept(self) -> int:
        return self.read - self.empty - self.duplicate - self.held_out - self.too_long

    def __str__(self) -> str:
        held_out = f"; {self.held_out:,} held out for dev" if self.held_out else ""
        return (
            f"{self.kept:,} of {self.read:,} pairs kept; dropped {self.empty:,} empty, "
            f"{self.duplicate:,} duplicate and {self.too_long:,} over-long{held_out}"
        )


class _Seen:
    """A set of 64-bit hashes at eight bytes each, a tenth of what a Python set takes.

    It keeps sorted runs and merges those of like size, so n additions take about n log n steps.
    """

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add(self, texts: Iterable[str]) -> list[int]:
        """Add the texts, and return the indices of those that were new."""
        digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
        hashes, indices = np.unique(np.frombuffer(digests, np.uint64), return_index=True)
        for run in self._runs:
            new = run[np.searchsorted(run, hashes).clip(max=len(run) - 1)] != hashes
            hashes, indices = hashes[new], indices[new]
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.sort(np.concatenate([self._runs.pop(), hashes]))
        if len(hashes):
            self._runs.append(hashes)
        return sorted(indices.tolist())


def clean(corpus: Corpus, dedupe: str, counts: Counts, group_size: int = 20_000) -> Iterator[Pair]:
    """Normalised pairs in their own order, keeping the first of each repeat. Fills in `counts` as it goes."""
    seen = _Seen()
    for group in in_groups(corpus.pairs(), group_size):
        whole = [pair for source, target in group if all(pair := (normalise(source), normalise(target)))]
        keys = (source if dedupe == "source" else f"{source}\t{target}" for source, target in whole)
        kept = whole if dedupe == "none" else [whole[index] for index in seen.add(keys)]
        counts.read += len(group)
        counts.empty += len(group) - len(whole)
        counts.duplicate += len(whole) - len(kept)
        yield from kept
    if not counts.kept:
        raise _empty(corpus)


def normalised(corpus: Corpus) -> list[Pair]:
    """A dev or test set, with every line kept so that its scores are comparable."""
    pairs = [(normalise(source), normalise(target)) for source, target in corpus.pairs()]
    if not any(source and target for source, target in pairs):
        raise _empty(corpus)
    return pairs


def _empty(corpus: Corpus) -> UserError:
    return UserError(f"{corpus.name} is empty: no pair has text on both sides. Check the path and the files.")
