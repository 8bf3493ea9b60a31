"""JSON and JSON Lines, streamed: records in a list, under "data", a line each, or simply one after another."""

from collections.abc import Iterator
from typing import Any

import ijson

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.readers.table import MAX_DEPTH, MAX_RECORD, as_text, checked_cell, from_records, from_rows, look_ahead
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import decode

_REMEDY = "Save it with one flat record for each pair"


def read_json_records(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """The pairs of a JSON or JSON-lines file."""
    head, records = look_ahead(_RecordFinder(file).records(data.encoding), 2)
    if len(head) == 1 and (by_row := _transposed(head[0][1])):
        return from_records(str(file), "record", enumerate(by_row, 1), data, log)
    kind = list if head and isinstance(head[0][1], list) else dict

    def alike() -> Iterator[tuple[int, Any]]:
        for line, record in records:
            if not isinstance(record, kind):
                raise UserError(f'{file}, line {line}: not a record. Write each pair as {{"en": "...", "hi": "..."}}.')
            yield line, record

    if kind is dict:
        return from_records(str(file), "line", alike(), data, log)
    rows = ((n, [checked_cell(as_text(cell) or "", str(file), "line", n) for cell in row]) for n, row in alike())
    return from_rows(str(file), "row", rows, data, log)


def _transposed(table: Any) -> list[dict[str, Any]]:
    """The records of a table that is stored by column, as pandas does by default; nothing for anything else."""
    columns = list(table.values()) if isinstance(table, dict) else []
    if len(columns) < 2 or not all(isinstance(column, list | dict) for column in columns):
        return []
    keys = [list(column) if isinstance(column, dict) else list(range(len(column))) for column in columns]
    if any(other != keys[0] for other in keys) or not all(str(key).isdecimal() for key in keys[0]):
        return []
    return [{name: column[key] for name, column in table.items()} for key in keys[0]]


class _RecordFinder:
    """Finds where each record begins and ends among the parser's events, and has ijson build it.

    `ijson.items` would do both, but it knows no lines, and its time and memory grow with the square of the depth.
    """

    def __init__(self, file: File) -> None:
        self.file, self.line, self._first_line = file, 1, 1
        self._builder = ijson.ObjectBuilder()
        self._depth = 0  # how many containers are open
        self._record_depth = 0  # how many are open around a record
        self._key = ""
        self._list_has_begun = False  # by the last event, in a place where a list may hold the records
        self._past_records = False  # in what follows that list

    def records(self, encoding: str) -> Iterator[tuple[int, Any]]:
        events, size = ijson.sendable_list(), 0
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            with self.file.open() as stream:
                for line, text in decode(stream, str(self.file), encoding, 2**16):
                    self.line = line
                    if (size := size + len(text)) > MAX_RECORD:
                        raise self._error(f"a record is over the limit of {MAX_RECORD:,} characters. {_REMEDY}")
                    if text := text.lstrip("\ufeff"):
                        parser.send(text.encode())
                    for event, value in events:
                        if (record := self._take(event, value)) is not None:
                            yield self._first_line, record
                            size = 0
                    events.clear()
            if self._depth:
                raise self._error("the file ends in the middle of a record. Check that it is complete")
            parser.send(b"[]")  # shows whatever is unfinished; closing would also refuse a file with no records
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # The parser quotes the text, and gives bytes where that cuts a character in two.
            message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise self._error(f"not valid JSON ({message.splitlines()[0].rstrip('.')}). Correct it") from error

    def _take(self, event: str, value: Any) -> Any:
        """Returns a record if this event completes one."""
        opens, closes = event in ("start_map", "start_array"), event in ("end_map", "end_array")
        if opens and self._depth == MAX_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH}. {_REMEDY}")
        if opens and self._list_has_begun and not self._record_depth:
            self._record_depth = self._depth
        if self._depth == self._record_depth and not closes:
            self._builder, self._first_line = ijson.ObjectBuilder(), self.line
        self._list_has_begun = event == "start_array" and (not self._depth or (self._depth, self._key) == (1, "data"))
        self._key = value if event == "map_key" else ""
        self._depth += opens - closes
        if self._past_records or self._depth < self._record_depth:
            self._past_records = self._depth > 0
            self._record_depth = self._record_depth if self._depth else 0
            return None
        self._builder.event(event, value)
        if self._depth > self._record_depth:
            return None
        is_empty = closes and not self._depth and not self._builder.value
        return None if is_empty else self._builder.value

    def _error(self, problem: str) -> UserError:
        return UserError(f"{self.file}, line {self.line}: {problem}.")
