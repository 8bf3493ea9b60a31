"""An export: the weights and tokenizers in another library's format, our description of them, and a model card."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.foreign import EXPORT_INFO_FILE
from nmt.convert import to_ctranslate2, to_transformers
from nmt.convert.card import write_card
from nmt.convert.self_check import FP32_TOLERANCE, INT8_TOLERANCE, Scorer, score_difference, unexportable
from nmt.runtime.errors import UserError
from nmt.runtime.storage import write_json
from nmt.text.tags import marker

_USAGE = """\
The model knows single sentences of up to {longest} pieces, normalized as below. Given a paragraph, it may drop
sentences. Nothing here protects numbers, addresses or markup, as `nmt translate` does.

```python
import unicodedata

{imports}

folder = "."  # where this file is
text = " ".join(unicodedata.normalize("NFC", input()).split())
{tagging}{example}
```"""


def write_export(saved: SavedModel, folder: Path, library: str, int8: bool) -> None:
    """Fill a folder with the model in a library's format, and with its model card."""
    if int8 and library != "ctranslate2":
        raise UserError("the transformers format cannot express --int8. Leave it out, or use --format ctranslate2.")
    try:
        _write_and_check(saved, folder, library, int8)
    except (AttributeError, KeyError, ValueError) as error:  # a part that the format has no place for, or lacks
        raise unexportable(f"its layers do not fit the format ({error!r:.300})") from error
    write_json(folder / EXPORT_INFO_FILE, asdict(saved.info), saved.format_version)
    saved.tokenizers.save(folder)

    info, tags = saved.info, [tag for tag in saved.info.tags if tag]
    writer = to_ctranslate2 if library == "ctranslate2" else to_transformers
    usage = _USAGE.format(
        longest=info.max_source_length,
        imports=writer.IMPORTS,
        tagging=f"text = {marker(tags[0]) + ' '!r} + text\n" if tags and "" not in info.tags else "",
        example=writer.example(saved),
    )
    write_card(saved, folder, library, "int8" if int8 else "fp32", usage)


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
    if int8:  # its rounding could hide a small fault, so the model has first passed in full precision
        to_ctranslate2.write(saved, folder, int8=True)
        check(partial(to_ctranslate2.log_probabilities, saved, folder), INT8_TOLERANCE)
