"""An export: the weights and tokenizers in another library's format, our description of them, and a model card."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.foreign import EXPORT_INFO_FILE
from nmt.convert import to_ctranslate2, to_transformers
from nmt.convert.card import write_card
from nmt.convert.self_check import FP32_TOLERANCE, INT8_TOLERANCE, Scorer, score_difference, unexportable
from nmt.convert.usage import usage
from nmt.decoding.check import require_cache_agrees
from nmt.model.transformer import VOCABULARY_WEIGHTS
from nmt.runtime.errors import UserError
from nmt.runtime.storage import write_json

_LAYER_PARTS = "|".join(to_transformers.LAYER_NAMES)
_EXPORTED = re.compile(rf"(en|de)coder(_norm|\.\d+\.({_LAYER_PARTS}))\.(weight|bias)|{'|'.join(VOCABULARY_WEIGHTS)}")


def write_export(saved: SavedModel, folder: Path, library: str, int8: bool) -> None:
    """Fill a folder with the model in a library's format, and with its model card."""
    if int8 and library != "ctranslate2":
        raise UserError("the transformers format cannot express --int8. Leave it out, or use --format ctranslate2.")
    require_cache_agrees(saved.build())
    if unknown := [name for name in saved.weights if not _EXPORTED.fullmatch(name)]:
        raise unexportable(f"the format does not support {unknown[0]}")
    try:
        _write_and_check(saved, folder, library, int8)
    except (AttributeError, KeyError, ValueError) as error:  # a part that the format does not support, or lacks
        raise unexportable(f"its layers do not fit the format ({error!r:.300})") from error
    write_json(folder / EXPORT_INFO_FILE, asdict(saved.info))
    saved.tokenizers.save(folder)

    writer = to_ctranslate2 if library == "ctranslate2" else to_transformers
    write_card(saved, folder, library, "int8" if int8 else "fp32", usage(saved, writer))


def _write_and_check(saved: SavedModel, folder: Path, library: str, int8: bool) -> None:
    def check(scorer: Scorer, tolerance: float) -> None:
        if difference := score_difference(saved, scorer, tolerance):
            raise unexportable(difference)

    if library == "transformers":
        to_transformers.write(saved, folder)
        check(partial(to_transformers.log_probabilities, saved, folder), FP32_TOLERANCE)
        return
    to_ctranslate2.write(saved, folder, int8=False)
    check(partial(to_ctranslate2.log_probabilities, saved, folder), FP32_TOLERANCE)
    if int8:  # its rounding could hide a small error, so the model has first passed in full precision
        to_ctranslate2.write(saved, folder, int8=True)
        check(partial(to_ctranslate2.log_probabilities, saved, folder), INT8_TOLERANCE)
