"""The one way to a run's final settings and its tokenizers, for `train`, `prepare`, `pairs` and `estimate` alike.

A later source wins over an earlier one:

1. the schema's defaults;
2. what a parent suggests: its languages, its placeholders and its length penalty;
3. the recipe;
4. what a parent requires: its shape;
5. the overrides.

A run that has begun has its own copy of a shipped recipe, and stands in for its parent, which may be gone by then.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.config import Config, corpus_specs, flagged
from nmt.config.checks import check_together
from nmt.config.loading import parse_overrides, read_recipe, sweep_trial
from nmt.config.recipes import Recipe, shipped_recipes
from nmt.corpus.access import with_accessible_corpora, with_corpora_of
from nmt.corpus.in_memory import with_pairs_stored
from nmt.data.history import History, ParentData
from nmt.runs.folder import CONFIG_FILE, RunFolder
from nmt.runs.resume import changed_settings, find_stored_run, refused_changes
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.text.tokenizer import Tokenizers
from nmt.text.word_breaks import bleu_tokenizer_for

if TYPE_CHECKING:
    from nmt.checkpoints.folder import SavedModel

Settings = dict[str, Any]  # by their dotted names
_LANGUAGES = "data.source_lang", "data.target_lang"
_LIMITS = "train.max_updates", "train.max_epochs", "schedule.end", "schedule.budget"
_USUAL_PLACEHOLDERS = 0.2  # as the shipped recipes have it


@dataclass(frozen=True)
class LoadedConfig(Config):
    """Settings that know where they came from."""

    recipe: Recipe = field(default=Recipe("", {}), compare=False, repr=False)
    overrides: Settings = field(default_factory=dict, compare=False, repr=False)

    def specifies(self, key: str) -> bool:
        """Whether the recipe or an override gives this setting."""
        return key in self.overrides or key in self.recipe.settings


@dataclass(frozen=True)
class Resolved:
    """What a launch begins from."""

    config: LoadedConfig
    stored: RunFolder | None  # the run to continue
    parent: "SavedModel | None"  # the model that a new run starts from
    tokenizers: Tokenizers | None  # None if new ones are to be trained

    @property
    def history(self) -> History:
        """What preparing the data must know of the stored run, or of the parent."""
        if self.stored:
            return self.stored.data()
        return ParentData(self.parent.seen, tuple(self.parent.info.corpora)) if self.parent else None


def load_config(
    config: str | os.PathLike[str] = "demo", overrides: Iterable[str] | Mapping[str, Any] = ()
) -> LoadedConfig:
    """Read a YAML file or a shipped recipe, then apply overrides: `key=value` strings, or a mapping of dotted keys.

    A run's folder, or the config.yaml in it, gives that run, wherever it is now. A new run's parent is not opened
    until training starts, so what it gives is not yet in the result.

    In a mapping, a corpus may also be pairs, records, a DataFrame or a Dataset, which is then saved in the cache.
    """
    with explaining_system_errors():
        given = parse_overrides(with_pairs_stored(overrides) if isinstance(overrides, Mapping) else overrides)
        loaded = _combined(_recipe_named(os.fspath(config), given), given)
        if stored := find_stored_run(loaded):
            own = stored.record().own_recipe
            if loaded.recipe.is_shipped and own and own.name in (None, loaded.recipe.name):
                loaded = _combined(loaded.recipe.as_stored(own), given)
            return _settled(_with_stored_run(loaded, stored))
    return loaded if loaded.run.parent else _settled(loaded)


def resolve(
    config: LoadedConfig, read_parent: Callable[[LoadedConfig], "SavedModel"], only_looking: bool = False
) -> Resolved:
    """Apply the parent's and the stored run's settings. With `only_looking`, a run with other settings is ignored."""
    if stored := find_stored_run(config):
        continued, before = _settled(_with_stored_run(config, stored)), stored.record().config
        is_other_run = refused_changes(continued, before) or "data.train" in changed_settings(continued, before)
        if not (only_looking and is_other_run):
            return Resolved(continued, stored, None, stored.tokenizers(before.tokenizer.source_bos))
    config = replace(config, data=with_accessible_corpora(config.data))
    if not config.run.parent:
        return Resolved(_settled(config), None, None, None)
    parent = read_parent(config)
    config = _settled(_with_parent(config, parent))
    return Resolved(config, None, parent, parent.tokenizers if config.run.init_from else None)


def with_sampler(config: LoadedConfig, on_gpu: bool) -> LoadedConfig:
    """Choose the sampler, if the settings leave it open. A stored run has its first launch's choice by now."""
    if config.train.sampler != "auto":
        return config
    return config.updated({"train.sampler": "packed" if on_gpu and not config.train.update_sentences else "bucketed"})


