"""The checksums that guard a model folder."""

import hashlib
from pathlib import Path

from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json, write_json

CHECKSUMS = "checksums.json"


def write_checksums(folder: Path) -> None:
    """Record the SHA-256 of every file in the folder."""
    write_json(folder / CHECKSUMS, {"sha256": {path.name: _sha256(path) for path in sorted(folder.iterdir())}})


def verify_checksums(folder: Path, skip: str | None = None) -> None:
    """Check every file but those whose names start with `skip`."""
    sums = read_json(folder / CHECKSUMS).get("sha256")
    if not isinstance(sums, dict):
        raise UserError(f"{folder / CHECKSUMS} is damaged. Restore it from a copy.")
    for name, expected in sums.items():
        path = inside(folder, name)
        if not (skip and name.startswith(skip)) and not (path.is_file() and _sha256(path) == expected):
            raise UserError(f"{path} is missing or damaged: its checksum does not match. Restore it from a copy.")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def inside(folder: Path, name: str) -> Path:
    """A model may come from a stranger, whose file names must not lead elsewhere. The files may be links."""
    if name != Path(name).name or name in ("", ".."):
        raise UserError(f"{folder} refers to {name}, which lies outside it. Use a model whose files are all its own.")
    return folder / name
