"""Where results go. An output replaces only what the same command wrote, and never a part of a model or a run."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from nmt.checkpoints.contents import is_model_file
from nmt.runtime.errors import UserError
from nmt.runtime.storage import new_file, writing

_MOST_LINKS = 40


@dataclass(frozen=True)
class OutputFile:
    """The file of a command's `-o`. A record in the cache says what wrote it, and so whether it may be replaced."""

    path: Path
    command: str
    inputs: Sequence[str | Path] = ()  # from other inputs, the same command would write something else
    overwrite: bool = False  # the user says that any plain file may be replaced

    def check(self) -> None:
        """Refuse to replace what may be the user's: another command's output, or one that has been edited."""
        require_replaceable(self.path)
        if self.overwrite or is_stream(self.path) or not self.path.is_file() or not self.path.stat().st_size:
            return
        with suppress(OSError):
            if self._record().read_text(encoding="ascii") == self._signature():
                return
        origin = " from this input" if self.inputs else ""
        raise UserError(
            f"{self.path} exists, and is not what nmt {self.command} last wrote there{origin}. "
            "Choose another output, or give --overwrite to replace it."
        )

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The file appears only when it is complete."""
        self.check()
        with output_to(self.path) as file:
            yield file
        if not is_stream(self.path):
            with suppress(OSError), new_file(self._record()) as record:  # without a record, the next run is refused
                record.write(self._signature())

    def _record(self) -> Path:
        from nmt.config import DataSettings
        from nmt.corpus.corpus import cache_folder

        return cache_folder(DataSettings()) / "outputs" / hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:32]

    def _signature(self) -> str:
        origin = ascii([self.command, *map(os.path.abspath, self.inputs)])
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(origin.encode())).hexdigest()


@contextmanager
def output_to(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file, which appears only when it is complete. A stream is added to."""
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
    raise UserError(f"{path} is a symbolic link that loops. Choose another output.")


def _require_not_ours(path: Path) -> None:
    from nmt.runs.folder import is_part_of_run  # it loads pydantic, which --help does not need

    for name in (path.absolute(), path.resolve()):
        if is_model_file(name) or is_part_of_run(name):
            raise UserError(f"{path} is a part of a model or a run. Choose another output.")


def require_other_file(target: Path | None, source: Path | None) -> None:
    """With no `source`, the input is standard input."""
    if target and target.is_file() and os.path.samestat(target.stat(), os.stat(source or sys.stdin.fileno())):
        raise UserError(f"{target} is the input. Write the translation to another file.")
