"""The public way to translate."""

import os
from collections.abc import Iterable
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import find_model
from nmt.decoding.engine import Engine
from nmt.devices import best_device
from nmt.errors import UserError


def load_engine(path: str | os.PathLike[str]) -> Engine:
    return Engine(SavedModel.read(find_model(Path(path).expanduser())), best_device())


class Translator:
    """Made by `Translator.load`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Translator":
        """Open a model folder, a checkpoint or a run's folder, on the GPU if there is one."""
        return cls(load_engine(path))

    def translate(self, lines: Iterable[str], *, beam: int | None = None) -> list[str]:
        """One translation for each line, in order."""
        if isinstance(lines, str):
            raise UserError("translate takes a list of lines, not one string. Write translate([text]).")
        if beam is not None and not 1 <= beam <= 64:
            raise UserError(f"beam={beam} is not allowed. It should be from 1 to 64.")
        return [translation.text for translation in self._engine.translate(list(lines), beam)]
