"""Finding pairs whose two sides have changed places.

Between two scripts, each pair shows it. Within one script, the corpus itself teaches what tells its two languages
apart, so this works for any two. Which of them is which is known from Unicode's phrases in each or, for languages
that it lacks, from the first text that was read, which is the dev set if there is one.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from nmt.corpus.corpus import Pair
from nmt.corpus.stretches import Stretch, best_prefix, runs_in
from nmt.runtime.lines import in_groups
from nmt.text.languages import base_code, phrases_in, script_of

_LEAST_PAIRS, _SAMPLE = 20, 2000
_CHARACTERS = 60  # of a side, which are enough to tell its language
_BUCKETS = 2**16  # that trigrams are hashed into
_SMOOTHING = 2
_DISTINCT = 0.3  # nats a character, for the median pair; languages that differ less cannot be told apart
_RECOGNISED, _LEAST_PHRASES = 0.1, 500  # the same, between the phrases of each, and how many each must have
_SURE = 0.6  # of the median pair's log-odds; a pair that has less follows its neighbours


class TwoScripts:
    """Puts right the pairs of two languages with different scripts."""

    def __init__(self, languages: Pair) -> None:
        source, target = map(script_of, languages)
        self._letters = (source.native, target.native) if source and target and source != target else None

    def are_swapped(self, source: str, target: str) -> bool:
        """Whether a side has no letter of its language's script, and both would have if they changed places."""
        if not self._letters:
            return False
        of_source, of_target = self._letters
        if of_source.search(source) and of_target.search(target):
            return False
        return bool(of_source.search(target) and of_target.search(source))


class OneScript:
    """Finds the swapped stretches in any number of texts of two languages that share a script."""

    def __init__(self, languages: Pair) -> None:
        self._languages = languages
        codes, scripts = set(map(base_code, languages)), set(map(script_of, languages))
        self._applies = len(codes) == 2 and (len(scripts) == 1 or None in scripts)
        self._weights: np.ndarray | None = None  # each trigram's log-odds for the source language

    def find_swaps(self, pairs: Sequence[Pair]) -> list[Stretch]:
        """The stretches whose sides are the wrong way round, in order."""
        if not self._applies or len(pairs) < _LEAST_PAIRS:
            return []
        sample = pairs[:: 1 + len(pairs) // _SAMPLE]
        if (weights := _learn(sample)) is None:
            return []
        scores = np.concatenate([_Trigrams(group).scores(weights) for group in in_groups(pairs, _SAMPLE)])
        sure = np.flatnonzero(abs(scores) >= _SURE * np.median(abs(scores)))
        if self._are_reversed(weights, scores[sure[0]]):
            weights, scores = -weights, -scores
        if self._weights is None:
            self._weights = weights

        stretches, bounds = [], [-1, *sure.tolist(), len(pairs)]
        for first, last in runs_in(scores[sure] < 0):
            start, end = bounds[first + 1], bounds[last] + 1
            before, after = -scores[bounds[first] + 1 : start][::-1], -scores[end : bounds[last + 1]]
            stretches.append(Stretch("swapped", start - best_prefix(before), end + best_prefix(after)))
        return stretches

    def _are_reversed(self, weights: np.ndarray, first_score: float) -> bool:
        """Whether the language that `weights` favour is the target's."""
        if phrases := _phrases(self._languages):
            source, target = (weights[buckets].mean() for buckets in phrases)
            if abs(source - target) >= _RECOGNISED:
                return bool(source < target)
        return bool(first_score < 0 if self._weights is None else weights @ self._weights < 0)


class _Trigrams:
    """The hashed character trigrams of some pairs."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        texts = [f" {side[:_CHARACTERS].lower()} " for pair in pairs for side in pair]
        codes = np.frombuffer("".join([*texts, "  "]).encode("utf-32-le"), np.uint32)
        hashes = (codes[:-2] * 0x9E3779B1 + codes[1:-1]) * 0x85EBCA77 + codes[2:]
        self.buckets = hashes * 0xC2B2AE3D >> 16
        self.counts = np.array([len(text) for text in texts])  # of each side of each pair, in turn

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """For each pair, the log-odds that its sides are in the order that `weights` expect."""
        sums = np.add.reduceat(weights.take(self.buckets), self.counts.cumsum() - self.counts)
        return sums[::2] - sums[1::2]

    def weights(self, order: np.ndarray) -> np.ndarray:
        """Each trigram's log-odds, given for each pair 1 to take it as it is, -1 to turn it, or 0 to leave it out."""
        signs = np.repeat(np.outer(order, [1, -1]).astype(np.int8), self.counts)
        source, target = (np.bincount(self.buckets[signs == sign], minlength=_BUCKETS) + _SMOOTHING for sign in (1, -1))
        return np.log(source / source.sum() / (target / target.sum()))


@cache
def _phrases(languages: Pair) -> list[np.ndarray]:
    """For each language, the trigrams of the phrases that only it has; nothing if either has few."""
    source, target = map(phrases_in, languages)
    own = sorted(source - target), sorted(target - source)
    if min(map(len, own)) < _LEAST_PHRASES:
        return []
    return [_Trigrams([(phrase, "") for phrase in phrases]).buckets for phrases in own]


def _learn(pairs: Sequence[Pair]) -> np.ndarray | None:
    """Weights that tell the two languages apart, however many pairs are swapped; None if they are too alike."""
    trigrams, half = _Trigrams(pairs), np.arange(len(pairs)) % 2

    def improved(scores: np.ndarray, turns: int) -> np.ndarray:
        """Put each half of the pairs in order by what the other half teaches, so that none vouches for itself."""
        for turn in range(turns):
            teaching = half == turn % 2
            scores = np.where(teaching, scores, trigrams.scores(trigrams.weights(np.sign(scores) * teaching)))
        return scores

    def distinctness(scores: np.ndarray) -> float:
        return float(np.median(abs(scores) / trigrams.counts.reshape(-1, 2).sum(axis=1)))

    scores = improved(np.ones(len(pairs)), 2)
    if (scores < 0).mean() > 0.02:  # with half of them swapped, the order as given teaches nothing, but one pair does
        long_pair = np.argsort([min(map(len, pair)) for pair in pairs], kind="stable")[len(pairs) * 3 // 4]
        from_one = trigrams.scores(trigrams.weights(np.arange(len(pairs)) == long_pair))
        scores = max(improved(scores, 6), improved(from_one, 8), key=distinctness)
    return trigrams.weights(np.sign(scores)) if distinctness(scores) >= _DISTINCT else None
