"""A run's folder: who may write to it, and which settings and data a later start must bring."""

import shutil
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from nmt.checkpoints.retention import checkpoint_folders
from nmt.config import Config
from nmt.data.prepare import REPORT_FILE, Prepared
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import new_file, new_folder, read_json, remove_leftovers, write_json, writing
from nmt.training.records import METRICS_FILE, SAMPLES_FILE

RUN_FILE = "run.json"
_CONTENTS = ("checkpoints", "model", METRICS_FILE, "summary.json", "config.yaml")

# Every other setting is fixed by a run's first checkpoint. A name that ends with a dot stands for its whole section.
MAY_CHANGE = (
    *("run.dir", "run.max_time", "run.threads", "run.resume_from"),
    *("data.train", "data.dev", "data.test", "data.cache_dir", "data.on_device"),  # the text itself is compared
    *("train.max_updates", "train.max_epochs", "train.micro_tokens", "train.precision"),
    *("train.step", "train.cuda_graphs", "train.compile", "train.half_exchange"),
    *("schedule.peak", "schedule.budget", "validate.every", "validate.patience", "checkpoint.", "log."),
)


@dataclass(frozen=True)
class RunRecord:
    """What run.json holds."""

    id: str
    data_digest: str
    settings: dict[str, Any]


def read_record(folder: Path) -> RunRecord | None:
    """The record of a run that has something to lose: one that stopped before its first checkpoint starts afresh."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"run.dir={folder} is a file. Choose a folder.")
    if not (folder / RUN_FILE).exists():
        if taken := [name for name in _CONTENTS if (folder / name).exists()]:
            raise UserError(f"{folder} has a {taken[0]} but no {RUN_FILE}, so it is not a run. Choose another run.dir.")
        return None
    if checkpoint_folders(folder):
        return stored_record(folder)
    if (folder / "model").exists():
        raise UserError(f"{folder} has a model but no checkpoint to continue from. Choose another run.dir.")
    return None


def stored_record(folder: Path) -> RunRecord:
    try:
        return RunRecord(**read_json(folder / RUN_FILE))
    except TypeError as error:
        raise UserError(f"{folder / RUN_FILE} is damaged. Restore it from a copy.") from error


def continuing(config: Config, record: RunRecord) -> Config:
    """The settings, with what the first start chose by itself filled in. Refuses any change that is not allowed."""
    stored = Config().flat() | record.settings
    automatic = {"train.sampler": "auto", "schedule.end": None}
    config = config.updated({key: stored[key] for key, value in automatic.items() if config.flat()[key] == value})
    changes = [
        f"{key} was {_shown(stored[key])} and is now {_shown(value)}"
        for key, value in config.flat().items()
        if value != stored[key] and key not in MAY_CHANGE and key.partition(".")[0] + "." not in MAY_CHANGE
    ]
    if changes:
        raise UserError(
            f"{config.run.dir} holds a run with other settings: {'; '.join(changes)}. "
            f"To continue it, give {Path(config.run.dir, 'config.yaml')} as the recipe. Or choose another run.dir."
        )
    return config


def _shown(value: Any) -> str:
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def require_same_data(config: Config, record: RunRecord, digest: str) -> None:
    if digest != record.data_digest:
        old, new = record.settings, config.flat()
        keys = ("data.train", "data.dev", "data.test")
        places = [f"{key} was {_shown(old[key])} and is now {_shown(new[key])}" for key in keys if old[key] or new[key]]
        raise UserError(
            f"{config.run.dir} was trained on other text: the cleaned pairs or their weights differ. "
            f"{'; '.join(places)}. Restore the data to continue the run, or choose another run.dir."
        )


def lock(folder: Path) -> BaseFileLock:
    """The system frees the lock when its process dies, so a dead run never blocks."""
    held = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held.acquire()
    except Timeout as error:
        raise UserError(f"another run is using {folder}. Stop it, or choose another run.dir.") from error
    except OSError as error:
        raise UserError(
            f"cannot write to {folder}: {error.strerror}. Choose a writable run.dir; "
            "to continue a run that is read-only, give its folder as run.resume_from."
        ) from error
    for place in (folder, folder / "checkpoints"):
        remove_leftovers(place)
    return held


def copy_run(source: Path, folder: Path) -> None:
    """The checkpoints arrive last and all at once, so a copy that is cut short is simply done again."""
    log.info(f"Copying the run in {source}")
    with writing(folder):
        for name in (RUN_FILE, METRICS_FILE, SAMPLES_FILE):
            if (source / name).exists():
                shutil.copyfile(source / name, folder / name)
        if (folder / "checkpoints").exists():
            (folder / "checkpoints").rmdir()
        with new_folder(folder / "checkpoints") as aside:
            for checkpoint in checkpoint_folders(source):
                (aside / checkpoint.name).mkdir()
                for file in checkpoint.iterdir():  # not copytree, which would copy the lack of permission to write
                    shutil.copyfile(file, aside / checkpoint.name / file.name)


def write_record(config: Config, data: Prepared) -> str:
    """Store the settings and the data report. Returns the run's id, which stays the same over all its starts."""
    folder = Path(config.run.dir)
    run_id = stored_record(folder).id if (folder / RUN_FILE).exists() else uuid.uuid4().hex[:12]
    with writing(folder):
        write_json(folder / RUN_FILE, asdict(RunRecord(run_id, data.digest, config.flat())))
        write_json(folder / REPORT_FILE, asdict(data.report))
        with new_file(folder / "config.yaml") as file:
            yaml.safe_dump(asdict(config), file, sort_keys=False, allow_unicode=True)
    return run_id


@dataclass(frozen=True)
class DiskNeeds:
    """The most that a run holds at once, in bytes."""

    checkpoints: int  # those that are kept, and the one being written
    checkpoint: int
    model: int

    @property
    def total(self) -> int:
        return self.checkpoints * self.checkpoint + self.model


def disk_needs(config: Config, parameters: int) -> DiskNeeds:
    copies = 4 if config.optimizer.moving_average else 3  # the weights and Adam's two moments
    model = 4 * parameters
    return DiskNeeds(config.checkpoint.keep + config.checkpoint.keep_best + 1, copies * model, model)


def require_space(config: Config, parameters: int) -> None:
    folder, needs = Path(config.run.dir), disk_needs(config, parameters)
    held = sum(file.stat().st_size for path in checkpoint_folders(folder) for file in path.iterdir())
    needed, free = max(needs.checkpoint + needs.model, needs.total - held), shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"{folder} needs {needed / 1e6:,.0f} MB more, for {needs.checkpoints} checkpoints of "
            f"{needs.checkpoint / 1e6:,.0f} MB and the final model, but its disk has {free / 1e6:,.0f} MB free. "
            "Free some, or lower checkpoint.keep."
        )
