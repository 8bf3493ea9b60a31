"""How far a score can be trusted: the bootstrap of Koehn (2004), on sacreBLEU's counts for each sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nmt.evaluation.scores import metrics
from nmt.runtime.compat import score_of_statistics, sentence_statistics
from nmt.text.normalize import normalize

RESAMPLES = 1000
Interval = tuple[float, float]  # holds 95% of the resampled values


@dataclass(frozen=True)
class Comparison:
    """Two systems' scores by one metric, and whether the difference is more than chance."""

    first: float
    second: float
    gain: float  # the second's, over the first
    interval: Interval  # of the gain
    p: float  # how often chance alone would give a difference this large, either way


def intervals(translations: Sequence[str], references: Sequence[str], tokenize: str) -> dict[str, Interval]:
    """Each metric's 95% bootstrap interval."""
    return {name: _middle(_resampled(one, translations, references)[1]) for name, one in metrics(tokenize).items()}


def compare(
    first: Sequence[str], second: Sequence[str], references: Sequence[str], tokenize: str
) -> dict[str, Comparison]:
    """The paired bootstrap: both systems are scored on the same resamples."""
    results = {}
    for name, metric in metrics(tokenize).items():
        (before, befores), (after, afters) = (_resampled(metric, system, references) for system in (first, second))
        gain, gains = after - before, afters - befores
        as_large = int((abs(gains - gains.mean()) >= abs(gain)).sum())
        results[name] = Comparison(before, after, gain, _middle(gains), (as_large + 1) / (RESAMPLES + 1))
    return results


def _resampled(metric: Any, translations: Sequence[str], references: Sequence[str]) -> tuple[float, np.ndarray]:
    """The score of the set, and of each resample. The resamples depend on the set's size alone."""
    counts = np.array(sentence_statistics(metric, [*map(normalize, translations)], [*map(normalize, references)]))
    rng = np.random.RandomState(0)
    sums = (counts[rng.randint(len(counts), size=len(counts))].sum(axis=0) for _ in range(RESAMPLES))
    scores = [score_of_statistics(metric, total.tolist()) for total in (counts.sum(axis=0), *sums)]
    return scores[0], np.array(scores[1:])


def _middle(values: np.ndarray) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high
