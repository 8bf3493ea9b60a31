"""What a run's folder says of it. The run may be in progress, so any file but its record may be absent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from nmt.corpus.report import REPORT_FILE, Report, read_report
from nmt.runs.folder import RUN_FILE, SUMMARY_FILE, stored_record
from nmt.runs.logs import SAMPLES_FILE, Translations, read_metrics, read_rows, read_translations
from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json

_NOISE = 0.01  # a dev loss that has leveled off wanders by about this much


class Losses(NamedTuple):
    """The two losses at one validation."""

    step: int
    dev: float
    train: float


def overfitting_since(validations: Sequence[Losses]) -> int | None:
    """The update with the lowest dev loss, if two or more were worse since, while the training loss fell."""
    lowest = min(validations, key=lambda validation: validation.dev, default=None)
    if lowest is None or lowest in validations[-2:]:
        return None
    last = validations[-1]
    return lowest.step if last.dev > lowest.dev + _NOISE and last.train < lowest.train else None


@dataclass(frozen=True)
class Run:
    """Everything in a run's folder but its models."""

    name: str
    folder: Path
    settings: dict[str, Any]
    metrics: list[dict[str, Any]]
    summary: dict[str, Any]  # empty unless it describes the run as it is now
    data: Report | None
    samples: list[dict[str, Any]]
    translations: Translations | None

    @property
    def step(self) -> int:
        """The last update that was logged."""
        return self.metrics[-1]["step"] if self.metrics else 0

    @property
    def best(self) -> dict[str, Any] | None:
        """The best validation's row."""
        key = f"dev/{self.settings['validate.metric']}"
        rows = [row for row in reversed(self.metrics) if row.get(key) is not None]
        return (min if key == "dev/loss" else max)(rows, key=lambda row: row[key], default=None)

    @property
    def overfitting_since(self) -> int | None:
        """The update after which the model has been overfitting, if it is."""
        rows = [row for row in self.metrics if None not in (row.get("dev/loss"), row.get("train/loss"))]
        return overfitting_since([Losses(row["step"], row["dev/loss"], row["train/loss"]) for row in rows])

    def curve(self, key: str) -> tuple[list[int], list[float]]:
        """The updates at which a metric was logged, and its values."""
        rows = [row for row in self.metrics if row.get(key) is not None]
        return [row["step"] for row in rows], [row[key] for row in rows]


def unlike_scores(runs: list[Run]) -> list[str]:
    """What makes these runs' scores incomparable, such as "dev sets"."""

    def differ(values: list[Any]) -> bool:
        return any(value != values[0] for value in values)

    def have_other_sets(role: str, among: list[Run]) -> bool:
        digests = [run.data.digests.get(role) if run.data else None for run in among]
        if all(digests):
            return differ(digests)
        # Without a digest there is only the set's name. One that is held out follows from the training data.
        keys = f"data.{role}", "data.source_lang", "data.target_lang", "data.reverse"
        held_out = ("data.train", "data.dev_size")
        return differ(
            [[run.settings[key] for key in keys + (() if run.settings[keys[0]] else held_out)] for run in among]
        )

    faults = {
        "dev sets": have_other_sets("dev", runs),
        "test sets": have_other_sets("test", [run for run in runs if run.summary.get("test")]),
        "BLEU tokenizers": differ([run.settings["decode.bleu_tokenize"] for run in runs]),
    }
    return [name for name, found in faults.items() if found]


def read_runs(folders: list[Path]) -> list[Run]:
    """Read runs. Each is named for its folder, or for its path if two folders share a name."""
    names = [folder.resolve().name for folder in folders]
    return [_read(f, name if names.count(name) == 1 else str(f)) for f, name in zip(folders, names, strict=True)]


def _read(folder: Path, name: str) -> Run:
    if not (folder / RUN_FILE).is_file():
        raise UserError(f"{folder} is not a run. Give the folder that holds {RUN_FILE}, such as runs/demo.")
    settings, metrics = stored_record(folder).all_settings, read_metrics(folder)
    summary = read_json(folder / SUMMARY_FILE) if (folder / SUMMARY_FILE).exists() else {}
    if metrics and metrics[-1]["step"] > summary.get("step", 0):  # it has been started again since
        summary = {}
    data = read_report(folder) if (folder / REPORT_FILE).exists() else None
    return Run(
        name, folder, settings, metrics, summary, data, read_rows(folder / SAMPLES_FILE), read_translations(folder)
    )
