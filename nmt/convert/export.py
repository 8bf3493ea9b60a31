"""An export: the weights and tokenizers in another library's format, and a model card."""

import re
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.convert import to_ctranslate2, to_transformers
from nmt.convert.self_check import FP32_TOLERANCE, INT8_TOLERANCE, require_same_scores, unexportable
from nmt.runtime.errors import UserError
from nmt.text.languages import base_code, language_name
from nmt.text.tags import marker

_CARD = """\
---
language: [{codes}]
library_name: {library}
pipeline_tag: translation
---

# {source} to {targets}

A Transformer of width {model.width} with {model.encoder_layers}+{model.decoder_layers} layers and {parameters:,} \
parameters, trained with anuvad-nmt. The weights are in {precision}.

## Data

{data}

## Scores

{scores}

## Use

The model knows single sentences of up to {longest} pieces, normalized as below. Given a paragraph, it may drop
sentences. Nothing here protects numbers, addresses or markup, as `nmt translate` does.{tags}

```python
import unicodedata

{imports}

folder = "."  # where this file is
text = " ".join(unicodedata.normalize("NFC", input()).split())
{tagging}{example}
```
"""


def export(saved: SavedModel, folder: Path, library: str, int8: bool) -> None:
    """Fill a folder with the model in a library's format, and with its model card."""
    if int8 and library != "ctranslate2":
        raise UserError("the transformers format cannot express --int8. Leave it out, or use --format ctranslate2.")
    try:
        _write_and_check(saved, folder, library, int8)
    except (AttributeError, KeyError, ValueError) as error:  # a part that the format has no place for, or lacks
        raise unexportable(f"its layers do not fit the format ({error!r:.300})") from error
    if library == "ctranslate2":
        imports, example = to_ctranslate2.IMPORTS, to_ctranslate2.example(saved.info.decode)
    else:
        imports, example = to_transformers.IMPORTS, to_transformers.EXAMPLE
    info, tags = saved.info, [tag for tag in saved.info.tags if tag]
    targets = list(dict.fromkeys([*info.tags.values()] or [info.target_lang]))
    meanings = ", ".join(f"{_text(marker(tag))} ({_text(language_name(info.tags[tag]))})" for tag in tags)
    card = _CARD.format(
        codes=", ".join(f'"{re.sub("[^a-z]", "", base_code(code))}"' for code in (info.source_lang, *targets)),
        library=library,
        source=_text(language_name(info.source_lang)),
        targets=" and ".join(_text(language_name(code)) for code in targets),
        model=info.model,
        parameters=sum(weight.numel() for weight in saved.weights.values()),
        precision="int8" if int8 else "fp32",
        data=_data(saved),
        scores=_scores(saved),
        longest=info.max_source_length,
        tags=f" A sentence {'may' if '' in info.tags else 'must'} start with a tag: {meanings}." if tags else "",
        imports=imports,
        tagging=f"text = {marker(tags[0]) + ' '!r} + text\n" if tags and "" not in info.tags else "",
        example=example,
    )
    (folder / "README.md").write_text(card, encoding="utf-8")


def _write_and_check(saved: SavedModel, folder: Path, library: str, int8: bool) -> None:
    if library == "transformers":
        to_transformers.write(saved, folder)
        require_same_scores(saved, folder, to_transformers.log_probabilities, FP32_TOLERANCE)
        return
    to_ctranslate2.write(saved, folder, int8=False)
    require_same_scores(saved, folder, to_ctranslate2.log_probabilities, FP32_TOLERANCE)
    if int8:  # its rounding could hide a small fault, so the model has first passed in full precision
        to_ctranslate2.write(saved, folder, int8=True)
        require_same_scores(saved, folder, to_ctranslate2.log_probabilities, INT8_TOLERANCE)


def _data(saved: SavedModel) -> str:
    rows = [f"| {_text(name)} | {_text(terms or 'not known')} |" for name, terms in saved.info.corpora.items()]
    note = "A corpus's licence may limit what the model can be used for."
    return "\n".join(["| Corpus | Licence |", "|---|---|", *rows, "", note]) if rows else "Not recorded."


def _scores(saved: SavedModel) -> str:
    rows = [
        f"| {_text(split)} | {scores.sentences:,} | {name} | {value:.2f} | {_text(scores.signatures.get(key, ''))} |"
        for split, scores in saved.info.scores.items()
        for key, name, value in (("bleu", "BLEU", scores.bleu), ("chrf", "chrF++", scores.chrf))
    ]
    head = "| Set | Sentences | Metric | Score | sacreBLEU signature |", "|---|---|---|---|---|"
    decode = saved.info.decode
    note = f"Measured before export, with a beam of {decode.beam} and a length penalty of {decode.length_penalty}."
    return "\n".join([*head, *rows, "", note]) if rows else "None are recorded: only a run's final model holds them."


def _text(text: str) -> str:
    """A user's words, which must not become Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
