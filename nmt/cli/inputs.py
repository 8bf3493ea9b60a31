"""Opening what several commands work on: a model, two files of lines, and an optional library."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.corpus.corpus import Pair
from nmt.runtime.errors import UserError
from nmt.runtime.lines import in_groups_of_text

if TYPE_CHECKING:
    from nmt.translation.engine import Engine, Options

# Read at once. More lets batches be sorted better, and takes more memory.
LINES_AT_ONCE, CHARACTERS_AT_ONCE = 10_000, 500_000


def open_engine(*models: Path, languages: tuple[str | None, str | None] = (None, None)) -> "Engine":
    """Load a model or an ensemble, and tune this process for translating."""
    from nmt.translation.loading import load_engine

    return load_engine(*models, languages=languages, own_process=True)


def count_pairs(file: Path, reference: Path) -> int:
    """How many lines two files have side by side. Files that do not match are refused before any work is done."""
    from nmt.corpus.readers.parallel import read_parallel

    count, has_text = 0, False
    for left, right in read_parallel(file, reference):
        count += 1
        has_text = has_text or bool(left.strip() and right.strip())
    if not has_text:
        raise UserError(f"{file} and {reference} have no pair of lines with text. Check the files.")
    return count


def groups_of_pairs(pairs: Iterable[Pair]) -> Iterator[list[Pair]]:
    """As many pairs at a time as are worked on at once."""
    return in_groups_of_text(pairs, lambda pair: max(map(len, pair)), LINES_AT_ONCE, CHARACTERS_AT_ONCE)


def translated(engine: "Engine", pairs: Iterable[Pair], options: "Options") -> Iterator[Pair]:
    """The pairs, with each source replaced by its translation."""
    for group in groups_of_pairs(pairs):
        translations = engine.translate([source for source, _ in group], options)
        yield from ((found.text, reference) for found, (_, reference) in zip(translations, group, strict=True))
