"""Translated files, which wait in memory for their clients to fetch them."""

import secrets
import time
from dataclasses import dataclass

KEPT_FILES, KEPT_MINUTES = 32, 30


@dataclass(frozen=True)
class Download:
    """A translated file."""

    name: str
    content: bytes
    made: float


class Downloads:
    """The newest few, each under a key that cannot be guessed."""

    def __init__(self) -> None:
        self._files: dict[str, Download] = {}

    def add(self, name: str, content: bytes) -> str:
        """Keep a file, and return its key."""
        key = secrets.token_hex(16)
        self._files[key] = Download(name, content, time.monotonic())
        self._forget_old()
        return key

    def get(self, key: str) -> Download | None:
        """The file, if it is still kept."""
        self._forget_old()
        return self._files.get(key)

    def _forget_old(self) -> None:
        newest = list(self._files.items())[-KEPT_FILES:]
        self._files = {key: file for key, file in newest if time.monotonic() - file.made < 60 * KEPT_MINUTES}
