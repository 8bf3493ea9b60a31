"""The public way to translate."""

import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import despite_pruning
from nmt.runs.weights import choose_model
from nmt.runtime.devices import best_device
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.process import without_cudnn_attention
from nmt.translation.engine import Engine, Options

# A translation changes torch's threads and attention kernels while it lasts. Two at once could not put them back.
_ONE_AT_A_TIME = threading.Lock()


def read_model(path: Path) -> SavedModel:
    """The model that a model folder, a checkpoint or a run's folder stands for, even while that run is training."""
    return despite_pruning(path, lambda: SavedModel.read(choose_model(path)))


def load_engine(*paths: str | os.PathLike[str]) -> Engine:
    """Open a model on the best device. Several make an ensemble, with the first one's decoding settings."""
    first, *others = (read_model(Path(path).expanduser()) for path in paths)
    for path, other in zip(paths[1:], others, strict=True):
        traits: dict[str, list[object]] = {
            "source vocabularies": [model.tokenizers.source.pieces() for model in (first, other)],
            "target vocabularies": [model.tokenizers.target.pieces() for model in (first, other)],
            "languages": [(model.info.source_lang, model.info.target_lang) for model in (first, other)],
            "tags": [model.info.tags for model in (first, other)],
            "values of tokenizer.source_bos": [model.info.source_bos for model in (first, other)],
        }
        if unlike := [name for name, (one, two) in traits.items() if one != two]:
            raise UserError(
                f"{paths[0]} and {path} have different {' and '.join(unlike)}, so they cannot be an ensemble. "
                "Train its members with the same data and tokenizer settings."
            )
    return Engine(first, best_device(), others)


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
        with _ONE_AT_A_TIME, explaining_system_errors(), without_cudnn_attention():
            return [translation.text for translation in self._engine.translate(lines, Options(beam))]
