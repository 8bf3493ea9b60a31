"""Dev and test sets that are taken out of the training pairs, and how much of any such set training has seen."""

from collections.abc import Callable, Iterable
from itertools import compress

import numpy as np

from nmt.config import DataSettings
from nmt.corpus.corpus import Pair
from nmt.corpus.report import Report
from nmt.runtime.errors import UserError
from nmt.text.tags import split_tag


def hold_out(
    read: Callable[[], Iterable[Pair]],
    lots: np.ndarray,
    real: np.ndarray,
    dev: list[Pair],
    test: list[Pair],
    data: DataSettings,
    report: Report,
    names: str,
) -> tuple[list[Pair], list[Pair], np.ndarray]:
    """The dev set, the test set, and which pairs are left to train on.

    A set that is not given is drawn from the `real` pairs, which no model wrote, in the order of their `lots`.
    """
    dev_size = 0 if dev else min(data.dev_size, max(1, int(real.sum()) // 10))
    test_size = 0 if test else data.test_size or 0
    if not dev_size + test_size:
        return dev, test, np.ones(len(lots), dtype=bool)
    if not real.any():
        raise UserError(f"a model wrote all of {names}, so nothing can be held out. Give real pairs as data.dev.")
    if 2 * test_size > real.sum():
        raise UserError(f"data.test_size={test_size} is over half of the {real.sum():,} real pairs. Lower it.")
    rank = np.where(real, np.searchsorted(np.sort(lots[real]), lots), len(lots) + dev_size + test_size)
    for_dev = dict.fromkeys(compress(read(), rank < dev_size))
    drawn = compress(read(), (dev_size <= rank) & (rank < dev_size + test_size))
    for_test = dict.fromkeys(pair for pair in drawn if pair not in for_dev)
    tags = data.tags
    sides = {split_tag(side, tags)[1] for pair in (*for_dev, *for_test) for side in pair}

    training = np.ones(len(lots), dtype=bool)
    for index, pair in enumerate(read()):  # with data.dedupe=none, a held-out pair may have twins
        if pair in for_dev:
            report.held_out += 1
        elif pair in for_test:
            report.held_out_for_test += 1
        elif not real[index] and (split_tag(pair[0], tags)[1] in sides or pair[1] in sides):
            report.removed["in_dev_or_test"] += 1  # a model's version of a held-out sentence would give it away
        else:
            continue
        training[index] = False
    if not training.any():
        raise UserError(f"{names} has too few pairs to hold out a dev set. Add more, or set data.dev.")
    return dev or list(for_dev), test or list(for_test), training


def count_seen(training: Iterable[Pair], dev: list[Pair], test: list[Pair], data: DataSettings) -> dict[str, int]:
    """How many sentences of each set have a source that a training pair has too, under whatever tag."""
    sets, tags = {"dev": dev, "test": test}, data.tags
    sources = {role: [split_tag(source, tags)[1] for source, _ in pairs] for role, pairs in sets.items() if pairs}
    wanted = {source for group in sources.values() for source in group}
    seen = wanted.intersection(split_tag(source, tags)[1] for source, _ in training)
    return {role: sum(source in seen for source in group) for role, group in sources.items()}
