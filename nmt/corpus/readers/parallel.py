"""Two files in which line n of one translates line n of the other."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from nmt.corpus.corpus import Pair
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_lines
from nmt.runtime.pipes import rereadable


def read_parallel(source: File | Path, target: File | Path, encoding: str | None = None) -> Iterator[Pair]:
    """One file may have more blank lines at its end, but no more text."""
    rereadable(*(side.path if isinstance(side, File) else side for side in (source, target)))
    counts, surplus = [0, 0], False
    for left, right in zip_longest(read_lines(source, encoding), read_lines(target, encoding)):
        counts[0] += left is not None
        counts[1] += right is not None
        if left is not None and right is not None:
            yield left, right
        elif (left or right or "").strip():
            surplus = True
    if surplus:
        raise UserError(
            f"{source} has {counts[0]} lines but {target} has {counts[1]}. "
            "Line n of one must translate line n of the other: find where they part, and mend it."
        )
