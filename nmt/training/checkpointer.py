"""When to save a checkpoint, and what it holds beyond the model. runs/resume.py finds the one to resume from."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from nmt import migrations
from nmt.checkpoints.contents import new_model_folder
from nmt.checkpoints.folder import TRAINING_STATE, SavedModel
from nmt.checkpoints.retention import checkpoint_path, prune
from nmt.checkpoints.shards import read_shards, write_shards
from nmt.config import CheckpointSettings, parse_duration, parse_size
from nmt.runs.folder import RunFolder
from nmt.runtime.storage import read_json, write_json, writing
from nmt.training.distributed import Distributed


@dataclass(frozen=True)
class TrainingState:
    """Everything in a checkpoint."""

    model: SavedModel
    optimizer: Mapping[str, Tensor]  # the updater's state_dict
    trainer: dict[str, Any]  # the trainer's state_dict

    def write(self, folder: Path, shard_size: int) -> None:
        """Write the checkpoint atomically: the folder is either complete or absent."""
        size = sum(tensor.nbytes for part in (self.model.weights, self.optimizer) for tensor in part.values())
        with writing(folder, size), new_model_folder(folder) as temporary:
            write_json(temporary / f"{TRAINING_STATE}.json", self.trainer)
            write_shards(temporary, TRAINING_STATE, self.optimizer, shard_size)
            self.model.write(temporary, shard_size)

    @classmethod
    def read(cls, folder: Path, run: RunFolder) -> "TrainingState":
        """Read one of a run's checkpoints, whose checksums have been verified."""
        trainer = read_json(folder / f"{TRAINING_STATE}.json")
        optimizer = migrations.optimizer_state(dict(read_shards(folder, TRAINING_STATE)), trainer)
        return cls(SavedModel.read_unmerged(folder), optimizer, migrations.trainer_state(trainer, run.record().recipe))


class Checkpointer:
    """Saves checkpoints on rank 0, and prunes those that are no longer wanted."""

    def __init__(self, run: Path, settings: CheckpointSettings, distributed: Distributed) -> None:
        self.saved_step = 0
        self.overdue = False  # whether the clock asks any rank for a checkpoint
        self._run = run
        self._settings = settings
        self._distributed = distributed
        self._saved_at = time.monotonic()

    def is_due(self, step: int, dev_rank: int | None) -> bool:
        """Whether to save: on schedule, by the clock, or as one of the best. `dev_rank` counts better validations."""
        among_best = dev_rank is not None and dev_rank < self._settings.keep_best
        return step % self._settings.every == 0 or self.overdue or among_best

    def is_due_by_clock(self) -> bool:
        """Whether `checkpoint.every_time` has passed on this rank since the last save."""
        interval = self._settings.every_time
        return interval is not None and time.monotonic() - self._saved_at > parse_duration(interval)

    def save(self, step: int, state: TrainingState, dev_score: float | None, prune_others: bool) -> None:
        """Write a checkpoint."""
        info = replace(state.model.info, steps=(step,), scheduled=step % self._settings.every == 0, merit=dev_score)

        def write() -> None:
            described = replace(state, model=replace(state.model, info=info))
            described.write(checkpoint_path(self._run, step), parse_size(self._settings.shard_size))
            if prune_others:
                prune(self._run, self._settings.keep, self._settings.keep_best)

        self._distributed.on_main(write)
        self.saved_step = step
        self._saved_at = time.monotonic()
