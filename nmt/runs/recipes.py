"""Choosing a recipe's edition: a run goes on with the one that it began with."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import find_model
from nmt.config import LAYER_SETTINGS, Config
from nmt.config.checks import check_together
from nmt.config.loading import load_editions
from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json


def load_config(config: str | os.PathLike[str] = "demo", overrides: Iterable[str] | Mapping[str, Any] = ()) -> Config:
    """Read a YAML file or a shipped recipe, then apply overrides: `key=value` strings, or a mapping of dotted keys.

    If the settings name a run or a parent model from an earlier edition of a shipped recipe, that edition is read.
    """
    chosen = _edition_for(load_editions(os.fspath(config), overrides))
    check_together(chosen)
    return chosen


def _edition_for(editions: list[Config]) -> Config:
    """Of one command's settings under each edition, newest first, the closest to its run or else its parent."""
    if len(editions) == 1:
        return editions[0]
    wanted = _stored_settings(editions[0]) or _parents_layers(editions[0])

    def differences(edition: Config) -> int:
        return sum(value != wanted[key] for key, value in edition.flat().items() if key in wanted)

    return min(editions, key=differences)


def _stored_settings(config: Config) -> dict[str, Any]:
    """A run without a checkpoint starts afresh, and so has no settings to keep."""
    for name in filter(None, (config.run.dir, config.run.resume_from)):
        run = Path(name)
        if (run / "run.json").is_file() and any(run.glob("checkpoints/step-*")):
            return Config().flat() | read_json(run / "run.json").get("settings", {})
    return {}


def _parents_layers(config: Config) -> dict[str, Any]:
    if not (parent := config.run.init_from or config.run.transfer_from):
        return {}
    try:
        layers = read_info(find_model(Path(parent))).model
    except UserError:  # training will say what is wrong with it; preparing the data does not need it
        return {}
    return {f"model.{key}": getattr(layers, key) for key in LAYER_SETTINGS}
