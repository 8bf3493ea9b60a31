"""Reading a recipe and `key=value` overrides into a Config, and checking each value."""

import difflib
import filecmp
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from nmt.config import Config, CorpusSpec, flagged
from nmt.config.recipes import Recipe, shipped_recipes
from nmt.runtime.errors import UserError, unwritable_name
from nmt.runtime.lines import read_lines
from nmt.runtime.pipes import is_file_or_pipe

_TYPES: dict[str, Any] = {
    f"{section.name}.{key.name}": key.type
    for section in fields(Config)
    for key in fields(getattr(Config(), section.name))
}
_CORPORA = ("data.train", "data.dev", "data.test")
_MAX_BYTES = 1_000_000
_NULLS = ("", "~", "null", "Null", "NULL", "None")


def read_recipe(name: str) -> Recipe:
    """A YAML file, or a shipped recipe."""
    recipes, path = shipped_recipes(), Path(name).expanduser()
    if not is_file_or_pipe(path):
        if name not in recipes:
            known = ", ".join(recipes)
            raise UserError(
                f"'{name}' is not a file, a run or a built-in recipe. Give a YAML file, a run or one of: {known}."
            )
        path = recipes[name]
    settings = read_settings(path)
    is_shipped = path.stem in recipes and path.is_file() and filecmp.cmp(path, recipes[path.stem], shallow=False)
    return Recipe(path.stem, settings, is_shipped)


def typed_settings(stored: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Settings as JSON holds them, in their own types. One that this code does not know is refused."""
    typed = {}
    for key, value in stored.items():
        _require_known(key, where)
        try:
            typed[key] = _adapter(key).validate_python(value)
        except ValidationError as error:
            raise UserError(f"{where}{key}={value} is not allowed. Use the code that wrote it.") from error
    return typed


def parse_overrides(overrides: Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    """The checked values of `key=value` strings or of a mapping, by dotted name."""
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={_as_typed(value)}" for key, value in overrides.items()]
    given = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise UserError(f"'{override}' is not a setting. Write key=value, such as train.max_updates=1000.")
        given[key.strip()] = parse_setting(key.strip(), text.strip())
    return given


def sweep_trial() -> str | None:
    """Under `wandb agent`, the id of this trial, which needs a folder of its own."""
    return os.environ.get("WANDB_RUN_ID") if os.environ.get("WANDB_SWEEP_ID") else None


def _as_typed(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | tuple | dict) else str(value)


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
        if key == "train.freeze" and isinstance(node, yaml.SequenceNode):
            values[key] = parse_setting(key, ",".join(str(part.value) for part in node.value), where)
        elif not isinstance(node, yaml.ScalarNode):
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


def _corpus_list(key: str, node: yaml.Node, where: str) -> tuple[str | CorpusSpec, ...] | None:
    _require_known(key, where)
    if key not in _CORPORA:
        raise UserError(f"{where}{key} takes one value, not a list or a section.")
    members = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return tuple(_corpus(member, f"{where}{key}") for member in members) or None


def _corpus(node: yaml.Node, where: str) -> str | CorpusSpec:
    if isinstance(node, yaml.ScalarNode):
        return os.path.expanduser(node.value)
    known = [*(option.name for option in fields(CorpusSpec)), "source"]
    if not isinstance(node, yaml.MappingNode) or not all(
        name.value in known and _is_option(name.value, value) for name, value in node.value
    ):
        raise UserError(
            f"{where} takes one name, or a list of names such as [first.csv, {{path: second.tmx, weight: 2}}], "
            f"with a space after each colon. The options are {', '.join(known)}. Write at_least: {{COLUMN: VALUE}}."
        )
    options = {name.value: value.value for name, value in node.value if value.value not in _NULLS}
    if "at_least" in options:
        options["at_least"] = {column.value: least.value for column, least in options["at_least"]}
    if "source" in options:
        if "path" in options or not options.get("target"):
            raise UserError(f"{where}: two aligned files are written as {{source: FILE, target: FILE}}, with no path.")
        options["path"] = options.pop("source")
    if target := options.pop("target", None):
        names = [target] if isinstance(target, str) else [member.value for member in target]
        options["target"] = [*map(os.path.expanduser, names)]
    if not re.fullmatch(r"[\w-]{1,32}", options.get("tag", "none")):
        raise UserError(
            f"{where}: the tag '{options['tag']}' is not allowed. Use up to 32 letters or digits, as in bt."
        )
    try:
        corpus = TypeAdapter(CorpusSpec).validate_python(options)
    except ValidationError as error:
        name, reason = error.errors()[0]["loc"][0], error.errors()[0]["msg"].replace("Input", "It")
        raise UserError(f"{where}: a corpus has {name}: {options.get(name, 'null')}. {reason}.") from error
    return replace(corpus, path=os.path.expanduser(corpus.path))


def _is_option(name: str, value: yaml.Node) -> bool:
    """Each option has one value, but a corpus may have a list of targets, and `at_least` has one for each column."""
    if name == "at_least" and value.value not in _NULLS:
        is_mapping = isinstance(value, yaml.MappingNode)
        return is_mapping and all(isinstance(part, yaml.ScalarNode) for entry in value.value for part in entry)
    members = value.value if name == "target" and isinstance(value, yaml.SequenceNode) else [value]
    return all(isinstance(member, yaml.ScalarNode) for member in members)


def _leaves(mapping: yaml.MappingNode, prefix: str = "") -> Iterator[tuple[str, yaml.Node]]:
    for key, node in mapping.value:
        if isinstance(node, yaml.MappingNode) and not prefix:
            yield from _leaves(node, f"{key.value}.")
        else:
            yield f"{prefix}{key.value}", node


@cache
def _adapter(key: str) -> TypeAdapter:
    return TypeAdapter(_TYPES[key])


def _require_known(key: str, where: str) -> None:
    if key not in _TYPES:
        same_name = [name for name in _TYPES if name.split(".")[1] == key.rpartition(".")[2]]
        nearest = difflib.get_close_matches(key, same_name or _TYPES, n=1, cutoff=0)[0]
        raise UserError(f"{where}there is no setting {key}. Did you mean {nearest}?")


def parse_setting(key: str, text: str, where: str = "") -> Any:
    """Convert text by the setting's own type. YAML's guesses would make Norwegian, `no`, a boolean."""
    _require_known(key, where)
    if re.search("[\ud800-\udfff]", text):  # how Python holds bytes that are not text, which no JSON file can store
        raise unwritable_name(text)
    if key in _CORPORA and text[:1] + text[-1:] in ("[]", "{}"):
        return _corpus_list(key, _compose(text, key), where)
    if key == "train.freeze":  # it may be written as a list
        text = ",".join(re.findall(r"[^\s,'\"\[\]]+", text))
    try:
        value = _adapter(key).validate_python(None if text in _NULLS else text)
    except ValidationError as error:
        reasons = ", or ".join(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
        raise UserError(f"{where}{key}={text} is not allowed. It should be {reasons}.") from error
    return os.path.expanduser(value) if value and key in flagged("path") else value
