"""Token-budget samplers, which plan an epoch, or a shard of a long one: which pairs share a row or an update.

A plan depends on the corpus, the sampler's settings, the seed and the epoch, and never on ranks or memory.
docs/one-update.md draws a packed batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nmt.config import Config, chosen
from nmt.data.store import TokenStore
from nmt.runtime.arithmetic import ceil_div, round_up
from nmt.runtime.errors import UserError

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
        """The width of the wider side, which is what a token budget counts."""
        return max(self.source_width, self.target_width)

    def padding(self) -> "Rows":
        """One row of the same width that holds no pair, and so has no loss."""
        return Rows(np.full((1, 1), NO_PAIR), self.source_width, self.target_width)


@dataclass(frozen=True)
class Update:
    """The rows of one optimizer step, and how many non-padding tokens they hold."""

    rows: Rows
    source_tokens: int
    target_tokens: int

    @property
    def positions(self) -> int:
        """The number of positions on both sides, padding included."""
        return len(self.rows.pairs) * (self.rows.source_width + self.rows.target_width)


@dataclass(frozen=True)
class Plan:
    """Row r holds `order[row_starts[r]:row_starts[r + 1]]`. Each line of `updates` is a range of rows."""

    order: np.ndarray
    row_starts: np.ndarray
    updates: np.ndarray

    def __len__(self) -> int:
        return len(self.updates)


class TokenBudgetSampler(ABC):
    """Plans updates of at most `tokens` positions each, padding included. `weights` has one for each corpus."""

    one_shape = False  # whether every micro-batch has the same shape, which a CUDA graph needs

    def __init__(self, store: TokenStore, tokens: int, seed: int, weights: Sequence[float] = ()) -> None:
        self.source_lengths = store.source.lengths.numpy()
        self.target_lengths = store.target.lengths.numpy()
        self.tokens = tokens
        self.seed = seed
        self.corpora = list(zip(store.corpora, weights, strict=True)) if weights else [(len(store), 1.0)]

    def plan(self, epoch: int) -> Plan:
        """The rows and updates of an epoch. The same epoch always gives the same plan."""
        rng = np.random.RandomState([self.seed, epoch])  # the one NumPy generator whose stream never changes
        pairs = np.concatenate(list(self._weighted_corpora(rng)))
        return self._arrange(rng.permutation(pairs), rng)

    def update(self, plan: Plan, index: int) -> Update:
        """One of a plan's updates."""
        first_row, end_row = plan.updates[index]
        starts = plan.row_starts[first_row : end_row + 1]
        row_sizes = np.diff(starts)
        members = plan.order[starts[0] : starts[-1]]
        pairs = np.full((len(row_sizes), row_sizes.max()), NO_PAIR)
        pairs[np.arange(row_sizes.max()) < row_sizes[:, None]] = members
        source, target = self.source_lengths[members], self.target_lengths[members]
        rows = Rows(pairs, self._width(source), self._width(target))
        return Update(rows, int(source.sum()), int(target.sum()))

    def micro_batches(self, rows: Rows, rank: int, world_size: int, micro_tokens: int) -> list[Rows]:
        """One rank's share of an update, in even parts of at most `micro_tokens`. A row is never split."""
        share = rows.pairs[rank::world_size]
        if not len(share):
            return []
        most_rows = max(1, micro_tokens // rows.width)
        return [Rows(part, rows.source_width, rows.target_width) for part in self._split(share, most_rows, world_size)]

    def _weighted_corpora(self, rng: np.random.RandomState) -> Iterator[np.ndarray]:
        """An epoch's pairs. A corpus of weight 2.5 appears twice, plus a random half that is redrawn each epoch."""
        first = 0
        for size, weight in self.corpora:
            pairs = np.arange(first, first + size)
            if weight != 1 and size:
                pairs = np.resize(rng.permutation(pairs), max(1, round(size * weight)))
            yield pairs
            first += size

    @abstractmethod
    def _arrange(self, shuffled: np.ndarray, rng: np.random.RandomState) -> Plan:
        """Put an epoch's pairs into rows, and the rows into updates."""

    @abstractmethod
    def _width(self, lengths: np.ndarray) -> int:
        """The width of rows that hold sentences of these lengths."""

    @abstractmethod
    def _split(self, share: np.ndarray, most_rows: int, world_size: int) -> list[np.ndarray]:
        """Cut a rank's rows into micro-batches."""


class BucketedSampler(TokenBudgetSampler):
    """One pair a row, with pairs of like length in the same update, so that there is little padding."""

    def __init__(
        self, store: TokenStore, tokens: int, seed: int, weights: Sequence[float] = (), max_pairs: int | None = None
    ) -> None:
        super().__init__(store, tokens, seed, weights)
        self.max_pairs = max_pairs

    def _arrange(self, shuffled: np.ndarray, rng: np.random.RandomState) -> Plan:
        source, target = self.source_lengths[shuffled], self.target_lengths[shuffled]
        longer = np.maximum(source, target)
        # By the longer side, then by the difference, up and down in turn so that neighbours match on both sides.
        difference = np.where(longer % 2, source - target, target - source)
        ranking = np.lexsort((difference, -longer))
        longer = longer[ranking]
        bounds = [0]
        while (first := bounds[-1]) < len(longer):
            size = max(1, self.tokens // int(longer[first]))  # an update's first pair is its longest
            size = min(size, self.max_pairs or size, len(longer) - first)
            bounds.append(first + size)
        updates = np.stack([bounds[:-1], bounds[1:]], axis=1)
        rng.shuffle(updates[:-1])  # the short one stays last
        return Plan(order=shuffled[ranking], row_starts=np.arange(len(longer) + 1), updates=updates)

    def _width(self, lengths: np.ndarray) -> int:
        return int(lengths.max())

    def _split(self, share: np.ndarray, most_rows: int, world_size: int) -> list[np.ndarray]:
        size = _even_size(len(share), most_rows)
        return [share[first : first + size] for first in range(0, len(share), size)]


class PackedSampler(TokenBudgetSampler):
    """Several pairs a row, end to end."""

    one_shape = True

    def __init__(
        self, store: TokenStore, tokens: int, seed: int, weights: Sequence[float] = (), *, row_length: int
    ) -> None:
        super().__init__(store, tokens, seed, weights)
        self.row_length = row_length
        self.rows_an_update = tokens // row_length

    def _arrange(self, shuffled: np.ndarray, rng: np.random.RandomState) -> Plan:
        labels = pack(self.source_lengths[shuffled], self.target_lengths[shuffled], self.row_length)
        distinct, row_of_pair = np.unique(labels, return_inverse=True)
        row_count = len(distinct)
        row_of_pair = rng.permutation(row_count)[row_of_pair]  # shuffle the rows
        row_starts = np.concatenate([[0], np.bincount(row_of_pair).cumsum()])
        firsts = np.arange(0, row_count, self.rows_an_update)
        updates = np.stack([firsts, np.append(firsts[1:], row_count)], axis=1)
        return Plan(order=shuffled[np.argsort(row_of_pair, kind="stable")], row_starts=row_starts, updates=updates)

    def _width(self, lengths: np.ndarray) -> int:
        return self.row_length

    def _split(self, share: np.ndarray, most_rows: int, world_size: int) -> list[np.ndarray]:
        size = _even_size(ceil_div(self.rows_an_update, world_size), most_rows)  # as for a full update
        empty_rows = round_up(len(share), size) - len(share)
        share = np.pad(share, ((0, empty_rows), (0, 0)), constant_values=NO_PAIR)
        return np.split(share, len(share) // size)


def _bucketed(config: Config, store: TokenStore, weights: list[float]) -> TokenBudgetSampler:
    return BucketedSampler(store, config.train.update_tokens, config.run.seed, weights, config.train.update_sentences)


def _packed(config: Config, store: TokenStore, weights: list[float]) -> TokenBudgetSampler:
    tokens, row_length = config.train.update_tokens, packed_row_length(config.data.max_length)
    if tokens < row_length:
        raise UserError(
            f"train.update_tokens={tokens} is less than one packed row of {row_length}. "
            "Raise it, or set train.sampler=bucketed."
        )
    return PackedSampler(store, tokens, config.run.seed, weights, row_length=row_length)


SAMPLERS: dict[str, Callable[[Config, TokenStore, list[float]], TokenBudgetSampler]] = {
    "bucketed": _bucketed,
    "packed": _packed,
}


def make_sampler(config: Config, store: TokenStore, weights: list[float]) -> TokenBudgetSampler:
    """The sampler that `train.sampler` names, once `auto` has been resolved. `weights` has one for each corpus."""
    return chosen(SAMPLERS, "train.sampler", config.train.sampler)(config, store, weights)


def _even_size(rows: int, most_rows: int) -> int:
    """The size that cuts `rows` into as few parts as possible, of about equal size."""
    parts = ceil_div(rows, most_rows)
    return ceil_div(rows, parts)


def packed_row_length(max_length: int) -> int:
    """Room for the longest allowed pair with its start and end tokens, in whole tiles of the attention kernels."""
    return round_up(max_length + 2, 64)


def pack(source: np.ndarray, target: np.ndarray, length: int) -> np.ndarray:
    """A row label for each pair, such that no row exceeds `length` on either side.

    Within each group of consecutive pairs, the longest go first, each into the first row with room. All groups
    advance together, so Python loops once for each place in a group and not once for each pair.
    """
    count = len(source)
    size = min(_PACKING_GROUP, count)
    sides = np.stack([source, target]).astype(np.int16)
    sides = np.pad(sides, ((0, 0), (0, round_up(count, size) - count)))
    sides = sides.reshape(2, -1, size)  # (side, group, place in the group)
    groups = np.arange(sides.shape[1])
    room = np.full(sides.shape, length, np.int16)  # (side, group, row)
    labels = np.empty(sides.shape[1:], np.int64)
    open_rows = 1
    for place in np.argsort(-sides.max(axis=0), axis=1, kind="stable").T:
        need = sides[:, groups, place]
        row = (room[:, :, :open_rows] >= need[:, :, None]).all(axis=0).argmax(axis=1)
        room[:, groups, row] -= need
        labels[groups, place] = groups * size + row
        open_rows = max(open_rows, row.max() + 2)  # the last is always empty, so every pair finds room
    return labels.ravel()[:count]
