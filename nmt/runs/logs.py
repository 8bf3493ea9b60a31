"""What a run writes down for people to read: its metrics, sample translations, and its latest scored translations."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file, read_json, write_json, writing

METRICS_FILE, SAMPLES_FILE, TRANSLATIONS_FILE = "metrics.jsonl", "samples.jsonl", "translations.json"


@dataclass(frozen=True)
class Sentence:
    """A held-out pair, with the model's translation."""

    source: str
    reference: str
    translation: str


@dataclass(frozen=True)
class Translations:
    """The latest translations of the dev or test set, which the report studies."""

    split: str  # dev or test
    step: int
    sentences: list[Sentence]

    def write(self, run: Path) -> None:
        """Replace the run's translations.json."""
        with writing(run / TRANSLATIONS_FILE):
            write_json(run / TRANSLATIONS_FILE, asdict(self))


def read_translations(run: Path) -> Translations | None:
    """The run's translations.json, if it has one."""
    path = run / TRANSLATIONS_FILE
    try:
        return TypeAdapter(Translations).validate_python(read_json(path)) if path.exists() else None
    except ValidationError as error:
        raise UserError(f"{path} is damaged. Delete it: only the report reads it.") from error


def append_row(path: Path, row: dict[str, Any]) -> None:
    """Add a line to a JSON-lines file, and wait until it is on the disk."""
    with writing(path), path.open("a", encoding="utf-8") as file:
        print(json.dumps(row, ensure_ascii=False), file=file, flush=True)
        os.fsync(file.fileno())


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The complete rows. The last line may be half-written."""
    rows = []
    for line in path.read_bytes().split(b"\n")[:-1] if path.exists() else []:
        try:
            rows.append(json.loads(line))
        except ValueError:
            log.warning(f"skipping a damaged line of {path}")
    return rows


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """The rows of the run's metrics.jsonl."""
    return read_rows(run / METRICS_FILE)


def drop_rows_after(run: Path, step: int) -> None:
    """A kill may have left rows of abandoned updates, and half of one."""
    for path in (run / METRICS_FILE, run / SAMPLES_FILE):
        rows = read_rows(path)
        with writing(path), new_file(path) as file:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows if row["step"] <= step)
