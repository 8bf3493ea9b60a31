"""How far a score can be trusted: the bootstrap of Koehn (2004), on sacreBLEU's counts for each sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.evaluation.scores import Matches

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


def intervals(matches: Matches) -> dict[str, Interval]:
    """Each metric's 95% bootstrap interval."""
    return {name: _middle(_resampled(matches, name)[1]) for name in matches.metrics}


def compare(first: Matches | Sequence[Matches], second: Matches | Sequence[Matches]) -> dict[str, Comparison]:
    """The paired bootstrap: both systems are scored on the same resamples. One with several seeds scores their mean."""
    return compare_resampled(resampled(first), resampled(second))


def resampled(seeds: Matches | Sequence[Matches]) -> dict[str, np.ndarray]:
    """For each metric, the score of the whole set, and then that of each resample."""
    members = [seeds] if isinstance(seeds, Matches) else seeds
    return {
        name: np.mean([np.append(*_resampled(one, name)) for one in members], axis=0) for name in members[0].metrics
    }


def compare_resampled(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> dict[str, Comparison]:
    """The same, from what `resampled` gives."""
    results = {}
    for name in first:
        before, after = float(first[name][0]), float(second[name][0])
        gain, gains = after - before, second[name][1:] - first[name][1:]
        as_large = int((abs(gains - gains.mean()) >= abs(gain)).sum())
        results[name] = Comparison(before, after, gain, _middle(gains), (as_large + 1) / (RESAMPLES + 1))
    return results


def _resampled(matches: Matches, name: str) -> tuple[float, np.ndarray]:
    """The score of the set, and of each resample. The resamples depend on the set's size alone."""
    counts = matches.counts[name]
    rng = np.random.RandomState(0)
    draws = (rng.randint(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    scores = [matches.score_of(name, counts[draw].sum(axis=0)) for draw in draws]
    return matches.score_of(name, counts.sum(axis=0)), np.array(scores)


def _middle(values: np.ndarray) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high
