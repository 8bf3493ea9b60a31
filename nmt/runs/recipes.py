"""From CONFIG to settings. It may name a run, and a run goes on with the edition of a recipe that it began with."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nmt.checkpoints.foreign import layers_of, library_of
from nmt.checkpoints.info import ModelInfo, read_info
from nmt.checkpoints.retention import find_model
from nmt.config import LAYER_SETTINGS, Config, CorpusSpec
from nmt.config.checks import check_together
from nmt.config.loading import load_editions, parse_overrides
from nmt.config.recipes import shipped_recipes
from nmt.corpus.in_memory import with_pairs_stored
from nmt.runs.folder import CONFIG_FILE, PATHS_COMMENT, RUN_FILE, has_weights, stored_record
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.hub import model_folder
from nmt.runtime.lines import read_lines
from nmt.text.word_breaks import bleu_tokenizer_for


def load_config(config: str | os.PathLike[str] = "demo", overrides: Iterable[str] | Mapping[str, Any] = ()) -> Config:
    """Read a YAML file or a shipped recipe, then apply overrides: `key=value` strings, or a mapping of dotted keys.

    A run's folder, or the config.yaml in it, gives that run, wherever it now lies. If the settings name a run or a
    parent model from an earlier edition of a shipped recipe, that edition is read. A parent gives the model's shape.

    In a mapping, a corpus may also be pairs, records, a DataFrame or a Dataset, which is then saved in the cache.
    """
    with explaining_system_errors():
        if isinstance(overrides, Mapping):
            overrides = with_pairs_stored(overrides)
        name, given = os.fspath(config), parse_overrides(overrides)
        run = _run_named(name)
        chosen = _settings_of_run(run, given) if run else _edition_for(load_editions(name, given))
        if stored := _stored_settings(chosen):  # so that `nmt prepare` makes the data that the run will ask for
            chosen = chosen.updated({"data.cleaning": stored["data.cleaning"]})
        chosen = chosen.updated({key: value for key, value in _from_parent(chosen).items() if key not in given})
    if chosen.decode.bleu_tokenize == "auto":
        chosen = chosen.updated({"decode.bleu_tokenize": bleu_tokenizer_for(chosen.data.direction[1])})
    check_together(chosen)
    return chosen


def _run_named(name: str) -> Path | None:
    path = Path(name).expanduser()
    if path.name == CONFIG_FILE:
        path = path.parent
    elif name in shipped_recipes():
        return None
    return path if (path / RUN_FILE).is_file() and (path / CONFIG_FILE).is_file() else None


def _settings_of_run(run: Path, given: dict[str, Any]) -> Config:
    """With `run.dir` or `run.resume_from` given, they are only a recipe for a run elsewhere."""
    (config,) = load_editions(str(run / CONFIG_FILE), given)
    if "run.dir" not in given and not given.get("run.resume_from"):
        config = config.updated({"run.dir": str(run)})
    first_line = next(read_lines(run / CONFIG_FILE))
    if not first_line.startswith(PATHS_COMMENT):
        return config
    base = Path(unquote(first_line.removeprefix(PATHS_COMMENT), errors="surrogateescape"))
    for role in ("train", "dev", "test"):
        if f"data.{role}" not in given:
            config = config.updated({f"data.{role}": _found_from(base, getattr(config.data, role))})
    return config


def _found_from(base: Path, corpora: Any) -> Any:
    """A run may be continued from another folder than it began in. Its corpora are then where they were."""
    if isinstance(corpora, tuple):
        return tuple(_found_from(base, corpus) for corpus in corpora)
    if isinstance(corpora, CorpusSpec):
        return replace(corpora, path=_found_from(base, corpora.path), target=_found_from(base, corpora.target))
    if corpora and not _names_a_file(Path(corpora)) and _names_a_file(base / corpora):
        return str(base / corpora)
    return corpora


def _names_a_file(corpus: Path) -> bool:
    """As a file, a folder, the prefix of aligned files, or a member of a zip or a workbook."""
    is_prefix = any(corpus.parent.glob(f"{glob.escape(corpus.name)}.*"))
    return corpus.exists() or is_prefix or any(parent.is_file() for parent in corpus.parents)


def _edition_for(editions: list[Config]) -> Config:
    """Of one command's settings under each edition, newest first, the closest to its run or else its parent."""
    if len(editions) == 1:
        return editions[0]
    wanted = _stored_settings(editions[0]) or _parents_layers(editions[0])

    def differences(edition: Config) -> int:
        return sum(value != wanted[key] for key, value in edition.flat().items() if key in wanted)

    return min(editions, key=differences)


def _stored_settings(config: Config) -> dict[str, Any]:
    """A run without weights starts afresh, and so has no settings to keep."""
    for name in filter(None, (config.run.dir, config.run.resume_from)):
        run = Path(name)
        if (run / RUN_FILE).is_file() and has_weights(run):
            return stored_record(run).all_settings
    return {}


def _from_parent(config: Config) -> dict[str, Any]:
    """The settings that a run takes from its parent. One that has begun has stored them, and needs it no longer."""
    if not (config.run.init_from or config.run.transfer_from):
        return {}
    if stored := _stored_settings(config):
        keys = [f"model.{key}" for key in LAYER_SETTINGS]
        if config.run.init_from:
            keys += ["model.tie", "model.output_bias", "tokenizer.source_bos"]
        return {key: stored[key] for key in keys}
    taken = _parents_layers(config)
    if config.run.init_from and (info := _parents_info(config)):
        taken |= info.fine_tuning_settings()
    return taken


def _parents_layers(config: Config) -> dict[str, Any]:
    if not (parent := config.run.init_from or config.run.transfer_from):
        return {}
    folder = model_folder(parent, weights=False)
    if library_of(folder) == "transformers":
        layers = layers_of(folder, parent)
    elif info := _parents_info(config):
        layers = info.model
    else:
        return {}
    return {f"model.{key}": getattr(layers, key) for key in LAYER_SETTINGS}


def _parents_info(config: Config) -> ModelInfo | None:
    """None unless the parent is a model of ours. Training says what is wrong with it, if anything."""
    folder = model_folder(config.run.init_from or config.run.transfer_from or "", weights=False)
    try:
        return read_info(find_model(folder))
    except UserError:
        return None
