"""Which tokens translate which, learned from the corpus in seconds by IBM Model 1 (Brown et al., 1993).

A Transformer takes thousands of updates to find this out for itself, so training starts from the table.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nmt.data.batch import Batch
from nmt.data.ragged import Ragged, ranges
from nmt.data.store import TokenStore

LEXICAL_TABLE_FILE = "lexical_table.npy"
_ENTRY = np.dtype([("key", "<i8"), ("probability", "<f4")])
_KEY_BASE = 2**20  # above any vocabulary's size; a key is target * _KEY_BASE + source
_ROUNDS = 5
_MOST_PAIRS = 500_000  # a larger corpus is sampled
_MOST_CELLS = 100_000_000  # a pair has a cell for each source token with each target token
_BLOCK_CELLS = 2_000_000  # that are worked on at a time
_LEAST_PROBABILITY = 1e-4  # a lower one is stored as 0


@dataclass(frozen=True)
class LexicalTable:
    """The probability of a target token, given a source token. It is sparse, and sorted by its keys."""

    keys: Tensor
    probabilities: Tensor

    @classmethod
    def read(cls, path: Path) -> "LexicalTable":
        """Read what `learn_lexical_table` gave."""
        entries = np.load(path)
        return cls(torch.from_numpy(entries["key"].copy()), torch.from_numpy(entries["probability"].copy()))

    def to(self, device: torch.device) -> "LexicalTable":
        """The same table, on a device."""
        return LexicalTable(self.keys.to(device), self.probabilities.to(device))

    def probability(self, target: Tensor, source: Tensor) -> Tensor:
        """Look up tokens of any shapes that broadcast."""
        keys = target * _KEY_BASE + source
        places = torch.searchsorted(self.keys, keys).clamp(max=len(self.keys) - 1)
        return self.probabilities[places] * (self.keys[places] == keys)

    def alignment(self, batch: Batch) -> Tensor:
        """(rows, target width, source width): the chance that each label comes from each token of its own source."""
        target_segments = batch.target.segments[:, :, None]
        same_pair = (target_segments == batch.source.segments[:, None, :]) & (target_segments > 0)
        probabilities = self.probability(batch.labels[:, :, None], batch.source.tokens[:, None, :]) * same_pair
        return probabilities / (probabilities.sum(dim=2, keepdim=True) + _LEAST_PROBABILITY)

    def matrix(self, source_size: int, target_size: int) -> Tensor:
        """The table as a sparse matrix, with a row for each source token."""
        places, shape = torch.stack([self.keys % _KEY_BASE, self.keys // _KEY_BASE]), (source_size, target_size)
        return torch.sparse_coo_tensor(places, self.probabilities, shape, check_invariants=True).coalesce()


@dataclass
class _Block:
    """The cells of some target tokens. No key is in two blocks."""

    keys: np.ndarray  # distinct and sorted
    cells: np.ndarray  # each cell's place in `keys`
    sizes: np.ndarray  # how many cells, in a row, belong to each occurrence of a target token
    probabilities: np.ndarray  # of the keys

    def expected_counts(self) -> np.ndarray:
        """Share each occurrence among the tokens of its source, by their probabilities, and add up the shares."""
        shares = self.probabilities[self.cells]
        shares /= np.repeat(np.add.reduceat(shares, self.sizes.cumsum() - self.sizes), self.sizes)
        return np.bincount(self.cells, shares, minlength=len(self.keys))


def learn_lexical_table(store: TokenStore, target_prefix: int) -> np.ndarray:
    """Expectation-maximization. The source's end token stands for what no word explains, as IBM's null word does."""
    blocks = list(_blocks(*store.gather(_sample(store)), target_prefix))
    for _ in range(_ROUNDS):
        totals = np.ones(_KEY_BASE)  # adding 1 keeps a rare source token from explaining its whole sentence
        for block in blocks:
            block.probabilities = block.expected_counts()
            np.add.at(totals, block.keys % _KEY_BASE, block.probabilities)
        for block in blocks:
            block.probabilities /= totals[block.keys % _KEY_BASE]

    kept = [block.probabilities >= _LEAST_PROBABILITY for block in blocks]
    entries = np.empty(sum(map(np.count_nonzero, kept)), _ENTRY)
    entries["key"] = np.concatenate([block.keys[own] for block, own in zip(blocks, kept, strict=True)])
    entries["probability"] = np.concatenate([block.probabilities[own] for block, own in zip(blocks, kept, strict=True)])
    return entries


def _sample(store: TokenStore) -> np.ndarray:
    """As many random pairs as the limits allow."""
    order = store.shuffled(_MOST_PAIRS)
    cells = store.source.lengths.numpy()[order] * store.target.lengths.numpy()[order]
    return np.sort(order[cells.cumsum(dtype=np.int64) <= _MOST_CELLS])


def _blocks(source: Ragged, target: Ragged, target_prefix: int) -> Iterator[_Block]:
    places = ranges(target.starts + target_prefix, target.lengths - target_prefix - 1)  # the text's own tokens
    places = places[np.argsort(target.tokens[places], kind="stable")]
    tokens, pairs = target.tokens[places].astype(np.int64), target.sentence_at(places)
    starts, sizes = source.starts[pairs], source.lengths[pairs]

    # A block begins where a token does, about every _BLOCK_CELLS cells.
    marks = np.searchsorted(sizes.cumsum(dtype=np.int64), np.arange(0, sizes.sum(dtype=np.int64), _BLOCK_CELLS))
    bounds = np.unique([*np.searchsorted(tokens, tokens[marks]), len(tokens)])
    for own in map(slice, bounds[:-1], bounds[1:]):
        keys = np.repeat(tokens[own] * _KEY_BASE, sizes[own]) + source.tokens[ranges(starts[own], sizes[own])]
        keys, cells = np.unique(keys, return_inverse=True)
        yield _Block(keys, cells.astype(np.int32), sizes[own], np.ones(len(keys)))
