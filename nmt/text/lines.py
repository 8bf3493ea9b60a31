"""Reading UTF-8 text a line at a time. Only a line feed ends a line."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from nmt.errors import UserError

MAX_LINE_BYTES = 1_000_000
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

T = TypeVar("T")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a plain or compressed file, without their endings."""
    try:
        with COMPRESSED.get(path.suffix, open)(path, "rb") as file:
            yield from stream_lines(file, str(path))
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {path}: {reason}. Check the path, and that the file is whole.") from error


def stream_lines(stream: IO[bytes], name: str) -> Iterator[str]:
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
        if number == 1 and not raw.endswith(b"\n") and b"\r" in raw.rstrip():
            raise UserError(f"{name} ends its lines with carriage returns alone. Save it with LF or CRLF line endings.")
        if len(raw) > MAX_LINE_BYTES:
            raise UserError(f"{name}, line {number}: longer than {MAX_LINE_BYTES:,} bytes. Put one sentence on a line.")
        try:
            line = raw.decode("utf-8")
        except UnicodeDecodeError as error:
            raise UserError(f"{name}, line {number}: not UTF-8 text. Save the file as UTF-8.") from error
        if "\0" in line:
            raise UserError(f"{name}, line {number}: has a NUL byte, as UTF-16 and binary files do. Save it as UTF-8.")
        yield line.rstrip("\r\n").removeprefix("\ufeff")


def in_groups(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while group := list(islice(iterator, size)):
        yield group
