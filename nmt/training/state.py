"""What a checkpoint holds beyond the model, and saving and finding checkpoints that are whole."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter
from torch import Tensor

from nmt.checkpoints.folder import TRAINING_STATE, SavedModel
from nmt.checkpoints.retention import checkpoint_folders, checkpoint_path
from nmt.checkpoints.shards import read_shards, verify_checksums, write_shards
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import new_folder, read_json, write_json, writing
from nmt.training.feed import Position
from nmt.training.history import History
from nmt.training.meter import Totals


@dataclass
class Progress:
    step: int = 0
    reviewed: bool = True  # False until the logging and validation due after this update are done
    logged_step: int = 0
    position: Position = field(default_factory=Position)
    totals: Totals = field(default_factory=Totals)
    history: History = field(default_factory=History)
    seconds: dict[str, float] = field(default_factory=lambda: {"updates": 0, "validation": 0, "checkpoints": 0})
    seconds_to_half_warmup: float = 0  # the speed that schedule.budget goes by is measured from there


@dataclass(frozen=True)
class TrainingState:
    model: SavedModel
    optimiser: Mapping[str, Tensor]
    progress: Progress

    def write(self, run: Path, shard_size: int) -> None:
        path = checkpoint_path(run, self.progress.step)
        size = sum(tensor.nbytes for part in (self.model.weights, self.optimiser) for tensor in part.values())
        with writing(path, size), new_folder(path) as aside:
            write_json(aside / f"{TRAINING_STATE}.json", asdict(self.progress))
            write_shards(aside, TRAINING_STATE, self.optimiser, shard_size)
            self.model.write(aside, shard_size)

    @classmethod
    def read(cls, folder: Path) -> "TrainingState":
        progress = TypeAdapter(Progress).validate_python(read_json(folder / f"{TRAINING_STATE}.json"))
        return cls(SavedModel.read(folder), dict(read_shards(folder, TRAINING_STATE)), progress)


def newest_whole(run: Path) -> Path:
    faults = []
    for folder in reversed(checkpoint_folders(run)):
        try:
            verify_checksums(folder)
            return folder
        except UserError as error:
            faults.append(str(error))
    raise UserError(f"no checkpoint of {run} is whole. {faults[0]} Or choose another run.dir to start again.")


def set_aside_after(run: Path, whole: Path) -> None:
    """Rename the damaged checkpoints, so that no later save replaces them and no pruning deletes them."""
    for folder in checkpoint_folders(run):
        if folder.name > whole.name:
            names = (folder.with_name(f"{folder.name}.damaged-{number}") for number in itertools.count(1))
            kept = folder.rename(next(name for name in names if not name.exists()))
            log.warning(f"the checkpoint {folder} is damaged. It is kept as {kept.name}; continuing from {whole.name}")
