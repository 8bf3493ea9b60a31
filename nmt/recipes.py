"""Reading a recipe and `key=value` overrides into a checked Config."""

import difflib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from nmt.config import Config, corpus_names, parse_duration, parse_size
from nmt.errors import UserError
from nmt.text.lines import read_lines

_TYPES: dict[str, Any] = {
    f"{section.name}.{key.name}": key.type
    for section in fields(Config)
    for key in fields(getattr(Config(), section.name))
}
_PATHS = ("dir", "init_from", "resume_from", "train", "dev", "test", "cache_dir", "model", "target_model")
_CORPORA = ("data.train", "data.dev", "data.test")
_MAX_BYTES = 1_000_000
_NULLS = ("", "~", "null", "Null", "NULL", "None")


def shipped_recipes() -> dict[str, Path]:
    """They lie inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(config: str | os.PathLike[str] = "demo", overrides: Iterable[str] | Mapping[str, Any] = ()) -> Config:
    """Read a YAML file or a shipped recipe, then apply overrides: `key=value` strings, or a mapping of dotted keys."""
    path = _locate(os.fspath(config))
    values = {"run.dir": f"runs/{path.stem}", **read_settings(path)}
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={_as_typed(value)}" for key, value in overrides.items()]
    given = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not a setting. Write key=value, such as train.max_updates=1000.")
        given[key.strip()] = parse_setting(key.strip(), text.strip())
    own_corpus = values.get("data.train")
    if own_corpus not in corpus_names(given.get("data.train", own_corpus)):
        # Dev and test sets that are splits of the recipe's own corpus go with it.
        values |= {key: None for key in ("data.dev", "data.test") if values.get(key) == own_corpus}
    result = Config().updated(values | given)
    _check_together(result)
    return result


def _as_typed(value: Any) -> str:
    return json.dumps([*map(str, value)], ensure_ascii=False) if isinstance(value, list | tuple) else str(value)


def _locate(name: str) -> Path:
    recipes, path = shipped_recipes(), Path(name).expanduser()
    if path.is_file():
        return path
    if name in recipes:
        return recipes[name]
    raise UserError(
        f"'{name}' is neither a file nor a shipped recipe. Give a YAML file or one of: {', '.join(recipes)}."
    )


def read_settings(path: Path) -> dict[str, Any]:
    """The checked values in a YAML file, by dotted name."""
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is over {_MAX_BYTES:,} bytes: not a recipe. Give a corpus as data.train=FILE.")
    root = _compose("\n".join(read_lines(path)), str(path))
    if not isinstance(root, yaml.MappingNode):
        raise UserError(f"{path} holds no settings. Write sections such as 'data:' with 'key: value' lines under them.")
    values: dict[str, Any] = {}
    for key, node in _leaves(root):
        where = f"{path}, line {node.start_mark.line + 1}: "
        if key in values:
            raise UserError(f"{where}{key} is set twice. Remove one of the two.")
        if not isinstance(node, yaml.ScalarNode):
            values[key] = _corpus_list(key, node, where)
        elif node.value or not any(name.startswith(f"{key}.") for name in _TYPES):  # a section may be left empty
            values[key] = parse_setting(key, node.value, where)
    return values


def _compose(text: str, name: str) -> Any:
    """YAML's nodes, and no objects: nothing in a file can run code, and an alias is never expanded."""
    try:
        return yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        detail = str(error).replace('"<unicode string>"', name)
        raise UserError(f"{name} is not valid YAML. Correct it, and indent with spaces: {detail}") from error


def _corpus_list(key: str, node: yaml.Node, where: str) -> tuple[str, ...] | None:
    _require_known(key, where)
    if key not in _CORPORA:
        raise UserError(f"{where}{key} takes one value, not a list or a section.")
    if not all(isinstance(member, yaml.ScalarNode) for member in node.value):
        raise UserError(f"{where}{key} takes one name, or a list of names such as [first.csv,second.tmx].")
    return tuple(os.path.expanduser(member.value) for member in node.value) or None


def _leaves(mapping: yaml.MappingNode, prefix: str = "") -> Iterator[tuple[str, yaml.Node]]:
    for key, node in mapping.value:
        if isinstance(node, yaml.MappingNode) and not prefix:
            yield from _leaves(node, f"{key.value}.")
        else:
            yield f"{prefix}{key.value}", node


def _require_known(key: str, where: str) -> None:
    if key not in _TYPES:
        same_name = [name for name in _TYPES if name.split(".")[1] == key.rpartition(".")[2]]
        nearest = difflib.get_close_matches(key, same_name or _TYPES, n=1, cutoff=0)[0]
        raise UserError(f"{where}there is no setting {key}. Did you mean {nearest}?")


def parse_setting(key: str, text: str, where: str = "") -> Any:
    """Convert text by the setting's own type. YAML's guesses would make Norwegian, `no`, a boolean."""
    _require_known(key, where)
    if key in _CORPORA and text.startswith("[") and text.endswith("]"):
        return _corpus_list(key, _compose(text, key), where)
    try:
        value = TypeAdapter(_TYPES[key]).validate_python(None if text in _NULLS else text)
    except ValidationError as error:
        reasons = ", or ".join(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
        raise UserError(f"{where}{key}={text} is not allowed. It should be {reasons}.") from error
    return os.path.expanduser(value) if value and key.split(".")[1] in _PATHS else value


def _check_together(config: Config) -> None:
    """Rules that span several settings."""
    data, tokenizer, model, train = config.data, config.tokenizer, config.model, config.train
    parse_size(config.checkpoint.shard_size)
    for key in ("run.max_time", "checkpoint.every_time"):
        if (duration := config.flat()[key]) is not None:
            parse_duration(duration, key)
    try:
        "".encode(data.encoding)
    except (LookupError, ValueError) as error:
        raise UserError(f"data.encoding={data.encoding} is not an encoding. Try utf-8, utf-16 or cp1252.") from error
    faults = {
        "data.train is not set. Give a prefix such as corpus/train, a table, or hf:NAME.": data.train is None,
        f"data.source_lang and data.target_lang are both {data.source_lang}. Give each side its own code.": (
            data.source_lang == data.target_lang
        ),
        f"model.width={model.width} must be even and a multiple of model.heads={model.heads}. Change one of them.": (
            model.width % model.heads or model.width % 2
        ),
        "model.tie=all needs one vocabulary. Set tokenizer.shared=true, or model.tie=target.": (
            model.tie == "all" and not tokenizer.shared
        ),
        "tokenizer.target_model and tokenizer.target_vocab_size need tokenizer.shared=false. Set it, or clear them.": (
            tokenizer.shared and (tokenizer.target_model or tokenizer.target_vocab_size)
        ),
        "train.update_sentences caps bucketed batches only. Clear it, or set train.sampler=bucketed.": (
            train.sampler == "packed" and train.update_sentences
        ),
        "schedule.kind=linear needs to know when to end. Set schedule.end, train.max_epochs or train.max_updates.": (
            config.schedule.kind == "linear" and not (config.schedule.end or train.max_epochs or train.max_updates)
        ),
        f"schedule.end={config.schedule.end} must come after schedule.warmup={config.schedule.warmup}. Change one.": (
            config.schedule.kind == "linear" and config.schedule.end and config.schedule.end <= config.schedule.warmup
        ),
    }
    for message, broken in faults.items():
        if broken:
            raise UserError(message)
