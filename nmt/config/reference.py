"""The list of settings, as a page of the manual and as help text. Both are made from the schema."""

import textwrap
from dataclasses import dataclass, fields

from nmt.config.recipes import shipped_recipes, summary_of
from nmt.config.schema import Config

_INTRODUCTION = """\
# Settings

<!-- Made from nmt/config by tools/write_settings_page.py. -->

A recipe is a YAML file with these sections. On the command line, `section.key=value` overrides it, and `null` clears a
value. The defaults below apply unless a recipe changes them; an empty one means unset. An unknown or out-of-range
setting is refused. `nmt train --help` prints the same list. [Data](data.md) explains how a corpus is named.
"""
_HELP_WIDTH = 100


@dataclass(frozen=True)
class _Setting:
    name: str
    default: str  # as it would be typed; empty if unset
    description: str


def settings_page() -> str:
    """The text of docs/settings.md."""
    lines = [_INTRODUCTION]
    for name, section in vars(Config()).items():
        lines += [f"## {name}", "", section.__doc__, "", "| Setting | Default | Meaning |", "|---|---|---|"]
        for setting in _settings(name):
            default = f"`{setting.default}`" if setting.default else ""
            lines.append(f"| `{setting.name}` | {default} | {setting.description} |")
        lines.append("")
    return "\n".join(lines)


def settings_help() -> str:
    """The shipped recipes and every setting, for a terminal."""
    lines = ["recipes:"]
    lines += [_entry(name, summary_of(path)) for name, path in shipped_recipes().items()]
    for name in vars(Config()):
        lines += ["", f"{name} settings, with their defaults:"]
        for setting in _settings(name):
            lines.append(_entry(f"{setting.name}={setting.default}", setting.description.replace("`", "")))
    return "\n".join(lines)


def _settings(section: str) -> list[_Setting]:
    settings = []
    for field in fields(getattr(Config(), section)):
        name = f"{section}.{field.name}"
        unset = field.default is None or name == "run.dir"  # loading names that folder after the recipe
        default = str(field.default).lower() if isinstance(field.default, bool) else str(field.default)
        settings.append(_Setting(name, "" if unset else default, field.metadata["description"]))
    return settings


def _entry(term: str, text: str) -> str:
    first = f"  {term:35} "
    return textwrap.fill(text, _HELP_WIDTH, initial_indent=first, subsequent_indent=" " * len(first))
