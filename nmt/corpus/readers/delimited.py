"""CSV and TSV, parsed by the csv module in the dialect that guesses/dialect.py finds."""

import csv
from collections import deque
from collections.abc import Iterator

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.guesses.dialect import Dialect, guess_dialect, row_within_quotes
from nmt.corpus.readers.table import Row, from_rows, look_ahead
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import MAX_LINE, read_lines

TWO_FILES = 'name two aligned files as "data.train={source: FILE, target: FILE}".'
_MOST_LINES_IN_A_ROW = 1000


def read_delimited(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """The pairs in a table of separated values."""
    head, lines = look_ahead((line.replace("\r", " ") for line in read_lines(file, data.encoding)), 1000)
    dialect = guess_dialect(head)
    try:
        yield from from_rows(str(file), "line", _Parser(lines, dialect).rows(), data, log)
    except UserError as error:
        if file.plain_name.suffix.lower() != ".txt" or any("\t" in line for line in head):
            raise
        raise type(error)(f"{error}\nIf it holds one language, {TWO_FILES}") from error


class _Parser:
    def __init__(self, lines: Iterator[str], dialect: Dialect) -> None:
        self.dialect = dialect
        self._lines = lines
        self._put_back = deque[str]()

    def rows(self) -> Iterator[Row]:
        number = 1
        while (line := self._next()) is not None:
            if self.dialect.may_be_quoted(line):
                cells, used = self._quoted_row(line)
            else:
                cells, used = line.split(self.dialect.separator), 1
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

        limit = csv.field_size_limit(MAX_LINE)  # it is the whole process's, so it is put back at once
        try:
            cells = next(csv.reader(feed(), delimiter=self.dialect.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            cells = None
        finally:
            csv.field_size_limit(limit)
        raw = [line.split(self.dialect.separator) for line in taken if line.strip()]
        if row := row_within_quotes(cells, raw, len(taken), self.dialect.width):
            return row, len(taken)
        self._put_back.extendleft(reversed(taken[1:]))
        return raw[0], 1
