"""The encoded corpus: for each side, all tokens end to end and each sentence's length, memory-mapped."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nmt.data.ragged import Ragged, ranges

TOKEN_FILES = ("source.tokens", "source.lengths", "target.tokens", "target.lengths")  # little-endian 32-bit integers
# What follows from the lengths is stored too, so that processes share it.
_INDEX_FILES = {"source.starts": "<i8", "target.starts": "<i8", "target.positions": "<i4"}
_STRETCH, _LEAST_STRETCHES = 128, 1000  # pairs in a row, in a sample; a small store has shorter stretches


@dataclass(frozen=True)
class Sentences:
    """Sentence i fills `lengths[i]` positions of a batch, with the tokens from `starts[i]` on."""

    tokens: Tensor
    starts: Tensor
    lengths: Tensor

    def to(self, device: torch.device) -> "Sentences":
        """The same sentences, on a device."""
        return Sentences(self.tokens.to(device), self.starts.to(device), self.lengths.to(device))


@dataclass(frozen=True)
class TokenStore:
    """An encoded corpus: the tokens of every pair."""

    source: Sentences
    target: Sentences
    corpora: tuple[int, ...] = ()  # the number of pairs from each corpus, in order

    def __len__(self) -> int:
        return len(self.source.lengths)

    def to(self, device: torch.device) -> "TokenStore":
        """The same store, on a device."""
        return TokenStore(self.source.to(device), self.target.to(device), self.corpora)

    def ragged(self, first: int, end: int) -> tuple[Ragged, Ragged]:
        """The sources and the targets of a range of pairs, as they are stored."""
        sides = []
        for side, unread in ((self.source, 0), (self.target, 1)):
            lengths, start = side.lengths[first:end].numpy() + unread, int(side.starts[first])
            sides.append(Ragged(side.tokens.numpy()[start : start + lengths.sum()], lengths))
        return sides[0], sides[1]

    def gather(self, pairs: np.ndarray) -> tuple[Ragged, Ragged]:
        """A copy of the sources and the targets of any pairs, in the order given."""
        sides = []
        for side, unread in ((self.source, 0), (self.target, 1)):
            lengths, starts = side.lengths.numpy()[pairs] + unread, side.starts.numpy()[pairs]
            sides.append(Ragged(side.tokens.numpy()[ranges(starts, lengths)], lengths))
        return sides[0], sides[1]

    def shuffled(self, most: int) -> np.ndarray:
        """Up to so many pairs from all over the store. They come in short stretches, which a disk reads quickly."""
        stretch = min(_STRETCH, max(1, len(self) // _LEAST_STRETCHES))
        firsts = np.random.RandomState(0).permutation(np.arange(0, len(self), stretch))[: most // stretch + 2]
        return ranges(firsts, np.minimum(stretch, len(self) - firsts))[:most]

    @classmethod
    def open(cls, folder: Path, corpora: Iterable[int] = ()) -> "TokenStore":
        """Map a store's files into memory, without reading them."""
        arrays = [_mapped(folder / name, "<i4") for name in TOKEN_FILES]
        if not (folder / "source.starts").exists():  # in a cache that an earlier release filled
            return cls.of(arrays, corpora)
        source, source_lengths, target, _ = arrays
        source_starts, target_starts, positions = (_mapped(folder / name, kind) for name, kind in _INDEX_FILES.items())
        sides = Sentences(source, source_starts, source_lengths), Sentences(target, target_starts, positions)
        return cls(*sides, tuple(corpora))

    @classmethod
    def of(cls, arrays: list[Tensor], corpora: Iterable[int]) -> "TokenStore":
        """Build a store from the tokens and lengths of both sides."""
        source, source_lengths, target, target_lengths = arrays
        # A target is stored with its start and end tokens; the decoder reads all but the last.
        return cls(
            Sentences(source, source_lengths.cumsum(0) - source_lengths, source_lengths),
            Sentences(target, target_lengths.cumsum(0) - target_lengths, target_lengths - 1),
            tuple(corpora),
        )


def write_index(folder: Path) -> None:
    """Complete a store whose tokens and lengths have been written."""
    source_lengths, target_lengths = (torch.from_numpy(np.fromfile(folder / name, "<i4")) for name in TOKEN_FILES[1::2])
    store = TokenStore.of([torch.empty(0), source_lengths, torch.empty(0), target_lengths], ())
    arrays = store.source.starts, store.target.starts, store.target.lengths
    for (name, kind), values in zip(_INDEX_FILES.items(), arrays, strict=True):
        values.numpy().astype(kind, copy=False).tofile(folder / name)


def _mapped(path: Path, kind: str) -> Tensor:
    """Copy-on-write needs no permission to write, and gives torch the writable array that it asks for."""
    return torch.from_numpy(np.memmap(path, kind, mode="c"))
