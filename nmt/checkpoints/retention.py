"""A run's checkpoints: finding them, ranking them, and pruning those that are no longer wanted."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from nmt.checkpoints.contents import users_files
from nmt.checkpoints.info import INFO_FILE, read_info
from nmt.runtime.errors import UserError
from nmt.runtime.storage import remove_folder

T = TypeVar("T")
_ATTEMPTS = 100


@dataclass(frozen=True)
class Checkpoint:
    """What is needed to rank and prune a checkpoint."""

    path: Path
    step: int
    scheduled: bool
    dev_score: float | None  # signed so that higher is better; None if it was not validated
    before_decay: bool = False


def checkpoint_path(run: Path, step: int) -> Path:
    """The folder of a run's checkpoint for this update."""
    return run / "checkpoints" / f"step-{step:08}"


def parent_path(run: Path) -> Path:
    """Where a run with `validate.parent` keeps the model that it began with."""
    return run / "checkpoints" / "parent"


def checkpoint_folders(run: Path) -> list[Path]:
    """The run's checkpoint folders, oldest first, including incomplete ones."""
    folder = run / "checkpoints"
    entries = folder.iterdir() if folder.is_dir() else []  # not glob, to which an unreadable folder is an empty one
    return sorted(path for path in entries if re.fullmatch(r"step-\d+", path.name))


def list_checkpoints(run: Path) -> list[Checkpoint]:
    """Oldest first. One whose description cannot be read is left out, and so is never pruned."""
    found = []
    for path in checkpoint_folders(run):
        with suppress(UserError):
            info = read_info(path)
            step = int(path.name.removeprefix("step-"))
            found.append(Checkpoint(path, step, info.scheduled, info.merit, info.before_decay))
    return found


def best(checkpoints: list[Checkpoint], count: int) -> list[Checkpoint]:
    """The best of the validated checkpoints, best first. A tie goes to the later one."""
    validated = [checkpoint for checkpoint in checkpoints if checkpoint.dev_score is not None]
    return sorted(validated, key=lambda checkpoint: (checkpoint.dev_score, checkpoint.step), reverse=True)[:count]


def last_scheduled(checkpoints: list[Checkpoint], count: int) -> list[Checkpoint]:
    """The newest, and the scheduled ones before it. Unlike the rest, these do not depend on when a run was stopped."""
    return [*(checkpoint for checkpoint in checkpoints[:-1] if checkpoint.scheduled), *checkpoints[-1:]][-count:]


def prune(run: Path, keep: int, keep_best: int) -> None:
    """Keep `keep` recent checkpoints, the `keep_best` best, the last before a decay, and any with a user's file."""
    checkpoints = list_checkpoints(run)
    recent = list(dict.fromkeys([*last_scheduled(checkpoints, keep), *reversed(checkpoints)]))[:keep]
    before_decay = [checkpoint for checkpoint in checkpoints if checkpoint.before_decay][-1:]
    for checkpoint in checkpoints:
        if checkpoint not in recent + best(checkpoints, keep_best) + before_decay and not users_files(checkpoint.path):
            remove_folder(checkpoint.path)


def find_model(path: Path) -> Path:
    """A model folder or checkpoint as it is; for a run, its final model, else its best checkpoint, else its newest."""
    for folder in (path, path / "model"):
        if (folder / INFO_FILE).is_file():
            return folder
    if checkpoints := list_checkpoints(path):
        return (best(checkpoints, 1) or checkpoints)[-1].path
    if unreadable := checkpoint_folders(path):
        return unreadable[-1]  # whoever reads it is told why it cannot be
    problem = "holds no model or checkpoint" if path.is_dir() else "is not a folder"
    raise UserError(f"{path} {problem}. Give a run's folder, its model folder, or one of its checkpoints.")


def despite_pruning(run: Path, read: Callable[[], T]) -> T:
    """Read from a run that may be training. Retry if the read fails and the checkpoints changed meanwhile."""
    for _ in range(_ATTEMPTS):
        before = checkpoint_folders(run)
        try:
            return read()
        except (UserError, FileNotFoundError):
            if checkpoint_folders(run) == before:
                raise
    raise UserError(f"{run} prunes its checkpoints faster than they can be read. Ask for fewer, or stop the run.")
