"""Noticing that the two sides of a corpus have slipped against each other, from the lengths of their lines alone.

When a line is longer than the one before, its translation usually is too. So in each window this compares the ups and
downs of the two sides. It reports a slip only if they disagree as they stand and agree well at some other offset, which
a corpus that is merely noisy, or sorted by length, does not do.
"""

from dataclasses import dataclass

import numpy as np

_WINDOW = 200
_FARTHEST = 5000  # lines of offset
_DISAGREE, _AGREE = 0.25, 0.45  # translations score about 0.7; chance reaches about 0.3 at the best of 10,000 offsets


@dataclass(frozen=True)
class Slip:
    """A place where one file has gained or lost lines against the other."""

    index: int  # about the first pair that is wrong
    offset: int  # the translation of source i is target i + offset


def find_slip(source_lengths: np.ndarray, target_lengths: np.ndarray) -> Slip | None:
    """Where the sentences' lengths begin to match at an offset and not line for line, if anywhere."""
    source, target = (np.sign(np.diff(side.astype(np.float32))) for side in (source_lengths, target_lengths))
    padded = np.pad(target, _FARTHEST)
    for start in range(0, len(source) - _WINDOW // 2 + 1, _WINDOW // 2):
        window = source[start : start + _WINDOW]
        if window @ target[start : start + _WINDOW] >= _DISAGREE * len(window):
            continue
        agreement = np.correlate(padded[start : start + len(window) + 2 * _FARTHEST], window)
        # A short last window must clear a higher bar, since chance does more with fewer lines.
        if agreement.max() > _AGREE * (len(window) * _WINDOW) ** 0.5:
            offset, first, last = int(agreement.argmax()) - _FARTHEST, max(0, start - 5 * _WINDOW), start + len(window)
            lead = np.cumsum(source[first:last] * target[first:last] - _DISAGREE)  # rises until the sides part
            return Slip(first + int(lead.argmax()), offset)
    return None
