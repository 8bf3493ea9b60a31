"""Where results go."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from nmt.runtime.errors import UserError
from nmt.runtime.storage import new_file, writing

METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF++"}


@contextmanager
def output_to(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 whatever the locale. A file appears only when it is complete; a device or a pipe is written directly."""
    if path is None:
        stdout: Any = sys.stdout
        stdout.reconfigure(encoding="utf-8")
        yield stdout
    elif path.exists() and not path.is_file():
        with writing(path), path.open("w", encoding="utf-8") as file:
            yield file
    else:
        with writing(path), new_file(path.resolve()) as file:
            yield file


def require_other_file(target: Path | None, source: Path | None) -> None:
    """With no `source`, the input is standard input."""
    if target and target.is_file() and os.path.samestat(target.stat(), os.stat(source or sys.stdin.fileno())):
        raise UserError(f"{target} is the input. Write the translation to another file.")


def as_json(record: dict[str, Any]) -> str:
    """One line of JSON, in which every script stays readable."""
    return json.dumps(record, ensure_ascii=False)


def print_scores(scores: dict[str, Any], prefix: str = "") -> None:
    """Print a line for each metric, with its interval if it has one, and its signature."""
    for key, name in METRIC_NAMES.items():
        interval = " (95%: {:.2f} to {:.2f})".format(*scores["intervals"][key]) if "intervals" in scores else ""
        print(f"{prefix}{name} {scores[key]:.2f}{interval}  {scores['signatures'][key]}")
