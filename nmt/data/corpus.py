"""A corpus, whatever its format."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from nmt.text.files import reading

Pair = tuple[str, str]
Entry = tuple[int, str, str | None]  # its line or row, source and target; a malformed row has its text and None
Say = Callable[[str], None]


@dataclass(frozen=True)
class Corpus:
    name: str
    unit: str  # what an entry's number counts: line, row or record
    entries: Callable[[Say], Iterable[Entry]]  # as written, not yet normalised; says which columns it chose
    digest: Callable[[], str]  # changes when the content does, wherever it lies


def digest_files(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with reading(str(path)), path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
