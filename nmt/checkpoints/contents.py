"""Which files in a model folder are ours. Any others are the user's, and outlive the model."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nmt.runtime.storage import new_folder

_OURS = re.compile(
    r"(config|checksums|training)\.json|(source|target)\.(model|vocabulary\.json)"
    r"|(model|training)(-\d+-of-\d+\.safetensors|\.safetensors\.index\.json)"
)


def is_model_file(path: Path) -> bool:
    """Whether this file is, or would be, a part of the model or checkpoint in its folder."""
    in_model_folder = (path.parent / "checksums.json").exists() and (path.parent / "config.json").exists()
    return in_model_folder and bool(_OURS.fullmatch(path.name))


def users_files(folder: Path) -> list[Path]:
    """Whatever a model folder holds that is no part of a model."""
    return [path for path in folder.iterdir() if not _OURS.fullmatch(path.name)] if folder.is_dir() else []


@contextmanager
def new_model_folder(path: Path) -> Iterator[Path]:
    """Like `new_folder`, but the user's files in an old one are carried over. A link to a folder stays a link."""
    path = path.resolve()
    with new_folder(path) as aside:
        yield aside
        for entry in users_files(path):
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, aside / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, aside / entry.name, follow_symlinks=False)
