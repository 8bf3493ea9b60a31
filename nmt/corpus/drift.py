"""Finding where the two sides of a corpus have slipped against each other.

When a line is longer than those around it, its translation usually is too. A stretch has drifted if its lengths
disagree line for line and agree well at some offset, which a corpus that is merely noisy, or sorted by length, does
not do. Lists that follow a pattern can, so the words must bear it out. They then place its start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nmt.corpus.corpus import Pair
from nmt.corpus.lexicon import association, lexical_evidence
from nmt.corpus.stretches import Stretch, best_prefix, runs_in

_WINDOWS = 30, 200  # lines: the short one finds a short stretch, and the long one a stretch among noise
_FARTHEST = 5000  # lines of offset
_NEIGHBOURS = 15  # lines on each side that a length is compared with, since parts of a corpus differ in length
_CORRELATION, _OUTLIERS = 0.85, 0.2  # of translations' lengths, and the share of pairs that may be unrelated
_DISAGREE = 0.35  # a window with a lower correlation is looked into
_PROMISING, _SURE = 3, 14  # log-odds against chance, for a window's best offset and for the stretch that it grows into
_UNRELATED_WINDOW, _UNRELATED = 1000, 0.06  # lines, and their correlation, where no offset need be found
_SENTENCE, _VARIED = 30, 0.2  # characters, and the deviation of their logarithm: lengths of less say too little
_DOUBTFUL, _KNOWN = 60, 1500  # lines on each side of a rough start: those it may move to, and those that teach words
_MOST_MOVES = 20
_TRIED = 300  # lines of a slip, whose words are looked at


def find_drift(pairs: Sequence[Pair]) -> list[Stretch]:
    """The stretches that are out of line, in order. The longest one's start is exact, as far as its words can tell."""
    if len(pairs) < _WINDOWS[0]:
        return []
    lengths = _Lengths(pairs)
    (broken, sound), slips = np.zeros((2, len(pairs)), bool), list[Stretch]()
    for size in _WINDOWS:
        for window in lengths.windows_below(_DISAGREE, size):
            if (broken[window] | sound[window]).mean() < 0.5 and (slip := lengths.slip_at(window)):
                if not _words_have_slipped(slip, pairs):
                    sound[slip.start : slip.end] = True
                    continue
                slips.append(slip)
                for part in lengths.spoiled_by(slip):
                    broken[part] = True
    for window in lengths.windows_below(_UNRELATED, _UNRELATED_WINDOW):
        if (broken[window] | sound[window]).mean() < 0.5 and lengths.are_telling(window):
            part = lengths.unrelated_around(window)
            (broken if _words_are_unrelated(pairs[part]) else sound)[part] = True
    for start, end in runs_in(~broken):  # between two slips, or after the last, a few lines may be unexplained
        if start and end - start < _WINDOWS[1] and lengths.in_line[start:end].sum() < _PROMISING:
            broken[start:end] = True

    def offset_at(start: int) -> int:
        near = [slip for slip in slips if start <= slip.start < start + _DOUBTFUL]
        return min(near, key=lambda slip: slip.start).offset if near else 0

    stretches = [Stretch("misaligned", start, end, offset_at(start)) for start, end in runs_in(broken)]
    if not stretches:
        return []
    longest = max(stretches, key=len)
    placed = _placed_exactly(longest, pairs, lengths)
    return [placed if one is longest else one for one in stretches if one is longest or not placed.overlaps(one)]


