"""A run's folder: its record, its lock, and the disk space that it needs."""

import os
import shutil
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from nmt.checkpoints.retention import checkpoint_folders, checkpoint_path
from nmt.config import Config, CorpusSpec
from nmt.corpus.report import REPORT_FILE, SIMILARITIES_FILE
from nmt.runs.logs import METRICS_FILE, SAMPLES_FILE, TRANSLATIONS_FILE
from nmt.runtime.errors import UserError
from nmt.runtime.storage import new_file, read_json, remove_leftovers, write_json, writing

RUN_FILE = "run.json"
SUMMARY_FILE = "summary.json"
CONFIG_FILE = "config.yaml"
PATHS_COMMENT = "# Relative paths are from "  # the first line of CONFIG_FILE
# Every name that a run writes, replaces or deletes. It also adds to wandb/, and keeps an empty .lock.
RUN_NAMES = (
    *(RUN_FILE, CONFIG_FILE, REPORT_FILE, METRICS_FILE, SAMPLES_FILE, TRANSLATIONS_FILE, SUMMARY_FILE),
    *(SIMILARITIES_FILE, "checkpoints", "model"),
)


@dataclass(frozen=True)
class RunRecord:
    """What run.json holds."""

    id: str
    data_digest: str
    settings: dict[str, Any]

    @property
    def all_settings(self) -> dict[str, Any]:
        """With the settings that came after the run began, at the values that mean what it did then."""
        settings = Config().flat() | {"data.cleaning": 1} | self.settings
        for key in ("data.train", "data.dev", "data.test"):
            if isinstance(corpora := settings[key], list):
                settings[key] = [asdict(CorpusSpec("")) | one if isinstance(one, dict) else one for one in corpora]
        return settings


def read_record(folder: Path) -> RunRecord | None:
    """The record of a run that has something to lose: one that stopped before its first checkpoint starts afresh."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"run.dir={folder} is a file. Choose a folder.")
    if not (folder / RUN_FILE).exists():
        if taken := _names_taken(folder):
            raise UserError(f"{folder} has a {taken[0]} but no {RUN_FILE}, so it is not a run. Choose another run.dir.")
        return None
    record = stored_record(folder)
    return record if has_weights(folder) else None


def has_weights(run: Path) -> bool:
    """Whether a run has a checkpoint or a final model."""
    return bool(checkpoint_folders(run)) or (run / "model").exists()


def _names_taken(folder: Path) -> list[str]:
    taken = [name for name in RUN_NAMES if os.path.lexists(folder / name)]
    if (folder / ".lock").is_dir() or ((folder / ".lock").exists() and (folder / ".lock").stat().st_size):
        taken.append(".lock")
    if (folder / "wandb").is_file():
        taken.append("wandb")
    return taken


def is_part_of_run(path: Path) -> bool:
    """Whether a run writes to this path: as one of its own files, or as a checkpoint."""
    if path.parent.name == "checkpoints" and path.name.startswith(("step-", "parent")):
        path = path.parent
    return path.name in RUN_NAMES and (path.parent / RUN_FILE).exists()


def read_summary(run: Path) -> dict[str, Any]:
    """The run's summary.json, or nothing if it has none or has saved a later checkpoint since."""
    summary = read_json(run / SUMMARY_FILE) if (run / SUMMARY_FILE).exists() else {}
    newest = max(checkpoint_folders(run), default=None)
    return {} if newest and newest > checkpoint_path(run, summary.get("step", 0)) else summary


def stored_record(folder: Path) -> RunRecord:
    """The record in a folder's run.json."""
    try:
        return RunRecord(**read_json(folder / RUN_FILE))
    except TypeError as error:
        raise UserError(
            f"{folder / RUN_FILE} is damaged, or not a run's. Restore it, or choose another folder."
        ) from error


def lock(folder: Path) -> BaseFileLock:
    """Take the folder for this process. The system frees the lock when it dies, so a dead run never blocks."""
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


def write_record(config: Config, data_digest: str) -> str:
    """Store the settings, in run.json and as a recipe. Returns the run's id, which stays the same when it resumes."""
    folder = Path(config.run.dir)
    run_id = stored_record(folder).id if (folder / RUN_FILE).exists() else uuid.uuid4().hex[:12]
    with writing(folder):
        newer = config.train.freeze, config.validate.parent, config.data.min_similarity, config.data.test_size
        version = 2 if config.is_augmented or any(newer) else 1
        write_json(folder / RUN_FILE, asdict(RunRecord(run_id, data_digest, config.flat())), version)
        with new_file(folder / CONFIG_FILE) as file:
            print(PATHS_COMMENT + quote(os.getcwdb()), file=file)
            yaml.safe_dump(asdict(config), file, sort_keys=False, allow_unicode=True)
    return run_id


@dataclass(frozen=True)
class DiskNeeds:
    """The most that a run holds at once, in bytes."""

    checkpoints: int  # those that are kept, and the one being written
    checkpoint: int
    model: int  # the final one, and a parent that is kept

    @property
    def total(self) -> int:
        """The checkpoints and the final model together."""
        return self.checkpoints * self.checkpoint + self.model


def disk_needs(config: Config, learning: int, frozen: int = 0) -> DiskNeeds:
    """The disk space that a run will take, with so many parameters that learn and so many that do not."""
    optimizer_copies = 3 if config.optimizer.moving_average else 2  # Adam's two moments
    model = 4 * (learning + frozen)
    checkpoints = config.checkpoint.keep + config.checkpoint.keep_best + 1
    return DiskNeeds(checkpoints, model + 4 * optimizer_copies * learning, model * (1 + config.validate.parent))


def require_space(folder: Path, needs: DiskNeeds) -> None:
    """Refuse a run that would fill its disk before it ends."""
    held = sum(file.stat().st_size for path in checkpoint_folders(folder) for file in path.glob("*.safetensors"))
    needed, free = max(needs.checkpoint + needs.model, needs.total - held), shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"{folder} needs {needed / 1e6:,.0f} MB more, for {needs.checkpoints} checkpoints of "
            f"{needs.checkpoint / 1e6:,.0f} MB and the final model, but its disk has {free / 1e6:,.0f} MB free. "
            "Free some, or lower checkpoint.keep."
        )
