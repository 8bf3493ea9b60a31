"""A run from start to end: prepare, connect the ranks, train, and write the final model."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nmt.config import Config
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.logging import log, showing_messages
from nmt.runtime.pipes import keeping_pipes
from nmt.runtime.process import restoring_torch, use_threads, without_cudnn_attention
from nmt.training.distributed import Distributed
from nmt.training.finalize import keep_parent, write_final_model
from nmt.training.finished import stored_result
from nmt.training.hardware import find_hardware
from nmt.training.interrupts import Interrupted, InterruptWatcher
from nmt.training.setup import RunInputs, open_trainer, read_inputs
from nmt.training.summary import write_summary
from nmt.training.wandb_logger import wandb_modes

_TRAINING = threading.Lock()


def train(config: Config) -> Path:
    """Train, or continue the run in `run.dir`, and return that folder. `run.max_time` counts from this call."""
    if not isinstance(config, Config):
        raise UserError(f"nmt.train takes settings, not {config!r:.80}. Write nmt.train(nmt.load_config(recipe)).")
    train_since(config, time.monotonic())
    return Path(config.run.dir)


def train_since(config: Config, started: float) -> dict[str, Any]:
    """Train, with `run.max_time` counted from `started`. Returns the final scores, or nothing if it stopped short."""
    with _only_run_in_process(), showing_messages(), explaining_system_errors(), keeping_pipes():
        watcher = InterruptWatcher(config.run.max_time, started)
        try:
            inputs = read_inputs(config, watcher)
        except Interrupted:
            inputs = None  # this rank still connects, or the others would wait for it
        with connect(config, wandb=bool(wandb_modes(config.log.wandb))) as distributed:
            (any_late,) = distributed.any(inputs is None)
            if inputs and not any_late:
                result = distributed.on_main(lambda: _result_if_finished(inputs))
                return result or _train_to_the_end(inputs, watcher, distributed)
            if distributed.rank == 0:
                log.warning(
                    "run.max_time ran out before the data was ready. Allow more time, or run nmt prepare first."
                )
            return {}


@contextmanager
def connect(config: Config, wandb: bool) -> Iterator[Distributed]:
    """Join the other ranks, and set torch up for training. Afterwards, torch's settings are as they were."""
    hardware = find_hardware(config.train)
    with restoring_torch(hardware.device), without_cudnn_attention(), Distributed(hardware, wandb) as distributed:
        use_threads(config.run.threads)
        yield distributed


def _result_if_finished(inputs: RunInputs) -> dict[str, Any] | None:
    folder = Path(inputs.config.run.dir)
    if not inputs.stored or inputs.stored.folder != folder:
        return None
    if result := stored_result(inputs.config, inputs.stored, inputs.data):
        log.info(
            f"{folder} finished at update {result['step']}, by {result['stopped_by']}, and is left as it is. "
            "To train it further, raise that setting."
        )
    return result


def _train_to_the_end(inputs: RunInputs, watcher: InterruptWatcher, distributed: Distributed) -> dict[str, Any]:
    folder, pairs = Path(inputs.config.run.dir), inputs.data.report.kept
    with watcher.catching_signals(), open_trainer(inputs, watcher, distributed) as trainer:
        try:
            if inputs.config.validate.parent and trainer.step == 0:
                keep_parent(inputs.config, trainer.saved_model, trainer.validator, distributed)
            reason = trainer.train()
            log.info(f"Training ended at update {trainer.step}, by {reason}")
            distributed.gather(watcher.check)
            final = write_final_model(inputs.config, trainer.step, trainer.validator, distributed)
        except Interrupted as interruption:
            write_summary(folder, trainer, pairs, str(interruption), final=None)
            log.info(f"Stopped by {interruption} at update {trainer.step}. Run the same command to continue.")
            return {}
        write_summary(folder, trainer, pairs, reason, final.summary)
        trainer.tracker.conclude(final.scores)
        return final.summary


@contextmanager
def _only_run_in_process() -> Iterator[None]:
    """Two runs would share torch's random state and Accelerate's settings, and both would get other weights."""
    if not _TRAINING.acquire(blocking=False):
        raise UserError(
            "this process is already training a model. Wait for it, or start the second in its own process."
        )
    try:
        yield
    finally:
        _TRAINING.release()
