"""Letting a pipe stand for a file. A pipe can be read only once, so its bytes are kept in a temporary file."""

import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from nmt.runtime.errors import UserError
from nmt.runtime.launcher import process_count

MAX_PIPE_BYTES = 50 * 10**9
_COPIES: ContextVar[dict[Path, IO[bytes]] | None] = ContextVar("copies of pipes", default=None)


def is_pipe(path: Path) -> bool:
    """Whether this is a named pipe, or what a shell makes of `<(command)` or of a piped /dev/stdin."""
    return path.exists() and stat.S_ISFIFO(path.stat().st_mode)


def is_file_or_pipe(path: Path) -> bool:
    """Whether text can be read from this path."""
    return path.is_file() or is_pipe(path)


@contextmanager
def keeping_pipes() -> Iterator[None]:
    """Within this block, `rereadable` copies pipes. The copies are deleted at its end."""
    copies: dict[Path, IO[bytes]] = {}
    token = _COPIES.set(copies)
    try:
        yield
    finally:
        _COPIES.reset(token)
        for copy in copies.values():
            copy.close()


def rereadable(*paths: Path) -> list[Path]:
    """The paths, with a copy in place of each pipe. They are drained together, since one program may feed them all."""
    copies = _COPIES.get()
    if copies is None:
        return list(paths)
    errors: list[Exception] = []
    threads = []
    for path in paths:
        if path not in copies and is_pipe(path):
            if process_count() > 1:
                raise UserError(f"{path} is a pipe, which several processes cannot all read. Save it as a file.")
            copies[path] = tempfile.NamedTemporaryFile(prefix="nmt-pipe-")  # noqa: SIM115, `keeping_pipes` closes it
            threads.append(threading.Thread(target=_drain, args=(path, copies[path], errors), daemon=True))
            threads[-1].start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [Path(copies[path].name) if path in copies else path for path in paths]


def _drain(path: Path, copy: IO[bytes], errors: list[Exception]) -> None:
    try:
        with path.open("rb") as pipe:
            while block := pipe.read(2**16):
                copy.write(block)
                if copy.tell() > MAX_PIPE_BYTES:
                    raise UserError(f"{path} gives more than the limit of {MAX_PIPE_BYTES / 1e9:g} GB. Split it.")
        copy.flush()
    except (OSError, UserError) as error:
        errors.append(error)
