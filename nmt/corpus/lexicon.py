"""Whether pairs translate each other, judged by a word list that is learned from other pairs of the corpus."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
import regex

from nmt.corpus.corpus import Pair

# A word's first letters, which its inflected forms share; a character of a script without spaces; or a sign.
_STEM = regex.compile(r"(\p{Han}|[\p{L}\p{M}]{1,5}|\d+|[?!:(\"%])(?:(?!\p{Han})[\p{L}\p{M}])*")
_MOST_STEMS = 60  # of a side, since the work grows with their square
_LEAST_TOGETHER = 2


def lexical_evidence(known: Sequence[Pair], doubtful: Sequence[Pair]) -> np.ndarray:
    """For each doubtful pair, about the log-odds that it is a translation, as the `known` pairs are."""
    stems, asked = ([(_stems(source), _stems(target)) for source, target in pairs] for pairs in (known, doubtful))
    forward = _one_way(stems, asked)
    backward = _one_way([pair[::-1] for pair in stems], [pair[::-1] for pair in asked])
    return (forward + backward) / 2


def association(pairs: Sequence[Pair], known: Sequence[Pair]) -> float:
    """How well words go together in these pairs: the mean evidence for a third of them, given the rest and `known`."""
    is_asked = np.random.RandomState(0).permutation(len(pairs)) % 3 == 0  # at random, since a list may have a period
    teaching, asked = (list(compress(pairs, chosen)) for chosen in (~is_asked, is_asked))
    return float(lexical_evidence([*known, *teaching], asked).mean()) if asked else 0.0


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.casefold())[:_MOST_STEMS])


def _one_way(known: list[tuple[set[str], set[str]]], asked: list[tuple[set[str], set[str]]]) -> np.ndarray:
    """Naive Bayes: a source word's usual partner is in its translation more often than in any other sentence."""
    wanted = {word for source, _ in asked for word in source}
    source_counts, target_counts = Counter[str](), Counter[str]()
    together = defaultdict[str, Counter[str]](Counter)
    for source, target in known:
        source_counts.update(source)
        target_counts.update(target)
        for word in source & wanted:
            together[word].update(target)

    votes: dict[str, tuple[str, float, float]] = {}  # the partner, and the log-odds if it is there and if it is not
    for word, partners in together.items():
        dice = {other: count / (source_counts[word] + target_counts[other]) for other, count in partners.items()}
        _, partner = max(((score, other) for other, score in dice.items()), default=(0, ""))
        in_translation = partners[partner] / (source_counts[word] + 2)
        by_chance = target_counts[partner] / len(known)
        if partners[partner] >= _LEAST_TOGETHER and in_translation > by_chance:
            present, absent = in_translation / by_chance, (1 - in_translation) / (1 - by_chance)
            votes[word] = partner, math.log(present), math.log(absent)

    def vote(word: str, target: set[str]) -> float:
        partner, present, absent = votes.get(word, (word, 3.0, 0.0))  # a rare name or number may be copied
        return present if partner in target else absent

    return np.array([math.fsum(vote(word, target) for word in source) for source, target in asked])
