"""Atomic writes, under a temporary name, so that a file or folder is complete or absent; and versioned JSON."""

import errno
import fcntl
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from nmt.runtime.errors import UserError

FORMAT_VERSION = 3  # the one that is written; migrations.py upgrades the older ones
_LEFTOVER = re.compile(r"\.(?P<name>.+)\.[0-9a-f]{8}\.(?P<kind>partial|replaced)")
_ABANDONED_SECONDS = 24 * 3600


def _temporary_path(path: Path, kind: str = "partial") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.{kind}")


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _hold(temporary: Path) -> int:
    """Mark it as in use, until the descriptor is closed or this process dies."""
    descriptor = os.open(temporary, os.O_RDONLY)
    with suppress(OSError):  # a file system without locks
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return descriptor


def _remove_abandoned(path: Path) -> None:
    """Delete what killed processes left half written beside `path`.

    For another name, it must be a day old too: on a shared disk, another machine's lock may not be seen.
    """
    for leftover in path.parent.glob(".*.partial"):
        with suppress(OSError):  # it is in use, or another user's, or has just gone
            match = _LEFTOVER.fullmatch(leftover.name)
            if not match or leftover.is_symlink():
                continue
            if match["name"] == path.name or time.time() - leftover.stat().st_ctime > _ABANDONED_SECONDS:
                _remove_unless_held(leftover)


def _remove_unless_held(temporary: Path) -> None:
    is_folder = temporary.is_dir()
    descriptor = os.open(temporary, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if is_folder:
            shutil.rmtree(temporary)
        else:
            temporary.unlink()
    finally:
        os.close(descriptor)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` if the block succeeds."""
    temporary, old = _temporary_path(path), _temporary_path(path, "replaced")
    _remove_abandoned(path)
    temporary.mkdir()
    in_use = _hold(temporary)
    try:
        yield temporary
        for entry in [*temporary.rglob("*"), temporary]:
            if not entry.is_symlink():
                _flush(entry)
        if path.exists():
            path.rename(old)
        temporary.rename(path)
        _flush(path.parent)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
        os.close(in_use)


@contextmanager
def new_file(path: Path) -> Iterator[TextIO]:
    """Yield a text file that takes the place of `path` if the block succeeds."""
    temporary = _temporary_path(path)
    _remove_abandoned(path)
    temporary.touch()
    in_use = _hold(temporary)
    try:
        with temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            yield file
        _flush(temporary)
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        os.close(in_use)
        temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, size: int | None = None) -> Iterator[None]:
    """Turn a failure to write into advice."""
    try:
        yield
    except BrokenPipeError:  # the reader has all that it wanted
        raise
    except OSError as error:
        room = f"at least {size / 1e6:,.1f} MB" if size else "space"
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = f"Free {room} on its disk, or raise the limit" if full else "Check the path and its permissions"
        raise UserError(
            f"cannot write {path}: {error.strerror}. {advice}, and run the same command. Earlier saves are intact."
        ) from error


def remove_folder(path: Path) -> None:
    """Rename first: a removal cut short must not leave something that looks like a checkpoint."""
    shutil.rmtree(path.rename(_temporary_path(path)))


def remove_leftovers(folder: Path, name: str | None = None) -> None:
    """Tidy up after a killed process, for one name or for all. The caller must be the only writer.

    What was half written is deleted. A folder that had made way for one that never came is put back.
    """
    for leftover in folder.glob(".*"):
        match = _LEFTOVER.fullmatch(leftover.name)
        if not match or name not in (None, match["name"]):
            continue
        if match["kind"] == "replaced" and not (folder / match["name"]).exists():
            leftover.rename(folder / match["name"])
        elif leftover.is_dir():
            shutil.rmtree(leftover, ignore_errors=True)
        else:
            leftover.unlink()


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write a JSON object, with the version of the format."""
    with new_file(path) as file:
        print(json.dumps({"format_version": FORMAT_VERSION, **content}, ensure_ascii=False, indent=2), file=file)


def read_json(path: Path) -> dict[str, Any]:
    """Read what `write_json` wrote, unless it is in a format newer than this release knows."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content.pop("format_version"))
    except PermissionError:  # the file may well be intact
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{path} is missing, damaged or not written by anuvad-nmt ({error!r}). Check the path, or restore the file."
        ) from error
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, but this release reads up to {FORMAT_VERSION}. Upgrade it.")
    return content
