"""Aligning two lists of sentences: what a link is worth, and so which links are made.

Each sentence is embedded once. The vector of a few merged sentences is taken to be a weighted sum of theirs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.corpus.alignment.path import Link, best_path, find_band
from nmt.corpus.embeddings import Embed
from nmt.text.sentences import ends_sentence

_LONGEST = 5  # sentences on one side of a link
_SHAPES = [(sources, targets) for sources in range(1, 6) for targets in range(1, 6) if sources + targets <= 6]
_SOURCES, _TARGETS = np.array(_SHAPES).T - 1  # as indices of a side's sizes
_MERGES = (_SOURCES + _TARGETS)[:, None]

# The weights of a link's gain, chosen with LaBSE on Text+Berg's dev document.
_FLOOR = 0.2  # a link must be this much better than leaving its sentences out
_MERGE_BONUS, _MERGE_COST = 0.1, 0.04  # for each merge, so that one pays only in a link that is similar
_CROWDING = 0.5  # a sentence that is like many others is less sure of any
_LENGTH = 0.2  # for the logarithm of the ratio of lengths
_ENDING = 0.05  # if only one side ends as a sentence does

_SLACK = 20  # characters added to each side, since a ratio says little about short ones
_RIVALS, _USUAL_CROWDING = 500, 0.3


@dataclass(frozen=True)
class ScoredLink:
    """A link, with the cosine of its two sides' vectors."""

    link: Link
    similarity: float


class _Side:
    """Figures for each stretch of a document, by the number of sentences up to its end, and then by its size less 1."""

    def __init__(self, sentences: Sequence[str], vectors: np.ndarray, others: np.ndarray) -> None:
        lengths = np.array([len(sentence) for sentence in sentences], dtype=np.float32)
        self.lengths = _sums(lengths)
        self.vectors = _sums(vectors * np.sqrt(lengths)[:, None])
        self.vectors /= np.linalg.norm(self.vectors, axis=2, keepdims=True).clip(min=1e-9)
        self.crowding = _sums(_crowding(vectors, others)) / np.arange(1, _LONGEST + 1)
        self.ends_sentence = np.array([True, *(ends_sentence(sentence) for sentence in sentences)])


def align(source: Sequence[str], target: Sequence[str], embed: Embed) -> list[ScoredLink]:
    """The links between two documents, in order. A sentence is in one link at most."""
    if not source or not target:
        return []
    source_vectors, target_vectors = embed(source), embed(target)
    left, right = _Side(source, source_vectors, target_vectors), _Side(target, target_vectors, source_vectors)
    band = find_band(source_vectors, target_vectors)

    def search(length_weight: float, usual_ratio: float) -> list[Link]:
        def gains(row: int, columns: np.ndarray) -> np.ndarray:
            stretch = slice(columns[0], columns[-1] + 1)
            similarity = np.tensordot(left.vectors[row], right.vectors[stretch], (1, 2))[_SOURCES, :, _TARGETS]
            crowding = (left.crowding[row, _SOURCES, None] + right.crowding[stretch].T[_TARGETS]) / 2
            source_length = left.lengths[row, _SOURCES, None] + _SLACK
            target_length = right.lengths[stretch].T[_TARGETS] / usual_ratio + _SLACK
            gain = similarity - _FLOOR - _CROWDING * crowding
            gain += _MERGES * (_MERGE_BONUS * similarity - _MERGE_COST)
            gain -= length_weight * abs(np.log(target_length / source_length))
            return gain - _ENDING * (left.ends_sentence[row] != right.ends_sentence[stretch])

        return best_path(band, _SHAPES, gains)

    # Languages differ in length, and one document may lack whole pages, so the usual ratio comes from a first search.
    ratios = [right.lengths[_place(b)] / left.lengths[_place(a)] for a, b in search(0, 1)]
    links = search(_LENGTH, float(np.median(ratios))) if ratios else []
    return [ScoredLink(link, float(left.vectors[_place(link[0])] @ right.vectors[_place(link[1])])) for link in links]


def _place(sentences: range) -> tuple[int, int]:
    return sentences.stop, len(sentences) - 1


def _sums(values: np.ndarray) -> np.ndarray:
    """From a value for each sentence, the sum for each stretch."""
    sums = np.zeros((len(values) + 1, _LONGEST, *values.shape[1:]), dtype=np.float32)
    sums[1:, 0] = values
    for size in range(1, _LONGEST):
        sums[1:, size] = sums[:-1, size - 1] + values
    return sums


def _crowding(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each sentence's similarity to the third to eighth closest of the other side. The first two may be its own."""
    rivals = others[:: 1 + len(others) // (_RIVALS + 1)]
    similarities = np.pad(vectors @ rivals.T, ((0, 0), (0, max(0, 8 - len(rivals)))), constant_values=_USUAL_CROWDING)
    return np.sort(similarities, axis=1)[:, -8:-2].mean(axis=1)
