"""Planning an epoch: which pairs share a row, and which rows make an update.

A plan depends on the corpus, the sampler's settings, the seed and the epoch, and never on ranks or memory.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nmt.data.store import TokenStore

NO_PAIR = -1
_PACKING_GROUP = 1024


@dataclass(frozen=True)
class Rows:
    """Rows of pairs: a whole update, or one micro-batch of it."""

    pairs: np.ndarray  # (rows, most pairs in a row), filled up with NO_PAIR
    source_width: int
    target_width: int

    @property
    def width(self) -> int:
        return max(self.source_width, self.target_width)

    def padding(self) -> "Rows":
        """One row of the same width that holds no pair, and so has no loss."""
        return Rows(np.full((1, 1), NO_PAIR), self.source_width, self.target_width)


@dataclass(frozen=True)
class Update:
    rows: Rows
    source_tokens: int
    target_tokens: int

    @property
    def positions(self) -> int:
        """On both sides, padding included."""
        return len(self.rows.pairs) * (self.rows.source_width + self.rows.target_width)


@dataclass(frozen=True)
class Plan:
    """Row r holds `order[row_starts[r]:row_starts[r + 1]]`. Each line of `updates` is a range of rows."""

    order: np.ndarray
    row_starts: np.ndarray
    updates: np.ndarray

    def __len__(self) -> int:
        return len(self.updates)


class Sampler:
    """Token-budget updates: bucketed (one pair a row, similar lengths together) or, given `row_length`, packed."""

    def __init__(
        self,
        store: TokenStore,
        tokens: int,
        seed: int,
        sentences: int | None = None,
        row_length: int | None = None,
        weights: Sequence[float] = (),
    ) -> None:
        self.source, self.target = store.source.lengths.numpy(), store.target.lengths.numpy()
        self.tokens, self.seed, self.sentences, self.row_length = tokens, seed, sentences, row_length
        self.corpora = list(zip(store.corpora, weights, strict=True)) if weights else [(len(store), 1.0)]

    def plan(self, epoch: int) -> Plan:
        rng = np.random.RandomState([self.seed, epoch])  # the one NumPy generator whose stream never changes
        shuffled = rng.permutation(np.concatenate(list(self._members(rng))))
        return self._packed(shuffled, self.row_length, rng) if self.row_length else self._bucketed(shuffled, rng)

    def update(self, plan: Plan, index: int) -> Update:
        first, last = plan.updates[index]
        starts = plan.row_starts[first : last + 1]
        sizes, members = np.diff(starts), plan.order[starts[0] : starts[-1]]
        pairs = np.full((len(sizes), sizes.max()), NO_PAIR)
        pairs[np.arange(sizes.max()) < sizes[:, None]] = members
        source, target = self.source[members], self.target[members]
        rows = Rows(pairs, self.row_length or int(source.max()), self.row_length or int(target.max()))
        return Update(rows, int(source.sum()), int(target.sum()))

    def deal(self, rows: Rows, rank: int, ranks: int, micro_tokens: int) -> list[Rows]:
        """One rank's share of an update, in even micro-batches. A row is never split. Packed ones have one shape."""
        own = rows.pairs[rank::ranks]
        if not len(own):
            return []
        share = _ceil(self.tokens // self.row_length, ranks) if self.row_length else len(own)
        size = _ceil(share, _ceil(share, max(1, micro_tokens // rows.width)))
        if self.row_length:
            own = np.pad(own, ((0, -len(own) % size), (0, 0)), constant_values=NO_PAIR)
        return [Rows(own[i : i + size], rows.source_width, rows.target_width) for i in range(0, len(own), size)]

    def _members(self, rng: np.random.RandomState) -> Iterator[np.ndarray]:
        """An epoch's pairs. A corpus of weight 2.5 comes twice, and a half of it, drawn anew each epoch, once more."""
        first = 0
        for size, weight in self.corpora:
            own = np.arange(first, first + size)
            yield own if weight == 1 or not size else np.resize(rng.permutation(own), max(1, round(size * weight)))
            first += size

    def _bucketed(self, shuffled: np.ndarray, rng: np.random.RandomState) -> Plan:
        source, target = self.source[shuffled], self.target[shuffled]
        longer = np.maximum(source, target)
        # By the longer side, then by the difference, up and down in turn so that neighbours match on both sides.
        ranking = np.lexsort((np.where(longer % 2, source - target, target - source), -longer))
        longer, bounds = longer[ranking], [0]
        while bounds[-1] < len(longer):
            size = min(max(1, self.tokens // int(longer[bounds[-1]])), self.sentences or len(longer))
            bounds.append(min(bounds[-1] + size, len(longer)))
        updates = np.stack([bounds[:-1], bounds[1:]], axis=1)
        rng.shuffle(updates[:-1])  # the short one stays last
        return Plan(shuffled[ranking], np.arange(len(longer) + 1), updates)

    def _packed(self, shuffled: np.ndarray, length: int, rng: np.random.RandomState) -> Plan:
        labels, row_of = np.unique(pack(self.source[shuffled], self.target[shuffled], length), return_inverse=True)
        row_of = rng.permutation(len(labels))[row_of]
        row_starts = np.concatenate([[0], np.bincount(row_of).cumsum()])
        firsts = np.arange(0, len(labels), self.tokens // length)
        updates = np.stack([firsts, np.append(firsts[1:], len(labels))], axis=1)
        return Plan(shuffled[np.argsort(row_of, kind="stable")], row_starts, updates)


def packed_row_length(max_length: int) -> int:
    """Room for the longest allowed pair with its start and end tokens, in whole tiles of the attention kernels."""
    return _ceil(max_length + 2, 64) * 64


def pack(source: np.ndarray, target: np.ndarray, length: int) -> np.ndarray:
    """A row label for each pair, such that no row exceeds `length` on either side.

    Within each group of consecutive pairs, the longest go first, each into the first row with room. All groups
    advance together, so Python loops once for each place in a group and not once for each pair.
    """
    count = len(source)
    size = min(_PACKING_GROUP, count)
    sides = np.pad(np.stack([source, target]).astype(np.int16), ((0, 0), (0, -count % size))).reshape(2, -1, size)
    groups = np.arange(sides.shape[1])
    room, labels, open_rows = np.full(sides.shape, length, np.int16), np.empty(sides.shape[1:], np.int64), 1
    for place in np.argsort(-sides.max(axis=0), axis=1, kind="stable").T:
        need = sides[:, groups, place]
        row = (room[:, :, :open_rows] >= need[:, :, None]).all(axis=0).argmax(axis=1)
        room[:, groups, row] -= need
        labels[groups, place] = groups * size + row
        open_rows = max(open_rows, row.max() + 2)  # the last is always empty, so every pair finds room
    return labels.ravel()[:count]


def _ceil(total: int, part: int) -> int:
    return -(-total // part)
