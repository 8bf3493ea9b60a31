"""A model card: the Hub's metadata, and what a reader should know of the model's data, scores and use."""

import re
from pathlib import Path
from typing import Any

import yaml

from nmt.checkpoints.contents import CARD_FILE, sign_card
from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import ModelInfo
from nmt.evaluation.tables import METRIC_NAMES, as_markdown
from nmt.runtime.hub import HUB
from nmt.text.languages import base_code, language_name
from nmt.text.tags import marker

_CARD = """\
---
{metadata}---

# {title}

A Transformer of width {model.width} with {model.encoder_layers}+{model.decoder_layers} layers and {parameters:,} \
parameters, trained with anuvad-nmt. The weights are in {precision}.{tags}

## Data

{data}

## Scores

{scores}

## Use

{usage}
"""
_OWN_USAGE = """\
Install anuvad-nmt, and give this folder, or `hf:` and its name on the Hub, as the model:

```sh
nmt translate MODEL -i text.txt
```"""


def write_own_card(saved: SavedModel, folder: Path) -> None:
    """Write the card of a model folder in our own format. It is signed, so that a user's changes to it are noticed."""
    write_card(saved, folder, "anuvad-nmt", "fp32", _OWN_USAGE)
    sign_card(folder / CARD_FILE)


def write_card(saved: SavedModel, folder: Path, library: str, precision: str, usage: str) -> None:
    """Write the folder's README.md. `usage` is Markdown that shows how to translate with it."""
    info = saved.info
    title = f"{language_name(info.source_lang)} to {' and '.join(map(language_name, info.target_langs))}"
    card = _CARD.format(
        metadata=yaml.safe_dump(_metadata(info, title, library), sort_keys=False, allow_unicode=True, width=10**6),
        title=as_markdown(title),
        model=info.model,
        parameters=sum(weight.numel() for weight in saved.weights.values()),
        precision=precision,
        tags=_tags(info),
        data=_data(info),
        scores=_scores(info),
        usage=usage,
    )
    (folder / CARD_FILE).write_text(card, encoding="utf-8")


def _metadata(info: ModelInfo, title: str, library: str) -> dict[str, Any]:
    codes = [re.sub("[^a-z]", "", base_code(code)) for code in (info.source_lang, *info.target_langs)]
    on_hub = (re.match(rf"{HUB}([\w.-]+/[\w.-]+)(?:$|[:/])", name) for name in info.corpora)
    results = [
        {
            "task": {"type": "translation"},
            "dataset": {"type": split, "name": f"the run's {split} set"},
            "metrics": [
                {"type": key, "name": name, "value": round(getattr(scores, key), 2)}
                for key, name in METRIC_NAMES.items()
            ],
        }
        for split, scores in info.scores.items()
    ]
    metadata = {
        "language": list(dict.fromkeys(codes)),
        "library_name": library,
        "pipeline_tag": "translation",
        "license": _license(info),
        "datasets": list(dict.fromkeys(match[1] for match in on_hub if match)),
        "base_model": [name for name in info.parents if re.fullmatch(r"[\w.-]+/[\w.-]+", name)],
        "model-index": [{"name": " ".join(title.split()), "results": results}] if results else None,
    }
    return {key: value for key, value in metadata.items() if value}


def _license(info: ModelInfo) -> str:
    """The Hub's name for the one licence that all its sources have. Between several, only the publisher can choose."""
    terms = {
        "-".join((terms or "").lower().split()) for terms in (info.corpora | info.teachers | info.parents).values()
    }
    is_on_hub = r"mit|apache-2\.0|cc0-1\.0|cc-by(-nc)?(-sa)?-[34]\.0"
    if terms <= {""}:
        return "unknown"
    return terms.pop() if len(terms) == 1 and re.fullmatch(is_on_hub, min(terms)) else "other"


def _tags(info: ModelInfo) -> str:
    meanings = [
        f"{as_markdown(marker(tag))} ({as_markdown(language_name(code))})" for tag, code in info.tags.items() if tag
    ]
    if not meanings:
        return ""
    return f"\nA sentence {'may' if '' in info.tags else 'must'} start with a tag: {', '.join(meanings)}."


def _data(info: ModelInfo) -> str:
    sources = {
        "Corpus": info.corpora,
        "Teacher model, which translated some of the training pairs": info.teachers,
        "Parent": info.parents,
    }
    lines = []
    for heading, licenses in sources.items():
        if rows := [
            f"| {as_markdown(name)} | {as_markdown(terms or 'not known')} |" for name, terms in licenses.items()
        ]:
            lines += [f"| {heading} | Licence |", "|---|---|", *rows, ""]
    return "\n".join([*lines, "These licences may limit what the model can be used for."]) if lines else "Not recorded."


def _scores(info: ModelInfo) -> str:
    rows = [
        f"| {as_markdown(split)} | {scores.sentences:,} | {name} | {getattr(scores, key):.2f} "
        f"| {as_markdown(scores.signatures.get(key, ''))} |"
        for split, scores in info.scores.items()
        for key, name in METRIC_NAMES.items()
    ]
    head = "| Set | Sentences | Metric | Score | sacreBLEU signature |", "|---|---|---|---|---|"
    decode = info.decode
    note = f"Measured by anuvad-nmt, with a beam of {decode.beam} and a length penalty of {decode.length_penalty}."
    return (
        "\n".join([*head, *rows, "", note])
        if rows
        else "None are recorded. Scores are recorded for a run's final model, and by `nmt average --score`."
    )
