"""CSV and TSV. The csv module parses; this decides the separator, and whether a quote is syntax or text."""

import csv
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Iterator
from statistics import mode

from nmt.config import DataSettings
from nmt.data.corpus import Entry, Say
from nmt.data.readers.table import Row, from_rows, look_ahead
from nmt.text.files import File
from nmt.text.lines import MAX_LINE, read_lines

_QUOTED = r'"(?:[^"]|"")*+"'
_WITH_INNER_QUOTE = re.compile(rf'(?:^|\t)(?="[^"\t]*""(?!\t|$)){_QUOTED}(?:\t|$)')
_MOST_LINES_IN_A_ROW = 1000


def read_delimited(file: File, data: DataSettings, say: Say) -> Iterator[Entry]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    head, lines = look_ahead((line.replace("\r", " ") for line in read_lines(file, data.encoding)), 1000)
    shapes = {separator: _shape(head, separator) for separator in "\t;,"}
    # Sentences hold commas and semicolons, but hardly ever tabs.
    tabs = 2 * sum("\t" in line for line in head) > sum(bool(line.strip()) for line in head)
    separator = "\t" if tabs else max(shapes, key=lambda separator: shapes[separator][1])
    parser = _Parser(lines, separator, shapes[separator][0], separator != "\t" or _written_with_quoting(head))
    return from_rows(str(file), "line", parser.rows(), data, say)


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


class _Parser:
    def __init__(self, lines: Iterator[str], separator: str, width: int, quoting: bool) -> None:
        self._lines, self._put_back = lines, deque[str]()
        self.separator, self.width, self.quoting = separator, width, quoting

    def rows(self) -> Iterator[Row]:
        number = 1
        while (line := self._next()) is not None:
            cells, used = line.split(self.separator), 1
            if '"' in line and (self.quoting or _WITH_INNER_QUOTE.search(line)):
                cells, used = self._quoted_row(line)
            yield number, cells
            number += used

    def _next(self) -> str | None:
        return self._put_back.popleft() if self._put_back else next(self._lines, None)

    def _quoted_row(self, first: str) -> tuple[list[str], int]:
        """The row that starts with this line, and how many lines it takes. A stray quote is kept as text."""
        taken = [first]

        def feed() -> Iterator[str]:
            yield first + "\n"
            while len(taken) < _MOST_LINES_IN_A_ROW and (line := self._next()) is not None:
                taken.append(line)
                yield line + "\n"

        try:
            cells = next(csv.reader(feed(), delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            cells = None
        raw = [line.split(self.separator) for line in taken if line.strip()]
        if cells and len(taken) == 1:
            stray = len(cells) < self.width == len(raw[0]) and _has_two_scripts(raw[0])
        elif cells and len(raw) > 1 and all(len(row) == self.width for row in raw):
            # One row with a line break in a cell, or whole rows between two stray quotes? Only the text can tell.
            mixed = [_has_two_scripts(row) for row in raw]
            stray = len(cells) != self.width or (mixed[0] and mixed[-1])
            if not stray and not any(mixed):
                return [cell for row in raw for cell in row], len(taken)  # too many cells, which is reported
        else:
            stray = not cells or (len(cells) != self.width and len(raw[0]) == self.width)
        if cells and not stray:
            return cells, len(taken)
        self._put_back.extendleft(reversed(taken[1:]))
        return raw[0], 1


def _has_two_scripts(cells: list[str]) -> bool:
    scripts = ([unicodedata.name(c, "?").split()[0] for c in cell[:200] if c.isalpha()] for cell in cells)
    return len({mode(letters) for letters in scripts if letters}) > 1
