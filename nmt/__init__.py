"""Train translation models from scratch. The names exported here are the whole public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nmt.runtime.errors import UserError

if TYPE_CHECKING:
    from nmt.convert.publishing import average, export
    from nmt.runs.resolve import load_config
    from nmt.training.run import train
    from nmt.translation.evaluating import Evaluation, evaluate
    from nmt.translation.translator import Translation, Translator

__version__ = "0.2.0"
__all__ = [
    "Evaluation",
    "Translation",
    "Translator",
    "UserError",
    "average",
    "evaluate",
    "export",
    "load_config",
    "train",
]

_HOMES = {
    "load_config": "nmt.runs.resolve",
    "train": "nmt.training.run",
    **dict.fromkeys(("Translator", "Translation"), "nmt.translation.translator"),
    **dict.fromkeys(("evaluate", "Evaluation"), "nmt.translation.evaluating"),
    **dict.fromkeys(("average", "export"), "nmt.convert.publishing"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `nmt --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'nmt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
