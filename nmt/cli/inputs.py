"""Opening what several commands work on: a model, two files of lines, and an optional library."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.runtime.errors import UserError

if TYPE_CHECKING:
    from nmt.translation.engine import Engine

LINES_AT_ONCE = 10_000  # more lets batches be sorted better, and takes more memory


def open_engine(*models: Path) -> "Engine":
    """Load a model or an ensemble, and tune this process for translating."""
    from nmt.runtime.process import tune_process
    from nmt.translation.translator import load_engine

    tune_process()
    return load_engine(*models)


def read_pairs(file: Path, reference: Path) -> list[tuple[str, str]]:
    """The lines of two files, side by side."""
    from nmt.corpus.readers.parallel import read_parallel

    pairs = list(read_parallel(file, reference))
    if not any(left.strip() and right.strip() for left, right in pairs):
        raise UserError(f"{file} and {reference} have no pair of lines with text. Check the files.")
    return pairs


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install if one of these modules is missing."""
    if not all(map(find_spec, modules)):
        packages = " ".join(module.replace("_", "-") for module in modules)
        raise UserError(f"this needs the optional part '{extra}'. Install it with: pip install {packages}")
