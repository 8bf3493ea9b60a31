"""Where results go. An output never replaces a part of a model or a run, or anything but a plain file."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from nmt.checkpoints.contents import is_model_file
from nmt.runtime.errors import UserError
from nmt.runtime.storage import new_file, writing

_MOST_LINKS = 40


@contextmanager
def output_to(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or the file of `-o`, which appears only when it is complete. A stream is added to."""
    if path is None:
        yield sys.stdout
    elif is_stream(path):
        with writing(path), path.open("a", encoding="utf-8") as file:
            yield file
    else:
        require_replaceable(path)
        with writing(path), new_file(path.resolve()) as file:
            yield file


def require_replaceable(path: Path) -> None:
    """Refuse an output file that is a folder, write-protected, or a part of a model or a run."""
    if is_stream(path):
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file.")
    _require_not_ours(path)
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):  # root may write anything
        raise UserError(f"{path} is write-protected. Choose another output, or make it writable.")


def unused_folder(path: Path) -> Path:
    """Where an output folder goes, which for a link is where that leads. It must be new or empty."""
    folder = path.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{path} already exists and is not an empty folder. Choose another output, or remove it.")
    if folder == Path.cwd():
        raise UserError(f"{path} is the current folder, which cannot be replaced. Name a new folder within it.")
    _require_not_ours(path)
    return folder


def is_stream(path: Path) -> bool:
    """Whether this is a device, a pipe, or a name for an open file, as /dev/stdout is even when it leads to a file."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        return True
    for _ in range(_MOST_LINKS):
        if re.fullmatch(r"/dev/fd|/proc/.+/fd", os.path.realpath(path.parent)):
            return True
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    raise UserError(f"{path} is a link that leads in a circle. Choose another output.")


def _require_not_ours(path: Path) -> None:
    from nmt.runs.folder import is_part_of_run  # it loads pydantic, which --help does not need

    for name in (path.absolute(), path.resolve()):
        if is_model_file(name) or is_part_of_run(name):
            raise UserError(f"{path} is a part of a model or a run. Choose another output.")


def require_other_file(target: Path | None, source: Path | None) -> None:
    """With no `source`, the input is standard input."""
    if target and target.is_file() and os.path.samestat(target.stat(), os.stat(source or sys.stdin.fileno())):
        raise UserError(f"{target} is the input. Write the translation to another file.")
