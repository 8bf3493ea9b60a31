"""Guessing how a CSV or TSV file was written: its separator, and whether a quote is syntax or text."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from statistics import mode

_QUOTED = r'"(?:[^"]|"")*+"'
_WITH_INNER_QUOTE = re.compile(rf'(?:^|\t)(?="[^"\t]*""(?!\t|$)){_QUOTED}(?:\t|$)')


@dataclass(frozen=True)
class Dialect:
    """How a table of text is written."""

    separator: str
    width: int  # the usual number of cells in a row
    quoting: bool

    def may_be_quoted(self, line: str) -> bool:
        """Whether the quotes in this line could be syntax."""
        return '"' in line and (self.quoting or bool(_WITH_INNER_QUOTE.search(line)))


def guess_dialect(head: list[str]) -> Dialect:
    """The dialect that a file's first lines are written in."""
    shapes = {separator: _shape(head, separator) for separator in "\t;,"}
    # Sentences hold commas and semicolons, but hardly ever tabs.
    tabs = 2 * sum("\t" in line for line in head) > sum(bool(line.strip()) for line in head)
    separator = "\t" if tabs else max(shapes, key=lambda separator: shapes[separator][1])
    return Dialect(separator, shapes[separator][0], quoting=separator != "\t" or _written_with_quoting(head))


def row_within_quotes(cells: list[str] | None, raw: list[list[str]], lines: int, width: int) -> list[str] | None:
    """The row that some lines with quotes make up, or None if the first quote is a stray one, and so is text.

    `cells` is what the csv module makes of them, if anything. `raw` is each line split with no regard to quotes.
    """
    if not cells:
        return None
    if lines == 1:
        stray = len(cells) < width == len(raw[0]) and _has_two_scripts(raw[0])
    elif len(raw) > 1 and all(len(row) == width for row in raw):
        # One row with a line break in a cell, or whole rows between two stray quotes? Only the text can tell.
        mixed = [_has_two_scripts(row) for row in raw]
        stray = len(cells) != width or (mixed[0] and mixed[-1])
        if not stray and not any(mixed):
            return [cell for row in raw for cell in row]  # too many cells, which is reported
    else:
        stray = len(cells) != width and len(raw[0]) == width
    return None if stray else cells


def _shape(lines: list[str], separator: str) -> tuple[int, int]:
    """The usual number of cells, and how many lines have it."""
    outside_quotes = (re.sub(rf"(?<![^{separator}]){_QUOTED}(?![^{separator}])", "", line) for line in lines)
    counts = Counter(line.count(separator) + 1 for line in outside_quotes if separator in line)
    return counts.most_common(1)[0] if counts else (2, 0)


def _written_with_quoting(lines: list[str]) -> bool:
    """Most TSV is raw, but spreadsheets and pandas quote: every cell, or exactly those that need it."""
    text = "\n".join(lines) + "\n"
    cells = re.findall(rf"({_QUOTED}|[^\t\n]*)[\t\n]", text)
    quoted = [cell[1:-1] for cell in cells if re.fullmatch(_QUOTED, cell)]
    bare = [cell for cell in cells if not re.fullmatch(_QUOTED, cell) and any(map(str.isalpha, cell))]
    if not quoted or any('"' in cell for cell in bare[:-4]):  # the sample may end inside a cell
        return False
    needs = '["\t\n]' if any("," in cell for cell in bare) else '["\t\n,]'
    return len(bare) * 10 < len(quoted) or all(re.search(needs, cell) for cell in quoted)


def _has_two_scripts(cells: list[str]) -> bool:
    scripts = ([unicodedata.name(c, "?").split()[0] for c in cell[:200] if c.isalpha()] for cell in cells)
    return len({mode(letters) for letters in scripts if letters}) > 1
