"""Recognizing and describing model folders in other libraries' formats. No weights are read."""

import json
import re
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import TypeAdapter, ValidationError

from nmt import migrations
from nmt.checkpoints.contents import CARD_FILE
from nmt.checkpoints.info import INFO_FILE, INFO_READER, ModelInfo, read_info
from nmt.config import ModelSettings
from nmt.runtime.errors import UserError

EXPORT_INFO_FILE = "nmt.json"  # in an export of ours, what config.json is in a model folder
Library = Literal["nmt", "transformers", "ctranslate2"]

# Pegasus is what a pre-norm model of ours is exported as.
_IMPORTABLE = {"marian": ("post", "paper"), "pegasus": ("pre", "paper"), "m2m_100": ("pre", "fairseq")}


def library_of(folder: Path) -> Library:
    """The library whose format a folder is in. An unclear folder counts as ours, so our reader reports the error."""
    config = read_config(folder)
    if "format_version" in config:
        return "nmt"
    if (folder / "model.bin").is_file():
        return "ctranslate2"
    return "transformers" if "model_type" in config else "nmt"


def read_config(folder: Path) -> dict[str, Any]:
    """Any library's config.json, or nothing if there is none that can be read."""
    try:
        config = json.loads((folder / INFO_FILE).read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return config if isinstance(config, dict) else {}


def layers_of(folder: Path, name: str) -> ModelSettings:
    """The settings with which our Transformer has the layers of a transformers model, or an error if none do."""
    config = read_config(folder)
    kind = str(config.get("model_type"))

    def refusal(problem: str) -> UserError:
        return UserError(
            f"{name} cannot be imported: {problem}. Marian (OPUS-MT) and M2M100 (NLLB) can. To learn from this model, "
            "distill it: run nmt translate --pairs with it, and train the student recipe on the result."
        )

    if kind not in _IMPORTABLE:
        raise refusal(f"its architecture is {kind}")
    if any(config.get(f"encoder_{size}") != config.get(f"decoder_{size}") for size in ("attention_heads", "ffn_dim")):
        raise refusal("its encoder's layers differ in shape from its decoder's")
    shape = {
        "width": config.get("d_model"),
        "heads": config.get("encoder_attention_heads"),
        "feed_forward": config.get("encoder_ffn_dim"),
        "encoder_layers": config.get("encoder_layers"),
        "decoder_layers": config.get("decoder_layers"),
        "activation": str(config.get("activation_function")).replace("silu", "swish"),
        "norm": _IMPORTABLE[kind][0],
        "positions": _IMPORTABLE[kind][1],
    }
    try:
        return TypeAdapter(ModelSettings).validate_python(shape)
    except ValidationError as error:
        setting = str(error.errors()[0]["loc"][0])
        raise refusal(f"it would need model.{setting}={shape[setting]}") from error


def license_of(folder: Path) -> str | None:
    """The licence that a model's card names."""
    metadata = _card_metadata(_card(folder))
    found = metadata.get("license_name") or metadata.get("license")
    return ", ".join(map(str, found)) if isinstance(found, list) else found and str(found)


def exported_info(folder: Path) -> ModelInfo | None:
    """The description of the model that an export of ours was made from; None for anyone else's folder."""
    if (folder / EXPORT_INFO_FILE).exists():
        return read_info(folder, EXPORT_INFO_FILE)
    card = _card(folder)
    source_bos = bool(read_config(folder).get("add_source_bos"))
    described = migrations.export_info(card, _card_metadata(card).get("language"), source_bos)
    return INFO_READER.validate_python(described) if described else None


def _card(folder: Path) -> str:
    path = folder / CARD_FILE
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _card_metadata(card: str) -> dict[str, Any]:
    head = re.match(r"\s*---\s*\n(.*?)\n---", card, re.DOTALL)
    try:
        metadata = yaml.load(head[1], yaml.BaseLoader) if head else None
    except (yaml.YAMLError, RecursionError):
        return {}
    return metadata if isinstance(metadata, dict) else {}
