"""JSON and JSON Lines, streamed: records in a list, under "data", a line each, or simply one after another."""

from collections.abc import Iterator
from typing import Any

import ijson

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Say
from nmt.corpus.readers.table import MAX_DEPTH, MAX_RECORD, as_text, checked_cell, from_records, from_rows, look_ahead
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import decode

_REMEDY = "Save it with one flat record for each pair"


def read_json_records(file: File, data: DataSettings, say: Say) -> Iterator[Entry]:
    """The pairs of a JSON or JSON-lines file."""
    head, records = look_ahead(_Builder(file).records(data.encoding), 2)
    if len(head) == 1 and (by_row := _transposed(head[0][1])):
        return from_records(str(file), "record", enumerate(by_row, 1), data, say)
    kind = list if head and isinstance(head[0][1], list) else dict

    def alike() -> Iterator[tuple[int, Any]]:
        for line, record in records:
            if not isinstance(record, kind):
                raise UserError(f'{file}, line {line}: not a record. Write each pair as {{"en": "...", "hi": "..."}}.')
            yield line, record

    if kind is dict:
        return from_records(str(file), "line", alike(), data, say)
    rows = ((n, [checked_cell(as_text(cell) or "", str(file), "line", n) for cell in row]) for n, row in alike())
    return from_rows(str(file), "row", rows, data, say)


def _transposed(table: Any) -> list[dict[str, Any]]:
    """The records of a table that is stored by column, as pandas does by default; nothing for anything else."""
    columns = list(table.values()) if isinstance(table, dict) else []
    if len(columns) < 2 or not all(isinstance(column, list | dict) for column in columns):
        return []
    keys = [list(column) if isinstance(column, dict) else list(range(len(column))) for column in columns]
    if any(other != keys[0] for other in keys) or not all(str(key).isdecimal() for key in keys[0]):
        return []
    return [{name: column[key] for name, column in table.items()} for key in keys[0]]


class _Builder:
    """Puts the parser's events together, and hands over each record as soon as it is whole."""

    def __init__(self, file: File) -> None:
        self.file, self.line, self._first_line = file, 1, 1
        self._open: list[Any] = []  # the containers being filled, outermost first
        self._key = ""
        self._holder: list[Any] | None = None  # the list whose members are the records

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
            if self._open:
                raise self._error("the file ends in the middle of a record. Check that it is whole")
            parser.send(b"[]")  # shows whatever is unfinished; closing would also refuse a file with no records
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            # The parser quotes the text, and gives bytes where that cuts a character in two.
            message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise self._error(f"not valid JSON ({message.splitlines()[0].rstrip('.')}). Correct it") from error

    def _take(self, event: str, value: Any) -> Any:
        """Returns a record if this event completes one."""
        stack = self._open
        if event == "map_key":
            self._key = value
            return None
        if event in ("end_map", "end_array"):
            closed = stack.pop()
            if stack:
                return closed if stack[-1] is self._holder else None
            only_a_wrapper, self._holder = self._holder is not None, None
            return None if only_a_wrapper else closed or None
        if starts := event in ("start_map", "start_array"):
            value = {} if event == "start_map" else []
            if len(stack) == MAX_DEPTH:
                raise self._error(f"nested deeper than the limit of {MAX_DEPTH}. {_REMEDY}")
            outer_list = len(stack) == 1 or (len(stack) == 2 and isinstance(stack[0], dict) and self._key == "data")
            if outer_list and stack[-1] == [] and self._holder is None:
                self._holder = stack[-1]
        if not stack or stack[-1] is self._holder:
            self._first_line = self.line
        elif isinstance(stack[-1], dict):
            stack[-1][self._key] = value
        else:
            stack[-1].append(value)
        if starts:
            stack.append(value)
        return value if not starts and (not stack or stack[-1] is self._holder) else None

    def _error(self, fault: str) -> UserError:
        return UserError(f"{self.file}, line {self.line}: {fault}.")