def _recipe_named(name: str, given: Settings) -> Recipe:
    """With `run.dir` or `run.resume_from` given, a run's settings are only a recipe for a run elsewhere."""
    path = Path(name).expanduser()
    run = RunFolder(path.parent if path.name == CONFIG_FILE else path)
    if name in shipped_recipes() or not (run.exists and (run.path / CONFIG_FILE).is_file()):
        return read_recipe(name)
    settings = run.recipe_settings()
    if not given.get("run.resume_from"):
        settings["run.dir"] = str(run.path)
    return Recipe(run.path.name, settings)


def _combined(recipe: Recipe, given: Settings) -> LoadedConfig:
    values = dict(recipe.settings)
    corpus = values.get("data.train")
    before, after = _paths(corpus), _paths(given.get("data.train", corpus))
    if not before <= after:  # dev and test sets that are splits of the recipe's own corpus go with it
        values |= {key: None for key in ("data.dev", "data.test") if _paths(values.get(key)) == before}
    if recipe.is_shipped and before and not before & after:  # and so do the benchmarks that a shipped recipe names
        values |= {"data.dev": None, "data.test": None}
    values |= dict.fromkeys(_overruled_limits(recipe.settings, given))
    if given.get("schedule.end") and Config().updated(values | given).schedule.kind == "noam":
        values["train.max_updates"] = given["schedule.end"]  # Noam has no end of its own
    values |= given
    values.setdefault("run.dir", f"runs/{recipe.name}_reverse" if values.get("data.reverse") else f"runs/{recipe.name}")
    if trial := sweep_trial():
        values["run.dir"] = os.path.join(values["run.dir"], trial)
    return LoadedConfig(recipe=recipe, overrides=given).updated(values)


def _overruled_limits(recipe: Settings, given: Settings) -> list[str]:
    """A length that the user gives takes the place of the recipe's, which might otherwise cut it short."""
    lengths = {key for key in _LIMITS if given.get(key)}
    schedule = Config().updated(recipe | given).schedule
    if (given.get("train.max_updates") or 0) <= max(schedule.warmup, schedule.end or 0):
        lengths.discard("train.max_updates")  # it only stops the run on its way
    return [key for key in _LIMITS if recipe.get(key) and key not in given] if lengths else []


def _paths(corpora: Any) -> set[str]:
    return {spec.path for spec in corpus_specs(corpora)}


def _inheriting(config: LoadedConfig, suggested: Settings, required: Settings) -> LoadedConfig:
    taken = {key: value for key, value in suggested.items() if not config.specifies(key)}
    taken |= {key: value for key, value in required.items() if key not in config.overrides}
    return config.updated(taken)


def _required_keys(config: Config) -> tuple[str, ...]:
    """The settings that a run must share with its parent."""
    if not config.run.parent:
        return ()
    return flagged("from_parent") + (flagged("with_tokenizers") if config.run.init_from else ())


def _with_stored_run(config: LoadedConfig, stored: RunFolder) -> LoadedConfig:
    stored_config = stored.record().config
    before = stored_config.flat()
    config = replace(config, data=with_corpora_of(stored_config.data, config.data))
    of_parent = *_LANGUAGES, "augment.placeholders", "decode.length_penalty"
    suggested = ["data.cleaning", *(of_parent if config.run.init_from else ())]
    config = _inheriting(config, *({key: before[key] for key in keys} for keys in (suggested, _required_keys(config))))
    if all(before[key] == config.overrides.get(key, before[key]) for key in _LIMITS):  # no new length is asked for
        overruled = _overruled_limits(config.recipe.settings, config.overrides)
        config = config.updated({key: before[key] for key in overruled if before[key] == config.recipe.settings[key]})
    return config.updated({"train.sampler": before["train.sampler"]}) if config.train.sampler == "auto" else config


def _with_parent(config: LoadedConfig, parent: "SavedModel") -> LoadedConfig:
    info, suggested = parent.info, dict[str, Any]()
    theirs = Config(model=info.model).flat() | {"tokenizer.source_bos": info.source_bos}
    required = {key: theirs[key] for key in _required_keys(config)}
    if config.run.init_from:
        direction = info.source_lang, info.target_lang
        suggested |= zip(_LANGUAGES, direction[::-1] if config.data.reverse else direction, strict=True)
        suggested["decode.length_penalty"] = info.decode.length_penalty  # which may have been tuned on dev
        if parent.tokenizers.have_placeholders:  # without them in its training pairs, the model would unlearn them
            suggested["augment.placeholders"] = _USUAL_PLACEHOLDERS
    config = _inheriting(config, suggested, required)
    ours = config.flat()
    if unlike := [f"{key}={value}, not {ours[key]}" for key, value in required.items() if value != ours[key]]:
        setting = "run.init_from" if config.run.init_from else "run.transfer_from"
        raise UserError(
            f"{setting}={config.run.parent} has another shape: {'; '.join(unlike)}. Leave those settings out."
        )
    return config


def _settled(config: LoadedConfig) -> LoadedConfig:
    check_together(config)
    if config.decode.bleu_tokenize == "auto":
        return config.updated({"decode.bleu_tokenize": bleu_tokenizer_for(config.data.direction[1])})
    return config
