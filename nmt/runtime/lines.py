"""Reading text a line at a time. Only a line feed ends a line."""

import io
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from nmt.runtime.errors import UserError
from nmt.runtime.files import File

MAX_LINE = 1_000_000  # characters, in a line or a table's cell
MAX_DOCUMENT = 20_000_000  # characters; a document is held in memory whole

T = TypeVar("T")


def read_lines(file: File | Path, encoding: str | None = None) -> Iterator[str]:
    """Lines without their endings. A corpus has an `encoding`, from data.encoding; other text is UTF-8."""
    with (file if isinstance(file, File) else File(file)).open() as stream:
        yield from stream_lines(stream, str(file), encoding)


def stream_lines(stream: IO[bytes], name: str, encoding: str | None = None, remedy: str = "") -> Iterator[str]:
    """The lines of an open stream, without their endings. `name` is for error messages."""
    for number, text in decode(stream, name, encoding, MAX_LINE + 2, remedy):
        line = text.rstrip("\r\n")
        if number == 1 and not text.endswith("\n") and "\r" in line:
            raise UserError(f"{name} ends its lines with carriage returns alone. Save it with LF or CRLF line endings.")
        if len(line) > MAX_LINE or (len(text) > MAX_LINE + 1 and not text.endswith("\n")):
            raise UserError(f"{name}, line {number}: over the limit of {MAX_LINE:,} characters. Break it into lines.")
        yield line.removeprefix("\ufeff")


def decode(
    stream: IO[bytes], name: str, encoding: str | None, size: int, remedy: str = ""
) -> Iterator[tuple[int, str]]:
    """Line numbers and text, with a line that is longer than `size` in several parts."""
    remedy = remedy or "Save it as UTF-8" + (
        ", or set data.encoding, such as to utf-16 or cp1252." if encoding else "."
    )
    reader, number = io.TextIOWrapper(stream, encoding or "utf-8", newline="\n"), 1
    try:
        while text := reader.readline(size):
            if "\0" in text:
                raise UserError(f"{name}, line {number}: has a NUL byte, as UTF-16 and binary files do. {remedy}")
            yield number, text
            number += text.endswith("\n")
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # the decoder works a block ahead of the lines
            number += error.object[: error.start].count(b"\n")
        raise UserError(f"{name}, line {number}: not {reader.encoding.upper()} text. {remedy}") from error
    finally:
        if not stream.closed:
            reader.detach()  # the stream is the caller's to close


def read_document(stream: IO[bytes], name: str, encoding: str | None = None, remedy: str = "") -> str:
    """All of a document's text."""
    parts, size = [], 0
    for _, text in decode(stream, name, encoding, MAX_LINE, remedy):
        parts.append(text)
        size += len(text)
        if size > MAX_DOCUMENT:
            raise UserError(f"{name} is over the limit of {MAX_DOCUMENT:,} characters for a document. Split it.")
    return "".join(parts)


def in_groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items, of which the last may be shorter."""
    iterator = iter(items)
    while group := list(islice(iterator, size)):
        yield group


def in_groups_of_text(items: Iterable[T], length: Callable[[T], int], lines: int, characters: int) -> Iterator[list[T]]:
    """Lists that end after so many items or so many characters, so that long lines take no more memory."""
    group: list[T] = []
    held = 0
    for item in items:
        group.append(item)
        held += length(item)
        if len(group) >= lines or held >= characters:
            yield group
            group, held = [], 0
    if group:
        yield group
