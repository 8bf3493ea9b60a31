"""The encoded corpus: for each side, all tokens end to end and each sentence's length, memory-mapped."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nmt.corpus.corpus import Pair
from nmt.data.ragged import Ragged
from nmt.runtime.lines import in_groups
from nmt.text.tokenizer import Tokenizers

_FILES = ("source.tokens", "source.lengths", "target.tokens", "target.lengths")  # little-endian 32-bit integers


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
    corpora: tuple[int, ...] = ()  # how many pairs each gave, in order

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

    @classmethod
    def open(cls, folder: Path, corpora: Iterable[int] = ()) -> "TokenStore":
        """Map a store's files into memory, without reading them."""
        # Copy-on-write needs no permission to write, and gives torch the writable array that it asks for.
        arrays = [torch.from_numpy(np.memmap(folder / name, "<i4", mode="c")) for name in _FILES]
        return cls.of(arrays, corpora)

    @classmethod
    def of(cls, arrays: list[Tensor], corpora: Iterable[int]) -> "TokenStore":
        """From the source's tokens and lengths, and the target's."""
        source, source_lengths, target, target_lengths = arrays
        # A target is stored with its start and end tokens; the decoder reads all but the last.
        return cls(
            Sentences(source, source_lengths.cumsum(0) - source_lengths, source_lengths),
            Sentences(target, target_lengths.cumsum(0) - target_lengths, target_lengths - 1),
            tuple(corpora),
        )


def write_store(folder: Path, pairs: Iterable[Pair], tokenizers: Tokenizers, max_length: int) -> np.ndarray:
    """Encode and store the pairs that have 1 to `max_length` tokens on each side. Returns which of them did."""
    folder.mkdir()
    fitted = []
    with ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in _FILES]
        for group in in_groups(pairs, 10_000):
            sources = tokenizers.source.encode([source for source, _ in group])
            targets = tokenizers.target.encode([target for _, target in group])
            fits = [all(0 < len(side) <= max_length for side in pair) for pair in zip(sources, targets, strict=True)]
            sources = [tokenizers.frame_source(tokens) for tokens in compress(sources, fits)]
            targets = [tokenizers.frame_target(tokens) for tokens in compress(targets, fits)]
            columns = (chain.from_iterable(sources), map(len, sources), chain.from_iterable(targets), map(len, targets))
            for file, column in zip(files, columns, strict=True):
                file.write(np.fromiter(column, "<i4").tobytes())
            fitted.append(np.array(fits))
    return np.concatenate(fitted)
