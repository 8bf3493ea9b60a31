"""A run from start to end: prepare, connect the ranks, train, and write the final model."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PosixPath
from typing import Any

from nmt.config import Config
from nmt.runs.folder import RunFolder
from nmt.runs.logs import read_translations
from nmt.runs.resolve import LoadedConfig
from nmt.runs.resume import changed_settings
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.logging import log, showing_messages
from nmt.runtime.pipes import keeping_pipes
from nmt.runtime.process import restoring_torch, use_threads, without_cudnn_attention
from nmt.training.distributed import Distributed
from nmt.training.early_stopping import is_out_of_patience
from nmt.training.finalize import keep_parent, write_final_model, write_summary
from nmt.training.hardware import find_hardware
from nmt.training.interrupts import Interrupted, InterruptWatcher
from nmt.training.logs.wandb import wandb_modes
from nmt.training.optim.schedule import has_ended
from nmt.training.setup import RunInputs, open_trainer, read_inputs

_TRAINING = threading.Lock()


class RunPath(PosixPath):
    """A run's folder. It is not `finished` if the run was stopped, and the same call would continue it."""

    finished = False


def train(config: Config) -> RunPath:
    """Train, or continue the run in `run.dir`, and return that folder. `run.max_time` counts from this call.

    Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt.
    """
    if not isinstance(config, LoadedConfig):
        raise UserError(f"nmt.train takes settings, not {config!r:.80}. Write nmt.train(nmt.load_config(recipe)).")
    folder = RunPath(config.run.dir)
    folder.finished = bool(train_since(config, time.monotonic()))
    return folder


def train_since(config: LoadedConfig, started: float) -> dict[str, Any]:
    """Train, with `run.max_time` counted from `started`. Returns the final scores, or nothing if it stopped short."""
    watcher = InterruptWatcher(config.run.max_time, started)
    with _only_run_in_process(), showing_messages(), explaining_system_errors(), keeping_pipes():
        try:
            inputs = read_inputs(config, watcher)
        except Interrupted:
            inputs = None  # this rank still connects, or the others would wait for it
        with connect(config, wandb=bool(wandb_modes(config.log.wandb))) as distributed:
            (any_late,) = distributed.any(inputs is None)
            if any_late or not inputs:
                if distributed.rank == 0:
                    log.warning(
                        "run.max_time ran out before the data was ready. Allow more time, or run nmt prepare first."
                    )
                return {}
            result = distributed.on_main(lambda: _result_if_finished(inputs))
            result = result or _train_to_the_end(inputs, watcher, distributed)
    if signal.SIGINT in watcher.signals:
        raise KeyboardInterrupt
    return result


@contextmanager
def connect(config: Config, wandb: bool) -> Iterator[Distributed]:
    """Join the other ranks, and set torch up for training. Afterwards, torch's settings are as they were."""
    hardware = find_hardware(config)
    with restoring_torch(hardware.device), without_cudnn_attention(), Distributed(hardware, wandb) as distributed:
        use_threads(config.run.threads)
        yield distributed


def _train_to_the_end(inputs: RunInputs, watcher: InterruptWatcher, distributed: Distributed) -> dict[str, Any]:
    config = inputs.config
    with watcher.catching_signals(), open_trainer(inputs, watcher, distributed) as trainer:
        try:
            if (config.validate.parent or config.train.lora_rank) and trainer.step == 0:
                keep_parent(config, trainer.saved_model(), trainer.validator, distributed)
            reason = trainer.train()
            log.info(f"Training ended at update {trainer.step}, by {reason}")
            distributed.gather(watcher.check)
            final = write_final_model(config, trainer.step, trainer.validator, distributed)
        except Interrupted as interruption:
            write_summary(config, inputs.data, trainer, str(interruption), final=None)
            log.info(f"Stopped by {interruption} at update {trainer.step}. Run the same command to continue.")
            return {}
        write_summary(config, inputs.data, trainer, reason, final.summary)
        trainer.tracker.conclude(final.scores)
        return final.summary


def _result_if_finished(inputs: RunInputs) -> dict[str, Any] | None:
    """The run's summary, if it is finished and these settings ask for nothing more."""
    config, run = inputs.config, RunFolder(Path(inputs.config.run.dir))
    summary = run.summary()
    if inputs.stored != run or not summary.get("finished") or not (run.path / "model").is_dir():
        return None
    before = run.record().config
    ended = has_ended(summary, before, config) or is_out_of_patience(summary, before.validate, config.validate)
    other_model = any(key.startswith(("decode.", "checkpoint.average")) for key in changed_settings(config, before))
    if not ended or other_model or _has_other_test_set(run, inputs):
        return None
    log.info(
        f"{run.path} finished at update {summary['step']}, by {summary['stopped_by']}, and is left as it is. "
        "To train it further, raise that setting."
    )
    return summary


def _has_other_test_set(run: RunFolder, inputs: RunInputs) -> bool:
    if not inputs.data.test_pairs:
        return False
    if not run.summary().get("test"):
        return True
    scored = read_translations(run.path)
    return bool(scored and [(one.source, one.reference) for one in scored.sentences] != inputs.data.test_pairs)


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
