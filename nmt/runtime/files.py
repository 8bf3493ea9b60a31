"""Opening a file that may be compressed or lie in a zip. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from nmt.runtime.errors import UserError
from nmt.runtime.pipes import rereadable

FileName = str | os.PathLike[str]  # as a caller may give it
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
MAX_UNPACKED_BYTES = 50 * 10**9
MAX_EXPANSION = 200  # text packs to a third or, at best, a twentieth of its size
_BLOCK = 2**25  # what unpacks to less than this may expand as much as it likes


@dataclass(frozen=True)
class File:
    """A file on the disk, or one in a zip."""

    path: Path
    member: str | None = None  # inside the zip at `path`

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def plain_name(self) -> PurePath:
        """Without folders or a compression's suffix."""
        name = PurePath(str(self))
        return PurePath(name.stem if name.suffix.lower() in COMPRESSED else name.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked as they are read."""
        with reading(str(self)), ExitStack() as stack:
            (path,) = rereadable(self.path)
            stream: Any = stack.enter_context(path.open("rb"))
            if self.member:
                archive = stack.enter_context(open_zip(self.path))
                try:
                    stream = stack.enter_context(archive.open(self.member))
                except RuntimeError as error:  # a password, or a method that Python lacks
                    raise UserError(f"cannot unpack {self}: {error}. Unpack it yourself first.") from error
            if unpack := COMPRESSED.get(PurePath(str(self)).suffix.lower()):
                stream = io.BufferedReader(_Bounded(stack.enter_context(unpack(stream)), self))
            yield stream


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a failure to read into advice."""
    try:
        yield
    except (OSError, EOFError, MemoryError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UserError(f"cannot read {name}: {reason}. Check the path, and that the file is complete.") from error


def open_zip(path: Path, limit: int = MAX_UNPACKED_BYTES) -> zipfile.ZipFile:
    """The declared sizes can be trusted, because zipfile reads no further than they say."""
    with reading(str(path)):
        archive = zipfile.ZipFile(path)
    check_unpacked(str(path), sum(member.file_size for member in archive.infolist()), path.stat().st_size, limit)
    return archive


def check_unpacked(name: str, unpacked: int, packed: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    """Refuse a file that unpacks to too much."""
    if unpacked > limit or unpacked >= max(_BLOCK, MAX_EXPANSION * packed):
        raise UserError(
            f"{name} unpacks to more than the limit of {limit / 1e9:g} GB, or of {MAX_EXPANSION} times its size. "
            "If you trust it, give its text as a plain file."
        )


class _Bounded(io.RawIOBase):
    """Unpacks a large block ahead, so that a bomb is refused before any of it has to be parsed."""

    def __init__(self, stream: Any, file: File) -> None:
        self._stream, self._file, self._block = stream, file, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(self._stream.read(_BLOCK))
        (path,) = rereadable(self._file.path)
        packed = path.stat().st_size
        if not self._file.member:
            packed = min(packed, os.lseek(self._stream.fileno(), 0, os.SEEK_CUR))
        check_unpacked(str(self._file), self._stream.tell(), packed)
        return self._block.readinto(buffer)
