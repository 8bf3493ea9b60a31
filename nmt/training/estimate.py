"""Timing a few real updates, to tell what a run will cost before it is started."""

import time
from contextlib import closing
from dataclasses import dataclass

import psutil
import torch

from nmt.data.prepare import prepare
from nmt.runs.folder import disk_needs
from nmt.runs.resolve import LoadedConfig, resolve, with_sampler
from nmt.training.finetune import read_parent
from nmt.training.hardware import training_device
from nmt.training.interrupts import InterruptWatcher
from nmt.training.logs.console import announce
from nmt.training.run import connect
from nmt.training.setup import RunInputs, build_trainer
from nmt.training.trainer import Trainer

_UNTIMED_UPDATES = 2  # the first ones allocate memory and capture graphs
_ROUND = 3  # updates between two looks at the clock
_MOST_UPDATES, _MOST_SECONDS = 30, 15


@dataclass(frozen=True)
class Estimate:
    """What a new run would cost. The times leave out validation and checkpoints."""

    timed_updates: int
    update_seconds: float
    tokens_per_second: float  # non-padding target tokens
    epoch_seconds: float
    run: tuple[float, str] | None  # its seconds and the setting that ends it; None if nothing does
    memory_bytes: int  # for each process; on a GPU, this is GPU memory
    run_bytes: int  # the checkpoints and the final model
    prepared_bytes: int


def estimate(config: LoadedConfig) -> Estimate:
    """Time a new run's first updates. This prepares the data as training would, and writes nothing else."""
    on_gpu = training_device().type == "cuda"
    found = resolve(config, read_parent, only_looking=True)
    config, data = with_sampler(found.config, on_gpu), prepare(found.config, found.tokenizers, found.history)
    with connect(config, wandb=False) as distributed:
        inputs = RunInputs(config, data, stored=None, parent=found.parent)
        trainer = build_trainer(inputs, InterruptWatcher(max_time=None, started=0), distributed)
        announce(config, data, trainer.updater, step=0)
        with closing(trainer.loader):
            updates, tokens, seconds = _time_updates(trainer)
        return Estimate(
            timed_updates=updates,
            update_seconds=seconds / updates,
            tokens_per_second=tokens / seconds,
            epoch_seconds=trainer.loader.updates_an_epoch * seconds / updates,
            run=trainer.schedule.duration(seconds / updates),
            memory_bytes=torch.cuda.max_memory_reserved() if on_gpu else psutil.Process().memory_info().rss,
            run_bytes=disk_needs(config, *trainer.updater.model.count_parameters()).total,
            prepared_bytes=sum(file.stat().st_size for file in data.folder.rglob("*") if file.is_file()),
        )


def _time_updates(trainer: Trainer) -> tuple[int, int, float]:
    """Returns the updates that were timed, their target tokens and their seconds."""
    _train(trainer, _UNTIMED_UPDATES)
    began = time.monotonic()
    updates = tokens = 0
    while True:
        tokens += _train(trainer, _ROUND)
        updates += _ROUND
        seconds = time.monotonic() - began
        (enough,) = trainer.distributed.any(updates >= _MOST_UPDATES or seconds >= _MOST_SECONDS)
        if enough:
            return updates, tokens, seconds


def _train(trainer: Trainer, updates: int) -> int:
    """Returns the target tokens, once the device has finished with them."""
    learning_rate = trainer.schedule.lr(1)
    tokens = 0
    for step in range(1, updates + 1):
        update = trainer.loader.next_update()
        trainer.updater.run(update, step, learning_rate)
        tokens += update.target_tokens
    if trainer.loader.device.type == "cuda":
        torch.cuda.synchronize()
    return tokens