class _Lengths:
    """Each line's length, in standard deviations from those around it.

    At an offset, pair i is source i with target i + offset or, if that is negative, target i with source i - offset.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._logarithms = np.log([[len(pair[side]) + 5 for pair in pairs] for side in (0, 1)])
        self._source, self._target = (_standardized(side) for side in self._logarithms)
        self._padded_target = np.pad(self._target, _FARTHEST)
        self._offset_cost = 1.5 * np.log(abs(np.arange(-_FARTHEST, _FARTHEST + 1)).clip(min=1))  # small ones are usual
        self.in_line = self.evidence(0)

    def evidence(self, offset: int) -> np.ndarray:
        """For each pair at this offset, the log-odds that its lengths are a translation's."""
        source, target = self._at(offset)
        unexplained = 1 - _CORRELATION**2
        log_odds = (target**2 - (target - _CORRELATION * source) ** 2 / unexplained - np.log(unexplained)) / 2
        return np.log(_OUTLIERS + (1 - _OUTLIERS) * np.exp(log_odds))

    def windows_below(self, correlation: float, size: int) -> Iterator[slice]:
        """Overlapping windows in which the two sides agree less than this."""
        if (last := len(self._source) - size) < 0:
            return
        starts = np.append(np.arange(0, last, size // 2), last)
        products = self._source * self._target, self._source**2, self._target**2
        sums = np.cumsum(np.pad(products, ((0, 0), (1, 0))), axis=1)
        both, source, target = sums[:, starts + size] - sums[:, starts]
        for start in starts[both < correlation * np.sqrt(source * target)].tolist():
            yield slice(start, start + size)

    def slip_at(self, window: slice) -> Stretch | None:
        """The pairs around this window that agree at some offset, if they are too many for chance."""
        source = self._source[window]
        agreement = np.correlate(self._padded_target[window.start : window.stop + 2 * _FARTHEST], source)
        log_odds = agreement.clip(min=0) ** 2 / (2 * (source @ source) + 1e-9) - self._offset_cost
        offset = int(log_odds.argmax()) - _FARTHEST
        if not offset or log_odds.max() < _PROMISING:
            return None
        scores = self.evidence(offset)
        gains = scores - self.in_line[: len(scores)] / 2  # a half, so that it also stops where neither agrees
        part = _grown(gains, (window.start + window.stop) // 2 + min(0, offset))
        size, shifted = part.stop - part.start, _correlation(*(side[part] for side in self._at(offset)))
        # Fisher's transformation, under which a correlation by chance has a variance of 1 / (size - 3).
        log_odds = np.arctanh(np.clip(shifted, 0, 0.95)) ** 2 * (size - 3) / 2 - 2 * np.log(abs(offset))
        if min(log_odds, scores[part].sum()) < _SURE or self._correlation(part) > shifted / 2:
            return None
        return Stretch("misaligned", part.start, part.stop, offset)

    def spoiled_by(self, slip: Stretch) -> list[slice]:
        """The lines that hold a slip's sources or its targets, and those between unless they are in line."""
        distance = abs(slip.offset)
        parts = [slice(slip.start, slip.end), slice(slip.start + distance, slip.end + distance)]
        between = slice(slip.end, slip.start + distance)
        return parts if self.in_line[between].sum() > _PROMISING else [*parts, between]

    def are_telling(self, window: slice) -> bool:
        """Whether translations would have to agree here, as a word list or lines of one length need not."""
        logarithms = self._logarithms[:, window]
        varied = np.median(abs(np.diff(logarithms)), axis=1).min() >= _VARIED
        return bool(varied and np.median(logarithms, axis=1).min() >= np.log(_SENTENCE))

    def unrelated_around(self, window: slice) -> slice:
        """The pairs around this window that are more like unrelated lines than like a noisy corpus."""
        part = _grown(2 * _UNRELATED - self._source * self._target, (window.start + window.stop) // 2)
        return part if self._correlation(part) < _UNRELATED / 2 else slice(0)

    def _correlation(self, part: slice) -> float:
        return _correlation(self._source[part], self._target[part])

    def _at(self, offset: int) -> tuple[np.ndarray, np.ndarray]:
        size = len(self._source) - abs(offset)
        return self._source[max(0, -offset) :][:size], self._target[max(0, offset) :][:size]


def _standardized(values: np.ndarray) -> np.ndarray:
    def local_mean(terms: np.ndarray) -> np.ndarray:
        width = 2 * _NEIGHBOURS + 1
        return np.convolve(np.pad(terms, _NEIGHBOURS, "reflect"), np.full(width, 1 / width), "valid")

    deviations = values - local_mean(values)
    return (deviations / np.sqrt(local_mean(deviations**2)).clip(min=0.1)).clip(-2.5, 2.5)


def _correlation(source: np.ndarray, target: np.ndarray) -> float:
    return float(source @ target / (np.sqrt((source @ source) * (target @ target)) + 1e-9))


def _grown(gains: np.ndarray, middle: int) -> slice:
    """The range around `middle` whose gains have the highest sum."""
    middle = min(max(0, middle), len(gains))
    return slice(middle - best_prefix(gains[:middle][::-1]), middle + best_prefix(gains[middle:]))


def _shifted(pairs: Sequence[Pair], indices: range, offset: int) -> list[Pair]:
    return [(pairs[index + max(0, -offset)][0], pairs[index + max(0, offset)][1]) for index in indices]


def _words_have_slipped(slip: Stretch, pairs: Sequence[Pair]) -> bool:
    indices = range(slip.start, min(slip.end, slip.start + _TRIED))
    before = pairs[max(0, slip.start - _TRIED) : slip.start]
    in_line, shifted = (association(_shifted(pairs, indices, offset), before) for offset in (0, slip.offset))
    return shifted > in_line + abs(in_line) / 2


def _words_are_unrelated(pairs: Sequence[Pair]) -> bool:
    some = pairs[:: 1 + len(pairs) // _KNOWN]
    apart = _shifted(some, range(len(some) - 1), 1)
    return bool(some) and association(some, []) < association(apart, []) + 0.5


def _placed_exactly(stretch: Stretch, pairs: Sequence[Pair], lengths: _Lengths) -> Stretch:
    """Move its start to where the words stop agreeing line for line, and begin to agree at its offset."""
    offset, end = stretch.offset, max(stretch.start + 1, stretch.end - abs(stretch.offset))

    def shifted(start: int, stop: int) -> list[Pair]:
        return _shifted(pairs, range(start, stop), offset) if offset else []

    def best_near(start: int) -> int:
        first, last = max(0, start - _DOUBTFUL), min(end, start + _DOUBTFUL)
        known = [*pairs[max(0, first - _KNOWN) : first], *shifted(last, min(end, last + _KNOWN))]
        words = lexical_evidence(known, [*pairs[first:last], *shifted(first, last)])
        in_line = words[: last - first] + lengths.in_line[first:last]
        if offset:
            in_line -= words[last - first :] + lengths.evidence(offset)[first:last]
        return min(first + best_prefix(in_line), stretch.end - 1)

    start = stretch.start
    for _ in range(_MOST_MOVES):  # where lengths say little, the true start may be far off
        start, before = best_near(start), start
        if abs(start - before) < _DOUBTFUL / 2:
            break
    return replace(stretch, start=start)
