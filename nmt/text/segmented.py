"""Noticing text that another toolkit has left cut into subwords, as in `trans@@ lation` or `▁trans lation`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_WINDOW = 200  # lines, so that one segmented part of a long file shows
_LEAST_SHARE = 0.1  # of a window's lines; ordinary text has a stray mark far more rarely


@dataclass(frozen=True)
class _Segmenter:
    mark: str
    pattern: re.Pattern[str]
    undo: str  # a script for sed


_SEGMENTERS = (
    _Segmenter("@@", re.compile(r"[^\s@]@@(?: |$)"), "s/@@( |$)//g"),  # subword-nmt and fastBPE
    _Segmenter("▁", re.compile(r"(?:^| )▁(?![▁-█])"), "s/ //g; s/▁/ /g; s/^ //"),  # SentencePiece, and not a bar chart
)


@dataclass(frozen=True)
class Segmented:
    """Where text begins to be cut into subwords."""

    index: int  # of the first line that shows it, from 0
    mark: str
    undo: str

    def message(self, place: str) -> str:
        """What is wrong and what to do. `place` is such as "output.hi, line 3"."""
        return (
            f"{place}: the text is still cut into subwords by {self.mark}. "
            f"Give the original text, or join the subwords with: sed -E '{self.undo}'"
        )


def find_segmented(lines: Sequence[str]) -> Segmented | None:
    """The first stretch of these lines that is cut into subwords, if there is one."""
    for start in range(0, len(lines), _WINDOW):
        first = max(0, min(start, len(lines) - _WINDOW))  # the last window is a full one too
        window = lines[first : first + _WINDOW]
        text = "\n".join(window)
        for segmenter in _SEGMENTERS:
            if text.count(segmenter.mark) < 2:  # one proves nothing, even in a single line
                continue
            marked = [index for index, line in enumerate(window, first) if segmenter.pattern.search(line)]
            if len(marked) >= _LEAST_SHARE * len(window):
                return Segmented(marked[0], segmenter.mark, segmenter.undo)
    return None
