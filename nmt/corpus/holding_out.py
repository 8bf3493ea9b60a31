"""Dev and test sets that are taken out of the training pairs, with every pair that would give one of them away."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from nmt.config import DataSettings
from nmt.corpus.corpus import Pair
from nmt.corpus.fingerprints import are_among, count_distinct, pair_fingerprints
from nmt.corpus.rules import rules_of
from nmt.runtime.errors import UserError
from nmt.text.tags import split_tag


@dataclass(frozen=True)
class Pool:
    """The cleaned pairs, with what a draw needs to know of each."""

    name: str
    read: Callable[[], Iterable[Pair]]
    fingerprints: np.ndarray  # a row for each pair
    lots: np.ndarray  # pairs are drawn in the order of these
    eligible: np.ndarray  # whether a pair may be drawn


@dataclass(frozen=True)
class Draw:
    """For each pair, whether it is held out for dev, held out for test, or dropped for giving one of those away."""

    dev: np.ndarray
    test: np.ndarray
    dropped: np.ndarray

    @property
    def training(self) -> np.ndarray:
        """For each pair, whether it is left to train on."""
        return ~(self.dev | self.test | self.dropped)


def hold_out(pool: Pool, data: DataSettings, dev_size: int, test_size: int) -> Draw:
    """Draw a dev set of up to `dev_size` pairs, and at most a tenth, and a test set. Either size may be 0."""
    if not pool.eligible.any():
        raise UserError(
            f"a model wrote all of {pool.name}, so nothing can be held out. Give human-translated pairs as data.dev."
        )
    by_sentence = rules_of(data).matches_sentences
    available = int(pool.eligible.sum())
    if by_sentence:  # a sentence takes all its repeats with it
        available = min(count_distinct(side[pool.eligible]) for side in pool.fingerprints.T)
    if 2 * test_size > available:
        raise UserError(
            f"data.test_size={test_size} is over half of the {available:,} pairs that can be held out. Lower it."
        )
    dev_size = min(dev_size, max(1, available // 10))
    order = np.flatnonzero(pool.eligible)[np.argsort(pool.lots[pool.eligible])]
    if by_sentence:
        draw = _draw_sentences(pool, order, dev_size, test_size)
    else:
        draw = _draw_pairs(pool, order[:dev_size], order[dev_size : dev_size + test_size], data)
    if not draw.training.any():
        raise UserError(f"{pool.name} has too few different pairs to hold out a dev set. Add more, or set data.dev.")
    return draw


def _draw_sentences(pool: Pool, order: np.ndarray, dev_size: int, test_size: int) -> Draw:
    """No two pairs that are drawn share a sentence, and any other that shares one with them is dropped."""
    drawn, taken = list[int](), set[int]()
    for index in order:
        if taken.isdisjoint(sides := pool.fingerprints[index].tolist()):
            drawn.append(index)
            taken.update(sides)
        if len(drawn) == dev_size + test_size:
            break
    dev, test = np.zeros((2, len(pool.lots)), bool)
    dev[drawn[:dev_size]] = test[drawn[dev_size:]] = True
    shares_a_sentence = are_among(pool.fingerprints, pool.fingerprints[drawn]).any(axis=1)
    return Draw(dev, test, shares_a_sentence & ~dev & ~test)


def _draw_pairs(pool: Pool, for_dev: np.ndarray, for_test: np.ndarray, data: DataSettings) -> Draw:
    """Only a drawn pair's exact twins are dropped, and a model's versions of its sentences."""
    dev, test, dropped = np.zeros((3, len(pool.lots)), bool)
    dev[for_dev] = test[for_test] = True
    in_dev, held_out, tags = set(compress(pool.read(), dev)), set(compress(pool.read(), dev | test)), data.tags
    sides = {split_tag(side, tags)[1] for pair in held_out for side in pair}
    for index, pair in enumerate(pool.read()):
        test[index] &= pair not in in_dev
        is_version = not pool.eligible[index] and (split_tag(pair[0], tags)[1] in sides or pair[1] in sides)
        dropped[index] = pair in held_out or is_version
    return Draw(dev, test, dropped & ~dev & ~test)


def count_seen(training: np.ndarray, sets: dict[str, list[Pair]], data: DataSettings) -> dict[str, int]:
    """How many sentences of each set have a source that is among these fingerprints."""
    sources = {role: pair_fingerprints(pairs, list(data.tags))[:, 0] for role, pairs in sets.items() if pairs}
    return {role: int(np.isin(ours, training[are_among(training, ours)]).sum()) for role, ours in sources.items()}
