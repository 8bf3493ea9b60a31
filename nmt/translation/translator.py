"""The public way to translate."""

import os
import re
import threading
from collections.abc import Iterable

from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.translation.engine import Engine, Options
from nmt.translation.loading import load_engine

# A translation changes torch's threads and attention kernels while it lasts. Two at once could not put them back.
_ONE_AT_A_TIME = threading.Lock()


class Translator:
    """A trained model that translates lines of text. `Translator.load` opens one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Translator":
        """Open a model folder, a checkpoint or a run's folder, on the GPU if there is one."""
        with explaining_system_errors():
            return cls(load_engine(path))

    def translate(self, lines: Iterable[str], *, beam: int | None = None) -> list[str]:
        """One translation for each line, in order."""
        if isinstance(lines, str):
            raise UserError("translate takes a list of lines, not one string. Write translate([text]).")
        if not isinstance(lines, Iterable):
            raise UserError(f"translate takes a list of lines, not {lines!r:.80}.")
        if beam is not None and not 1 <= beam <= 64:
            raise UserError(f"beam={beam} is not allowed. It should be from 1 to 64.")
        lines = list(lines)
        for index, line in enumerate(lines):
            if not isinstance(line, str) or re.search("[\ud800-\udfff]", line):
                raise UserError(f'lines[{index}] is {line!r:.80}, which is not text. Give "" for a missing line.')
        with _ONE_AT_A_TIME, explaining_system_errors():
            return [translation.text for translation in self._engine.translate(lines, Options(beam))]
