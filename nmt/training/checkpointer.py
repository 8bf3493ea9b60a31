"""When to save a checkpoint, and what it holds beyond the model. Finding one to go on from is in resume.py."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from nmt.checkpoints.contents import new_model_folder
from nmt.checkpoints.folder import TRAINING_STATE, SavedModel
from nmt.checkpoints.retention import checkpoint_path, prune
from nmt.checkpoints.shards import read_shards, write_shards
from nmt.config import CheckpointSettings, parse_duration, parse_size
from nmt.runtime.storage import read_json, write_json, writing
from nmt.training.distributed import Distributed
from nmt.training.divergence import require_finite_weights
from nmt.training.optim.optimizer import Optimizer


@dataclass(frozen=True)
class TrainingState:
    """Everything in a checkpoint."""

    model: SavedModel
    optimizer: Mapping[str, Tensor]  # the optimizer's state_dict
    trainer: dict[str, Any]  # the trainer's state_dict

    def write(self, folder: Path, shard_size: int) -> None:
        """The folder appears whole, or not at all."""
        size = sum(tensor.nbytes for part in (self.model.weights, self.optimizer) for tensor in part.values())
        with writing(folder, size), new_model_folder(folder) as aside:
            write_json(aside / f"{TRAINING_STATE}.json", self.trainer)
            write_shards(aside, TRAINING_STATE, self.optimizer, shard_size)
            self.model.write(aside, shard_size)

    @classmethod
    def read(cls, folder: Path) -> "TrainingState":
        """Read a checkpoint whose checksums have been verified."""
        trainer = read_json(folder / f"{TRAINING_STATE}.json")
        return cls(SavedModel.read(folder), dict(read_shards(folder, TRAINING_STATE)), trainer)


class Checkpointer:
    """Saves checkpoints on rank 0, and prunes those that are no longer wanted."""

    def __init__(
        self, run: Path, settings: CheckpointSettings, model: SavedModel, optimizer: Optimizer, distributed: Distributed
    ) -> None:
        self.saved_step = 0
        self._run = run
        self._settings = settings
        self._model = model
        self._optimizer = optimizer
        self._distributed = distributed
        self._saved_at = time.monotonic()

    def is_due(self, step: int) -> bool:
        """Whether `checkpoint.every` asks for a checkpoint after this update."""
        return step % self._settings.every == 0

    def is_due_by_clock(self) -> bool:
        """Whether `checkpoint.every_time` has passed on this rank since the last save."""
        interval = self._settings.every_time
        return interval is not None and time.monotonic() - self._saved_at > parse_duration(interval)

    def keeps(self, better_validations: int) -> bool:
        """Whether a model is among the `checkpoint.keep_best`, if so many validations were better."""
        return better_validations < self._settings.keep_best

    def save(self, step: int, trainer_state: dict[str, Any], dev_score: float | None, complete: bool) -> None:
        """Write a checkpoint. One that is not `complete` will be written again once its validation is done."""
        require_finite_weights(self._optimizer, step)
        info = replace(self._model.info, steps=(step,), scheduled=self.is_due(step), merit=dev_score)

        def write() -> None:
            state = TrainingState(replace(self._model, info=info), self._optimizer.state_dict(), trainer_state)
            state.write(checkpoint_path(self._run, step), parse_size(self._settings.shard_size))
            maybe_diverging = bool(self._optimizer.skipped_in_a_row)
            if complete and not maybe_diverging:
                prune(self._run, self._settings.keep, self._settings.keep_best)

        self._distributed.on_main(write)
        self.saved_step = step
        self._saved_at = time.monotonic()
