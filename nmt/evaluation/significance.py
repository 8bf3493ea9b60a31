"""How far a score can be trusted: the paired bootstrap of Koehn (2004) over sentences and, given seeds, over runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.evaluation.scores import Matches

RESAMPLES = 1000
_RUN_DRAWS = 40  # for each resample of the sentences
Interval = tuple[float, float]  # holds 95% of the resampled values


@dataclass(frozen=True)
class Comparison:
    """Two systems' scores by one metric, and whether the difference is more than chance."""

    first: float
    second: float
    gain: float  # the second's, over the first
    interval: Interval  # of the gain
    p: float  # how often chance alone would give a difference this large, either way


@dataclass(frozen=True)
class Resampled:
    """The scores of a system's runs by one metric."""

    whole: np.ndarray  # (runs,), on the test set itself
    resamples: np.ndarray  # (runs, RESAMPLES)
    sentences: int


def intervals(matches: Matches) -> dict[str, Interval]:
    """Each metric's 95% bootstrap interval."""
    return {name: _middle(scores.resamples[0]) for name, scores in resampled([matches]).items()}


def compare(first: Matches | Sequence[Matches], second: Matches | Sequence[Matches]) -> dict[str, Comparison]:
    """Compare two systems by each metric. A system with several runs scores their mean."""
    before, after = (resampled([one] if isinstance(one, Matches) else one) for one in (first, second))
    return {name: compare_resampled(before[name], after[name]) for name in before}


def resampled(runs: Sequence[Matches]) -> dict[str, Resampled]:
    """Score the runs by each metric. The resamples depend on the set's size alone, so all systems share them."""
    found = {}
    for name in runs[0].metrics:
        whole = [run.score_of(name, run.counts[name].sum(axis=0)) for run in runs]
        resamples = [_resample_scores(run, name) for run in runs]
        found[name] = Resampled(np.array(whole), np.array(resamples), len(runs[0].counts[name]))
    return found


def compare_resampled(first: Resampled, second: Resampled) -> Comparison:
    """The gain of the second system, and how much it would vary with other sentences and other runs."""
    before, after = float(first.whole.mean()), float(second.whole.mean())
    gain = after - before
    gains = second.resamples.mean(axis=0) - first.resamples.mean(axis=0)
    if len(first.whole) > 1 or len(second.whole) > 1:
        gains = gain + _errors_over_runs(first, second, gains - gains.mean())
    as_large = RESAMPLES * float(np.mean(abs(gains - gains.mean()) >= abs(gain)))
    # How often chance lets one system win every sentence, of which there may be few.
    least = 0.5 ** (first.sentences - 1)
    return Comparison(before, after, gain, _middle(gains), max(least, (as_large + 1) / (RESAMPLES + 1)))


def _errors_over_runs(first: Resampled, second: Resampled, sentence_errors: np.ndarray) -> np.ndarray:
    """How far the gain moves when the runs are drawn anew, as well as the sentences.

    Runs are drawn from Student's t with the seeds' pooled variance. Drawing from the seeds themselves would not do:
    three scores understate their own spread, and equal systems would differ far too often.
    """
    systems = first, second
    degrees = sum(len(system.whole) - 1 for system in systems)
    weight = sum(1 / len(system.whole) for system in systems)

    def variance_of_gain(scores: list[np.ndarray]) -> float:
        """From the variance between runs of one system, pooled over both."""
        squares = sum(len(runs) * runs.var(axis=0).mean() for runs in scores)
        return float(weight * squares / degrees)

    run_variance = variance_of_gain([system.whole for system in systems])
    # A run's luck on single sentences is in both variances. It is taken out of the sentences', to count it once.
    shared = variance_of_gain([system.resamples - system.resamples.mean(axis=1, keepdims=True) for system in systems])
    sentence_variance = float(sentence_errors.var())
    kept = max(0.0, 1 - shared / sentence_variance) if sentence_variance else 0.0

    run_errors = np.random.RandomState(0).standard_t(degrees, size=(_RUN_DRAWS // 2, RESAMPLES))
    run_errors = np.concatenate([run_errors, -run_errors])
    return (kept**0.5 * sentence_errors + run_variance**0.5 * run_errors).ravel()


def _resample_scores(matches: Matches, name: str) -> list[float]:
    counts = matches.counts[name]
    rng = np.random.RandomState(0)
    draws = (rng.randint(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    return [matches.score_of(name, counts[draw].sum(axis=0)) for draw in draws]


def _middle(values: np.ndarray) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return low, high
