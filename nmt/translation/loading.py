"""From a MODEL argument to an Engine. A library is imported only if the model needs it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.checkpoints.foreign import library_of
from nmt.checkpoints.retention import despite_pruning
from nmt.runs.folder import choose_model
from nmt.runtime.errors import UserError
from nmt.runtime.files import FileName
from nmt.runtime.hub import model_folder
from nmt.text.languages import base_code
from nmt.translation.backends.prompts import Languages
from nmt.translation.engine import Engine

if TYPE_CHECKING:
    from nmt.checkpoints.folder import SavedModel


def read_model(name: FileName) -> "SavedModel":
    """The model that a model folder, a checkpoint or a run's folder stands for, even while that run is training."""
    from nmt.checkpoints.folder import SavedModel

    folder = model_folder(name)
    if (library := library_of(folder)) != "nmt":
        remedy = "Convert it first with nmt import" if library == "transformers" else "Give the model it was made from"
        raise UserError(f"this needs a model in anuvad-nmt's own format, and {name} is in {library}'s. {remedy}.")
    return despite_pruning(folder, lambda: SavedModel.read(choose_model(folder)))


def load_engine(
    *names: FileName, languages: Languages = (None, None), device: str | None = None, own_process: bool = False
) -> Engine:
    """Open a model, by default on the best device. Several of ours make an ensemble, with the first one's settings.

    A command may say that this is its `own_process`, which is then tuned for translating.
    """
    folders = [model_folder(name) for name in names]
    engine: Engine
    if len(folders) == 1 and library_of(folders[0]) == "ctranslate2":
        from nmt.translation.backends.ctranslate import CTranslate2Engine

        engine = CTranslate2Engine(os.fspath(names[0]), folders[0], device)
    else:
        engine = _open_with_torch(names, folders, languages, device, own_process)
    source, target = languages
    knows_source = not source or base_code(source) == base_code(engine.info.source_lang)
    if not knows_source or (target and engine.tag_for(target) is None):
        raise UserError(
            f"{names[0]} translates {engine.info.source_lang} to {' and '.join(engine.info.target_langs)} only. "
            "Check the model and the languages."
        )
    return engine


def _open_with_torch(
    names: Sequence[FileName], folders: list[Path], languages: Languages, device: str | None, own_process: bool
) -> Engine:
    from nmt.runtime.devices import choose_device
    from nmt.runtime.process import tune_process, use_threads

    if own_process:
        tune_process()
        use_threads(None)
    if len(folders) == 1 and library_of(folders[0]) == "transformers":
        from nmt.translation.backends.hugging_face import HuggingFaceEngine
        from nmt.translation.backends.pretrained import load_pretrained

        return HuggingFaceEngine(load_pretrained(os.fspath(names[0]), folders[0], languages), choose_device(device))

    from nmt.translation.backends.transformer import TransformerEngine

    first, *others = map(read_model, folders)
    for name, other in zip(names[1:], others, strict=True):
        if unlike := _differences(first, other):
            raise UserError(
                f"{names[0]} and {name} have different {' and '.join(unlike)}, so they cannot be an ensemble. "
                "Train its members with the same data and tokenizer settings."
            )
    return TransformerEngine(first, choose_device(device), others)


def _differences(*models: "SavedModel") -> list[str]:
    traits: dict[str, list[object]] = {
        "source vocabularies": [model.tokenizers.source.subwords() for model in models],
        "target vocabularies": [model.tokenizers.target.subwords() for model in models],
        "languages": [(model.info.source_lang, model.info.target_lang) for model in models],
        "tags": [model.info.tags for model in models],
        "values of tokenizer.source_bos": [model.info.source_bos for model in models],
    }
    return [name for name, (one, two) in traits.items() if one != two]
