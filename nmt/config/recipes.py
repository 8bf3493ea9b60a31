"""The shipped recipes, and their earlier editions.

Before changing a released recipe, copy it to `configs/earlier/NAME.N.yaml`, with N one higher than the last there.
"""

from itertools import takewhile
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# The recipes lie inside an installed package, and beside it in a checkout.
_RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_recipes() -> dict[str, Path]:
    """Each recipe's file, by its name."""
    return {path.stem: path for path in sorted(_RECIPES.glob("*.yaml"))}


def earlier_editions(recipe: Path) -> list[Path]:
    """A recipe's earlier editions, newest first. A user's file has none, unless it is a copy of a shipped recipe."""
    shipped = shipped_recipes().get(recipe.stem)
    if shipped is None or not recipe.is_file() or shipped.read_bytes() != recipe.read_bytes():
        return []
    editions = (_RECIPES / "earlier").glob(f"{recipe.stem}.*.yaml")
    return sorted(editions, key=lambda path: int(path.stem.rpartition(".")[2]), reverse=True)


def summary_of(recipe: Path) -> str:
    """The first sentence of the comment that a recipe starts with."""
    comment = takewhile(lambda line: line.startswith("# "), recipe.read_text(encoding="utf-8").splitlines())
    text = " ".join(line.removeprefix("# ") for line in comment)
    return text.partition(". ")[0].removesuffix(".") + "."
