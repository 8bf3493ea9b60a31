"""What the sections of settings are made of: the ranges of values, and a field that describes itself."""

from dataclasses import field
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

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


def setting(default: Any, description: str) -> Any:
    """A field that describes itself. docs/settings.md and `nmt train --help` are made from the descriptions."""
    return field(default=default, metadata={"description": description})
