"""What a run's folder says of it. The run may be in progress, so any file but its record may be absent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from nmt.checkpoints.retention import find_model
from nmt.corpus.report import REPORT_FILE, Report, read_report
from nmt.runs.folder import RUN_FILE, RunFolder
from nmt.runs.logs import SAMPLES_FILE, Translations, read_metrics, read_rows, read_translations
from nmt.runs.names import short_names
from nmt.runs.seeds import group_by_seed, group_names
from nmt.runtime.errors import UserError
from nmt.text.tokenizer import TARGET_FILE, Tokenizer

_NOISE = 0.01  # a dev loss that has leveled off wanders by about this much
_WORSE_VALIDATIONS = 2  # after the one with the lowest dev loss


class Losses(NamedTuple):
    """The two losses at one validation."""

    step: int
    dev: float
    train: float


def overfitting_since(validations: Sequence[Losses]) -> int | None:
    """The update with the lowest dev loss, if two or more were worse since, while the training loss fell."""
    lowest = min(validations, key=lambda validation: validation.dev, default=None)
    if lowest is None or lowest in validations[-_WORSE_VALIDATIONS:]:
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
    def losses(self) -> list[Losses]:
        """Those of each validation."""
        rows = [row for row in self.metrics if None not in (row.get("dev/loss"), row.get("train/loss"))]
        return [Losses(row["step"], row["dev/loss"], row["train/loss"]) for row in rows]

    @property
    def overfitting_since(self) -> int | None:
        """The update after which the model has been overfitting, if it is."""
        return overfitting_since(self.losses)

    @property
    def could_show_overfitting(self) -> bool:
        """Whether it has had validations enough."""
        return len(self.losses) > _WORSE_VALIDATIONS

    @property
    def direction(self) -> tuple[str, str]:
        """The languages that it translates from and into."""
        source, target = self.settings["data.source_lang"], self.settings["data.target_lang"]
        return (target, source) if self.settings["data.reverse"] else (source, target)

    def score(self, split: str, metric: str) -> float | None:
        """The final model's score. Until there is one, dev has that of the best validation."""
        if self.summary.get("finished"):
            return (self.summary[split] or {}).get(metric)
        return (self.best or {}).get(f"{split}/{metric}")

    def curve(self, key: str) -> tuple[list[int], list[float]]:
        """The updates at which a metric was logged, and its values."""
        rows = [row for row in self.metrics if row.get(key) is not None]
        return [row["step"] for row in rows], [row[key] for row in rows]


@dataclass(frozen=True)
class System:
    """Runs that differ only by their seed."""

    name: str
    runs: list[Run]

    def score(self, split: str, metric: str) -> tuple[float, float] | None:
        """The mean and standard deviation of several seeds, once all of them have finished."""
        scores = [run.score(split, metric) for run in self.runs if run.summary.get("finished")]
        known = [score for score in scores if score is not None]
        return (fmean(known), stdev(known)) if len(known) == len(self.runs) > 1 else None


def read_systems(folders: Sequence[Path]) -> list[System]:
    """Read runs, and group their seeds. A run is named for its folder, and for those above it if that is not enough."""
    for folder in folders:
        if not (folder / RUN_FILE).is_file():
            raise UserError(f"{folder} is not a run. Give the folder that holds {RUN_FILE}, such as runs/demo.")
    given = {folder.resolve(): folder for folder in folders}
    names = short_names(given)
    groups = [[_read(one, names[one.resolve()]) for one in group] for group in group_by_seed([*given.values()])]
    return list(map(System, group_names([[run.name for run in runs] for runs in groups]), groups))


def what_differs(runs: Sequence[Run]) -> set[str]:
    """Which of "dev sets", "test sets", "BLEU tokenizers" and "tokenizers" these runs do not share."""
    vocabularies = [_target_vocabulary(run) for run in runs]
    sizes = [run.data.sides[-1].vocabulary for run in runs if run.data and run.data.sides]
    found = {
        "dev sets": _have_other_sets("dev", runs),
        "test sets": _have_other_sets("test", [run for run in runs if run.summary.get("test")]),
        "BLEU tokenizers": _differ([run.settings["decode.bleu_tokenize"] for run in runs]),
        "tokenizers": _differ([*filter(None, vocabularies)]) or _differ(sizes),
    }
    return {name for name, differs in found.items() if differs}


def _differ(values: Sequence[Any]) -> bool:
    return any(value != values[0] for value in values)


def _have_other_sets(role: str, runs: Sequence[Run]) -> bool:
    digests = [run.data.digests.get(role) if run.data else None for run in runs]
    if all(digests):
        return _differ(digests)
    # Without a digest there is only the set's name. One that is held out follows from the training data.
    keys = f"data.{role}", "data.source_lang", "data.target_lang", "data.reverse"
    held_out = ("data.train", "data.dev_size")
    return _differ([[run.settings[key] for key in keys + (() if run.settings[keys[0]] else held_out)] for run in runs])


def _target_vocabulary(run: Run) -> set[str] | None:
    """The tokens that its loss and accuracy are counted in, if it has saved a model yet."""
    try:
        return set(Tokenizer.load(find_model(run.folder) / TARGET_FILE).subwords())
    except UserError:
        return None


def _read(folder: Path, name: str) -> Run:
    settings, metrics = RunFolder(folder).record().settings, read_metrics(folder)
    summary = RunFolder(folder).summary()
    if metrics and metrics[-1]["step"] > summary.get("step", 0):  # it has been started again since
        summary = {}
    data = read_report(folder) if (folder / REPORT_FILE).exists() else None
    return Run(
        name, folder, settings, metrics, summary, data, read_rows(folder / SAMPLES_FILE), read_translations(folder)
    )
