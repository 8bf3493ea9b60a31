"""The value of data.train, data.dev or data.test: one corpus, or a list of them with their options."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Le

DEMO_CORPUS = "demo:"


@dataclass(frozen=True)
class CorpusSpec:
    """A corpus in a list, with its own options."""

    path: str  # with `target`, the file of sources
    weight: Annotated[float, Gt(0), Le(1000)] = 1.0
    tag: str | None = None
    target_lang: str | None = None
    licence: str | None = None
    target: tuple[str, ...] | None = None  # the file of their translations; a dev or test set may have several
    synthetic: bool = False  # written by a model, so never held out
    keep_overlap: bool = False  # a benchmark's official training set, whose published scores count on all of it
    source_column: str | None = None
    target_column: str | None = None
    sample: Annotated[int, Ge(1)] | None = None  # so many pairs, drawn at random from all of it
    at_least: dict[str, Annotated[float, Ge(-1e18), Le(1e18)]] | None = None  # the score to reach, by column
    optional: bool = False  # a new run goes on without it, if it is gated on the Hub and the user has no access


Corpora = str | tuple[str | CorpusSpec, ...] | None


def corpus_specs(value: Corpora) -> list[CorpusSpec]:
    """The corpora that a setting names, each with its options."""
    members = (value,) if isinstance(value, str) else value or ()
    return [CorpusSpec(member) if isinstance(member, str) else member for member in members]
