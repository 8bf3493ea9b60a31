"""Recipes, and the shipped ones."""

from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]
# The recipes lie inside an installed package, and beside it in a checkout.
_RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclass(frozen=True)
class Recipe:
    """The values that a YAML file gives, by dotted name."""

    name: str | None  # None for a stored one that may be any of the shipped ones
    settings: dict[str, Any]
    is_shipped: bool = False  # or an unchanged copy of one, which an upgrade may change too
    is_outdated: bool = False  # it is a run's own, and the shipped one of that name now differs

    def as_stored(self, own: "Recipe") -> "Recipe":
        """This shipped recipe, as it was when a run began."""
        if own.name:
            return replace(self, settings=own.settings, is_outdated=own.settings != self.settings)
        return replace(self, settings=own.settings, is_outdated=not self.settings.items() <= own.settings.items())


def shipped_recipes() -> dict[str, Path]:
    """Each recipe's file, by its name."""
    return {path.stem: path for path in sorted(_RECIPES.glob("*.yaml"))}


def summary_of(recipe: Path) -> str:
    """The first sentence of the comment that a recipe starts with."""
    comment = takewhile(lambda line: line.startswith("# "), recipe.read_text(encoding="utf-8").splitlines())
    text = " ".join(line.removeprefix("# ") for line in comment)
    return text.partition(". ")[0].removesuffix(".") + "."
