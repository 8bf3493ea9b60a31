"""The best monotone path through two documents, by dynamic programming within a band.

A cell (i, j) stands for the first i source and j target sentences. A link takes the path on by a few sentences of each
side, and gains something; leaving a sentence out gains nothing. The band comes from the same search on documents of
half the length (Thompson and Koehn, 2019), so time and memory grow linearly.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

Shape = tuple[int, int]  # how many source and target sentences a link has
Band = list[range]  # for each i, the j that the path may pass through
Gains = Callable[[int, np.ndarray], np.ndarray]  # of the links that end at (i, each j): (shapes, columns)

_SMALL = 100  # sentences; a shorter document needs no band
_MARGIN = 12  # cells on each side of the coarser path
_UP, _LEFT = -1, -2  # the moves that leave out a source or a target sentence


class Link(NamedTuple):
    """Sentences that translate each other, by their numbers from 0."""

    source: range
    target: range


def best_path(band: Band, shapes: Sequence[Shape], gains: Gains) -> list[Link]:
    """The links whose gains have the highest sum, from cell (0, 0) to the band's last."""
    totals = [np.zeros(len(band[0]))]
    moves = [np.full(len(band[0]), _LEFT, dtype=np.int8)]

    def total_at(row: int, columns: np.ndarray) -> np.ndarray:
        places = columns - band[row].start
        inside = (places >= 0) & (places < len(band[row]))
        return np.where(inside, totals[row].take(places, mode="clip"), -np.inf)

    for row in range(1, len(band)):
        columns = np.arange(band[row].start, band[row].stop)
        ways = np.full((len(shapes) + 1, len(columns)), -np.inf)
        ways[0] = total_at(row - 1, columns)
        for index, ((sources, targets), gain) in enumerate(zip(shapes, gains(row, columns), strict=True), 1):
            if sources <= row:
                ways[index] = total_at(row - sources, columns - targets) + gain
        best = ways.max(axis=0)
        totals.append(np.maximum.accumulate(best))
        moves.append(np.where(totals[-1] > best, _LEFT, ways.argmax(axis=0) + _UP).astype(np.int8))
    return _trace_back(band, shapes, moves)


def _trace_back(band: Band, shapes: Sequence[Shape], moves: list[np.ndarray]) -> list[Link]:
    links = []
    row, column = len(band) - 1, band[-1][-1]
    while row or column:
        move = moves[row][column - band[row].start]
        sources, targets = {_UP: (1, 0), _LEFT: (0, 1)}.get(move) or shapes[move]
        if sources and targets:
            links.append(Link(range(row - sources, row), range(column - targets, column)))
        row, column = row - sources, column - targets
    return links[::-1]


def find_band(source: np.ndarray, target: np.ndarray) -> Band:
    """Where the path lies, given a vector for each sentence."""
    if min(len(source), len(target)) <= _SMALL:
        return [range(len(target) + 1)] * (len(source) + 1)
    coarse_source, coarse_target = _halved(source), _halved(target)

    def gains(row: int, columns: np.ndarray) -> np.ndarray:
        return (coarse_target[columns - 1] @ coarse_source[row - 1])[None].clip(min=0) ** 2  # chance adds little

    links = best_path(find_band(coarse_source, coarse_target), [(1, 1)], gains)
    doubled = [(2 * link.source.start, 2 * link.target.start) for link in links]
    return band_around(doubled, len(source), len(target), _MARGIN)


def band_around(cells: Sequence[tuple[int, int]], rows: int, columns: int, margin: int) -> Band:
    """A band along straight lines from (0, 0), through these cells, to (rows, columns)."""
    at_rows, at_columns = np.array([(-1, 0), *cells, (rows + 1, columns)]).T
    every_row = np.arange(rows + 1)
    first = np.interp(every_row - margin, at_rows, at_columns).astype(int) - margin
    last = np.interp(every_row + margin, at_rows, at_columns).astype(int) + margin
    return [
        range(max(0, start), min(columns, end) + 1) for start, end in zip(first.tolist(), last.tolist(), strict=True)
    ]


def _halved(vectors: np.ndarray) -> np.ndarray:
    """A vector for each two sentences, without what the whole document shares, such as its topic."""
    sums = np.add.reduceat(vectors, np.arange(0, len(vectors), 2))
    sums -= sums.mean(axis=0)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
