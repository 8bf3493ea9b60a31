"""Where systems differ on one test set. The analyses are those of compare-mt (Neubig et al., 2019).

A word is what BLEU's tokenizer makes one. A system with several seeds gets the mean of their figures.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from nmt.evaluation.scores import Matches

_LENGTHS = 0, 10, 20, 30, 40, 50, 60  # where each bucket starts
_FREQUENCIES = 0, 1, 2, 3, 4, 5, 10, 100, 1000
_SURPLUSES = range(-10, 12, 3)  # with one more bucket below the first
_WINS = 10

Splitter = Callable[[str], list[str]]


@dataclass(frozen=True)
class Output:
    """What one run made of a test set."""

    matches: Matches
    translations: list[str]


System = Sequence[Output]  # an output for each seed


@dataclass(frozen=True)
class Bucket:
    """The sentences or words of one kind."""

    name: str
    size: int  # in the references
    values: list[float]  # one for each system


@dataclass(frozen=True)
class Win:
    """A sentence on which one of two systems does better."""

    index: int
    scores: tuple[float, float]  # each system's chrF++
    translations: tuple[str, str]  # each by a seed whose score is near that


def length_ratio(system: System) -> float:
    """The words of the translations over those of the references, as in BLEU's brevity penalty."""
    lengths = (output.matches.lengths for output in system)
    return fmean(int(own.sum()) / max(1, int(reference.sum())) for own, reference in lengths)


def scores_by_length(systems: Sequence[System], lengths: Sequence[int], metric: str) -> list[Bucket]:
    """The corpus score of the sentences in each range of `lengths`."""
    places = np.searchsorted(_LENGTHS, lengths, side="right") - 1
    buckets = []
    for place, name in enumerate(_range_names(_LENGTHS)):
        if members := np.flatnonzero(places == place).tolist():
            scores = [[getattr(one.matches.only(members).scores(), metric) for one in system] for system in systems]
            buckets.append(Bucket(name, len(members), [fmean(seeds) for seeds in scores]))
    return buckets


def length_differences(systems: Sequence[System]) -> list[Bucket]:
    """The percentage of translations that are so many words longer than their reference. It has no sizes."""

    def shares(output: Output) -> np.ndarray:
        own, reference = output.matches.lengths
        places = np.searchsorted(_SURPLUSES, own - reference, side="right")
        return 100 * np.bincount(places, minlength=len(_SURPLUSES) + 1) / len(places)

    by_system = np.array([np.mean([shares(output) for output in system], axis=0) for system in systems])
    names = [f"under {_SURPLUSES[0]}", *_range_names(_SURPLUSES)]
    return [Bucket(name.replace("-", "−"), 0, values) for name, values in zip(names, by_system.T.tolist(), strict=True)]


def word_accuracy(
    systems: Sequence[System], references: Sequence[str], frequencies: Mapping[str, int], split: Splitter
) -> list[Bucket]:
    """F1, in per cent, of the words in each range of frequency. A word is right as often as its reference has it."""

    def by_bucket(words: Counter[str]) -> np.ndarray:
        counts = np.zeros(len(_FREQUENCIES))
        for word, count in words.items():
            counts[bisect_right(_FREQUENCIES, frequencies.get(word, 0)) - 1] += count
        return counts

    wanted = [Counter(split(reference)) for reference in references]
    in_references = np.sum([by_bucket(words) for words in wanted], axis=0)

    def f1(output: Output) -> np.ndarray:
        written = [Counter(split(translation)) for translation in output.translations]
        in_output = np.sum([by_bucket(words) for words in written], axis=0)
        right = np.sum([by_bucket(own & theirs) for own, theirs in zip(written, wanted, strict=True)], axis=0)
        return 200 * right / np.maximum(1, in_output + in_references)

    by_system = np.array([np.mean([f1(output) for output in system], axis=0) for system in systems])
    buckets = zip(_range_names(_FREQUENCIES), in_references, by_system.T.tolist(), strict=True)
    return [Bucket(name, int(size), values) for name, size, values in buckets if size]


def wins(first: System, second: System) -> tuple[list[Win], list[Win]]:
    """The sentences where the first system leads most by chrF++, and those where the second does."""
    scores = [np.array([output.matches.by_sentence("chrf") for output in system]) for system in (first, second)]
    means = [seeds.mean(axis=0) for seeds in scores]

    def typical(side: int, index: int, winner: int) -> str:
        """By the seed next above the winner's mean, or next below the loser's, so that the two show the lead."""
        beyond = (scores[side][:, index] - means[side][index]) * (1 if side == winner else -1)
        seed = int(np.where(beyond > -1e-9, beyond, np.inf).argmin())
        return (first, second)[side][seed].translations[index]

    def largest(winner: int) -> list[Win]:
        leads = means[winner] - means[1 - winner]
        order = [index for index in np.argsort(-leads, kind="stable")[:_WINS].tolist() if leads[index] > 1e-6]
        return [Win(n, (means[0][n], means[1][n]), (typical(0, n, winner), typical(1, n, winner))) for n in order]

    return largest(0), largest(1)


def _range_names(starts: Sequence[int]) -> list[str]:
    ranges = [f"{start}" if end == start + 1 else f"{start} to {end - 1}" for start, end in pairwise(starts)]
    return [*ranges, f"{starts[-1]:,} or more"]
