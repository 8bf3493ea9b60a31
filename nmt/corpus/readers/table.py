"""From a table's rows or records to pairs. Every table format comes through here."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from statistics import mode
from typing import Any, TypeVar

from nmt.config import DataSettings
from nmt.config.data import CorpusSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.guesses.columns import choose_columns, find_header, score_column
from nmt.runtime.errors import UserError
from nmt.runtime.lines import MAX_LINE
from nmt.text.languages import matching_codes

ROLE_NAMES = {"train": ("train",), "dev": ("validation", "dev", "valid", "val"), "test": ("test",)}
MAX_DEPTH = 64  # of JSON and XML
MAX_RECORD = 8 * MAX_LINE  # characters of JSON, or bytes of XML, that one record may take

Row = tuple[int, list[str]]
T = TypeVar("T")


class OtherLanguages(UserError):
    """A file says that it is in other languages than were asked for."""


def is_reversed(name: str, source: str, target: str, data: DataSettings) -> bool:
    """Whether a file that declares these languages translates the other way round. One that it omits may be any."""

    def fits(wanted: tuple[str, str]) -> bool:
        return all(not has or matching_codes(code, [has]) for code, has in zip(wanted, (source, target), strict=True))

    if not fits(data.languages) and not fits(data.languages[::-1]):
        raise OtherLanguages(
            f"{name} translates {f'{source} ' if source else ''}into {target or 'another language'}, not between "
            f"{data.source_lang} and {data.target_lang}. Set data.source_lang and data.target_lang."
        )
    return not fits(data.languages)


def look_ahead(items: Iterable[T], count: int) -> tuple[list[T], Iterator[T]]:
    """The first `count` items, or fewer if they are huge, and all the items again."""
    rest, head, size = iter(items), [], 0
    for item in rest:
        head.append(item)
        size += len(str(item))
        if len(head) == count or size > MAX_RECORD:
            break
    return head, chain(head, rest)


def from_rows(name: str, unit: str, rows: Iterable[Row], data: DataSettings, log: Log) -> Iterator[Entry]:
    """Rows of cells, perhaps under a title and a header. In a file of lines, a cell too many shifts the others."""
    head, rows = look_ahead((row for row in rows if any(map(str.strip, row[1]))), 200)
    if not head:
        return
    start = find_header([cells for _, cells in head], data)
    labels = head[start - 1][1] if start else None
    if not (body := [cells for _, cells in head[start:]]):
        return
    width = len(labels) if labels else mode([len(cells) for cells in body if len(cells) > 1] or [1])
    sample = [cells[:width] for cells in body] if unit == "line" else body
    source, target = choose_columns(name, labels, sample, data, log)
    minimums = {score_column(name, labels, width, column): least for column, least in _minimums(data).items()}
    first = head[start][0]
    for number, cells in rows:
        if number < first or cells == labels:  # files that were joined repeat their header
            continue
        if len(cells) > width and unit == "line" and any(map(str.strip, cells[width:])):
            if not data.skip_bad_rows:
                raise UserError(
                    f"{name}, line {number}: this row does not have the table's {width} cells. Look for a stray quote "
                    "or separator, or set data.skip_bad_rows=true to leave such rows out."
                )
            yield number, " | ".join(cells), None
        elif not minimums or _reaches(dict(enumerate(cells)), minimums, f"{name}, {unit} {number}"):
            yield number, cells[source] if source < len(cells) else "", cells[target] if target < len(cells) else ""


def from_records(
    name: str, unit: str, records: Iterable[tuple[int, dict[str, Any]]], data: DataSettings, log: Log
) -> Iterator[Entry]:
    """Records with named fields. Nested ones get dotted names, such as translation.en.

    If they hold no pair themselves, the records in their lists may, as a document holds its sentences.
    """
    head, flat = look_ahead(((number, _flatten(record)) for number, record in records), 200)
    if not head:
        return
    labels = list(dict.fromkeys(key for _, record in head for key in record))
    sample = [[as_text(record.get(label)) or "" for label in labels] for _, record in head]
    lists = [label for label in labels if any(_records_in(record.get(label)) for _, record in head)]
    try:
        keys = [labels[column] for column in choose_columns(name, labels, sample, data, log)]
    except UserError:
        if not lists:
            raise
        inner = ((n, {key: one}) for n, record in flat for key in lists for one in _records_in(record.get(key)))
        yield from from_records(name, unit, inner, data, log)
        return
    if lists:
        log(f"{name}: the lists in {', '.join(lists)} are not read. To read them, name columns such as {lists[0]}.en")
    minimums = {labels[score_column(name, labels, len(labels), key)]: least for key, least in _minimums(data).items()}
    for number, record in flat:
        if minimums and not _reaches(record, minimums, f"{name}, {unit} {number}"):
            continue
        source, target = as_text(record.get(keys[0])), as_text(record.get(keys[1]))
        if source is None or target is None:
            raise UserError(f"{name}, {unit} {number}: {' or '.join(keys)} is not text. Store one sentence in each.")
        yield number, checked_cell(source, name, unit, number), checked_cell(target, name, unit, number)


def _minimums(data: DataSettings) -> dict[str, float]:
    return data.at_least if isinstance(data, CorpusSettings) else {}


def _reaches(row: dict[T, Any], minimums: dict[T, float], where: str) -> bool:
    """Whether a row has each score that `at_least` asks for. An empty cell has none."""
    try:
        return all(float(as_text(row.get(column)) or "nan") >= least for column, least in minimums.items())
    except ValueError as error:
        raise UserError(f"{where}: a score is not a number ({error!s:.100}). Check at_least's column.") from error


def as_text(value: Any) -> str | None:
    """A value as a table shows it; None for a list or the like."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas stores a missing cell as NaN
        return ""
    return str(value) if isinstance(value, int | float | Decimal) else None


def checked_cell(text: str, name: str, unit: str, number: int) -> str:
    """A cell's text, if it is within the limit."""
    if len(text) > MAX_LINE:
        raise UserError(f"{name}, {unit} {number}: a cell is over the limit of {MAX_LINE:,} characters. Split it.")
    return text


def _records_in(value: Any) -> list[dict[str, Any]]:
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
