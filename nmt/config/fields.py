"""What the sections of settings are made of: the ranges of values, and a field that describes itself."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Literal, TypedDict, TypeVar, Unpack

from annotated_types import Ge, Gt, Le, Lt

from nmt.runtime.errors import UserError

T = TypeVar("T")
Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Length = Annotated[int, Ge(1), Le(1000)]
Share = Annotated[float, Ge(0), Lt(1)]
Positive = Annotated[float, Gt(0), Le(1e6)]
NonNegative = Annotated[float, Ge(0), Le(1e6)]
VocabSize = Annotated[int, Ge(8), Le(1_000_000)]
Metric = Literal["loss", "bleu", "chrf"]
BleuTokenizer = Literal[
    "auto", "intl", "13a", "none", "char", "zh", "ja-mecab", "ko-mecab", "spm", "flores101", "flores200", "spBLEU-1K"
]


class Flags(TypedDict, total=False):
    """How a setting is treated. A section's `FLAGS` apply to all of its settings that do not say otherwise."""

    resumable: bool  # it may change when a run is continued
    from_parent: bool  # a run that starts from another model takes that model's value
    with_tokenizers: bool  # the same, but only if the run keeps that model's tokenizers
    affects_data: bool  # its value shapes the prepared data; a file counts by its content, and not by its name
    affects_results: bool  # runs that differ in it are different systems
    path: bool  # `~` in it stands for the home folder


USUAL_FLAGS: dict[str, Any] = dict.fromkeys(Flags.__annotations__, False) | {"affects_results": True}


def setting(default: Any, description: str, **flags: Unpack[Flags]) -> Any:
    """A field that describes itself. docs/settings.md and `nmt train --help` are made from the descriptions."""
    return field(default=default, metadata={"description": description, **flags})


def chosen(choices: Mapping[str, T], key: str, name: str) -> T:
    """What a setting's value names. A name that the schema allows, and no code knows, never runs as another."""
    if name not in choices:
        raise UserError(f"{key}={name} is allowed by the schema, but the code knows only {', '.join(choices)}.")
    return choices[name]
