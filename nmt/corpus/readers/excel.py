"""Excel workbooks, streamed through openpyxl."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.guesses.columns import MissingColumn
from nmt.corpus.readers.table import ROLE_NAMES, Row, checked_cell, from_rows
from nmt.runtime.errors import UserError
from nmt.runtime.files import open_zip

MAX_WORKBOOK_BYTES = 10**9  # unpacked; a workbook's strings are all held in memory
_MOST_ROWS = 2**20  # as in Excel


def read_workbook(path: Path, wanted: str | None, data: DataSettings, role: str, log: Log) -> Iterator[Entry]:
    """The sheet that is named, or named after `role`; otherwise every visible sheet that has the two columns."""
    import openpyxl  # with defusedxml installed, it expands no entities

    open_zip(path, MAX_WORKBOOK_BYTES).close()
    with _parsing(path):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheets = [sheet for sheet in visible if sheet.title.lower() in ROLE_NAMES[role]] or visible
        if wanted and not (sheets := [sheet for sheet in book.worksheets if sheet.title == wanted]):
            raise UserError(f"{path} has no sheet {wanted}. Name one of: {', '.join(book.sheetnames)}.")
        errors, any_read = [], False
        for sheet in sheets:
            name = f"{path}/{sheet.title}" if len(book.worksheets) > 1 else str(path)
            entries = from_rows(name, "row", _rows(sheet, name), data, log)
            try:
                first = list(islice(entries, 1))
            except MissingColumn as error:
                errors.append((name, error))
                continue
            any_read = any_read or bool(first)
            yield from chain(first, entries)
        for name, sheet_error in errors:
            if not any_read:
                raise sheet_error
            log(f"{name}: left out, as it lacks a column for {data.source_lang} or {data.target_lang}")


def _rows(sheet: Any, name: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut the table short
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with _parsing(name):
            group = [(n, [checked_cell(_shown(cell), name, "row", n) for cell in row]) for n, row in islice(rows, 100)]
        if not group:
            return
        if group[0][0] > _MOST_ROWS:  # openpyxl makes up every empty row before the one that a file names
            raise UserError(f"{name} goes past the limit of {_MOST_ROWS:,} rows in a sheet. Save it again, as CSV.")
        yield from group


def _shown(cell: Any) -> str:
    """The text that the cell shows, as far as that matters in a sentence."""
    from openpyxl.utils.escape import unescape

    match value := cell.value:
        case None:
            return ""
        case str():
            # Excel escapes some characters as _x000D_, in UTF-16 units.
            return str(unescape(value)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case bool():
            return str(value).upper()
        case int() | float() if cell.number_format.endswith("%"):
            return f"{value * 100:.15g}%"
        case int() | float():
            return f"{value:.15g}".zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
    return str(value)


@contextmanager
def _parsing(name: str | Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            yield
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise UserError(f"cannot read the workbook {name} ({error!r}). Save it again, as .xlsx or CSV.") from error
