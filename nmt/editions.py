"""Shipped recipes, and their earlier editions: a run goes on with the edition that it began with.

Before changing a released recipe, copy it to `configs/earlier/NAME.N.yaml`, with N one higher than the last there.
"""

from pathlib import Path
from typing import Any

from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import find_model
from nmt.config import LAYER_SETTINGS, Config
from nmt.errors import UserError
from nmt.storage import read_json

_PACKAGE = Path(__file__).parent
# The recipes lie inside an installed package, and beside it in a checkout.
_RECIPES = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped_recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_RECIPES.glob("*.yaml"))}


def earlier_editions(recipe: Path) -> list[Path]:
    """Newest first. A user's own file has none, unless it is an unchanged copy of a shipped recipe."""
    shipped = shipped_recipes().get(recipe.stem)
    if shipped is None or shipped.read_bytes() != recipe.read_bytes():
        return []
    editions = (_RECIPES / "earlier").glob(f"{recipe.stem}.*.yaml")
    return sorted(editions, key=lambda path: int(path.stem.rpartition(".")[2]), reverse=True)


def edition_for(editions: list[Config]) -> Config:
    """Of one command's settings under each edition, newest first, the closest to its run or else its parent."""
    if len(editions) == 1:
        return editions[0]
    wanted = _stored_settings(editions[0]) or _parents_layers(editions[0])

    def differences(edition: Config) -> int:
        return sum(value != wanted[key] for key, value in edition.flat().items() if key in wanted)

    return min(editions, key=differences)


def _stored_settings(config: Config) -> dict[str, Any]:
    """A run without a checkpoint starts afresh, and so has no settings to keep."""
    for name in filter(None, (config.run.dir, config.run.resume_from)):
        run = Path(name)
        if (run / "run.json").is_file() and any(run.glob("checkpoints/step-*")):
            return Config().flat() | read_json(run / "run.json").get("settings", {})
    return {}


def _parents_layers(config: Config) -> dict[str, Any]:
    if not (parent := config.run.init_from or config.run.transfer_from):
        return {}
    try:
        layers = read_info(find_model(Path(parent))).model
    except UserError:  # training will say what is wrong with it; preparing the data does not need it
        return {}
    return {f"model.{key}": getattr(layers, key) for key in LAYER_SETTINGS}
