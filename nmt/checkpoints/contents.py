"""Which files in a model folder are ours. Any others are the user's, and outlive the model."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.runtime.storage import new_folder

CARD_FILE = "README.md"
_OURS = re.compile(
    r"(config|checksums|training)\.json|(source|target)\.(model|vocabulary\.json)|seen\.bin"
    r"|(model|training)(-\d+-of-\d+\.safetensors|\.safetensors\.index\.json)"
)


def is_model_file(path: Path) -> bool:
    """Whether this file is, or would be, a part of the model or checkpoint in its folder."""
    in_model_folder = (path.parent / "checksums.json").exists() and (path.parent / "config.json").exists()
    return in_model_folder and bool(_OURS.fullmatch(path.name))


def users_files(folder: Path) -> list[Path]:
    """Whatever a model folder holds that is no part of a model."""
    entries = folder.iterdir() if folder.is_dir() else []
    return [path for path in entries if not _OURS.fullmatch(path.name) and not _is_unchanged_card(path)]


def sign_card(path: Path) -> None:
    """End a card with its own digest, so that a card which the user has edited is never replaced."""
    text = path.read_bytes()
    path.write_bytes(text + _signature(text))


def _is_unchanged_card(path: Path) -> bool:
    if path.name != CARD_FILE or path.is_symlink() or not path.is_file():
        return False
    text, length = path.read_bytes(), len(_signature(b""))
    return text[-length:] == _signature(text[:-length])


def _signature(text: bytes) -> bytes:
    return f"\n<!-- anuvad-nmt {hashlib.sha256(text).hexdigest()[:16]} -->\n".encode()


@contextmanager
def new_model_folder(path: Path) -> Iterator[Path]:
    """Like `new_folder`, but the user's files in an old one are carried over. A link to a folder stays a link."""
    path = path.resolve()
    with new_folder(path) as temporary:
        yield temporary
        for entry in users_files(path):
            (temporary / entry.name).unlink(missing_ok=True)  # our card gives way to the user's
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, temporary / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, temporary / entry.name, follow_symlinks=False)
