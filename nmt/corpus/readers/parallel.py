"""Two files in which line n of one translates line n of the other."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from nmt.corpus.corpus import Pair
from nmt.corpus.readers.wmt import SGML_SUFFIXES, read_sgml
from nmt.corpus.references import References
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_lines
from nmt.runtime.pipes import rereadable


class UnequalFiles(UserError):
    """Two aligned files differ in their numbers of lines."""

    @property
    def counts(self) -> str:
        """A sentence that gives both."""
        return str(self.args[0])

    def __str__(self) -> str:
        remedy = "find where they go out of step, and fix it"
        return f"{self.counts}. Line n of one must translate line n of the other: {remedy}."


def read_sentences(file: File | Path, encoding: str | None = None) -> Iterator[str]:
    """A file's lines or, in WMT's SGML, its segments."""
    file = file if isinstance(file, File) else File(file)
    return (read_sgml if file.plain_name.suffix.lower() in SGML_SUFFIXES else read_lines)(file, encoding)


def read_with_references(
    source: File | Path, targets: Sequence[File | Path], encoding: str | None = None
) -> Iterator[Pair]:
    """Like `read_parallel`, where each target is the `References` that stand on its line in all the files."""
    rereadable(*(side.path if isinstance(side, File) else side for side in (source, *targets)))
    for pairs in zip_longest(*(read_parallel(source, target, encoding) for target in targets)):
        if None not in pairs:  # the files may differ in their blank lines at the end
            yield pairs[0][0], References(*(target for _, target in pairs))


def read_parallel(source: File | Path, target: File | Path, encoding: str | None = None) -> Iterator[Pair]:
    """One file may have more blank lines at its end, but no more text."""
    rereadable(*(side.path if isinstance(side, File) else side for side in (source, target)))
    counts, surplus = [0, 0], False
    for left, right in zip_longest(read_sentences(source, encoding), read_sentences(target, encoding)):
        counts[0] += left is not None
        counts[1] += right is not None
        if left is not None and right is not None:
            yield left, right
        elif (left or right or "").strip():
            surplus = True
    if surplus:
        raise UnequalFiles(f"{source} has {counts[0]} lines but {target} has {counts[1]}")
