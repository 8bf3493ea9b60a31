"""Starting or continuing a run: from a Config to a Trainer, and from there to the end."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import ModelInfo
from nmt.config import Config, listed
from nmt.data.corpus import credit
from nmt.data.prepare import Prepared
from nmt.devices import set_up_cpu
from nmt.errors import UserError
from nmt.messages import log, show_messages
from nmt.model.transformer import Transformer
from nmt.training import run_folder
from nmt.training.feed import Feed, make_sampler
from nmt.training.finish import finish, write_summary
from nmt.training.hardware import Hardware, find_hardware
from nmt.training.loop import Trainer
from nmt.training.origin import Origin, find_origin
from nmt.training.parent import inherit
from nmt.training.state import Progress, TrainingState, newest_whole, set_aside_after
from nmt.training.step import Step
from nmt.training.stopping import Interrupted, Stopper
from nmt.training.team import Team
from nmt.training.tracking import Tracker, wandb_modes
from nmt.training.validation import Validator

_SLOW_DISK = 100e6  # bytes a second, until a save has been timed


def train(config: Config) -> Path:
    """Train, or continue the run in `run.dir`, and return that folder. `run.max_time` counts from this call."""
    train_since(config, time.monotonic())
    return Path(config.run.dir)


def train_since(config: Config, started: float) -> dict[str, Any]:
    """Returns the final model's scores, or nothing if the run stopped short."""
    show_messages()
    stopper = Stopper(config.run.max_time, started)
    try:
        origin = find_origin(config, stopper)
    except Interrupted:
        origin = None
    hardware = find_hardware(config.train)
    with Team(hardware, wandb=bool(wandb_modes(config.log.wandb))) as team:
        # A rank that ran out of time joins too, or the others would wait for it.
        (late,) = team.any(origin is None)
        if late or origin is None:
            if team.rank == 0:
                log.warning(
                    "run.max_time ran out before the data was ready. Allow more time, or run nmt prepare first."
                )
            return {}
        with stopper.catching_signals(), open_trainer(origin, stopper, team) as trainer:
            try:
                return finish(trainer, trainer.run())
            except Interrupted as reason:
                write_summary(trainer, str(reason))
                log.info(f"Stopped by {reason} at update {trainer.progress.step}. Run the same command to continue.")
                return {}


@contextmanager
def open_trainer(origin: Origin, stopper: Stopper, team: Team) -> Iterator[Trainer]:
    """Take the run's folder, and restore its newest checkpoint."""
    data, hardware = origin.data, team.hardware
    config = choose_once(origin.config, data, hardware)
    with ExitStack() as stack:
        set_up_cpu(config.run.threads)
        stack.callback(torch.set_flush_denormal, False)
        checkpoint = team.first(lambda: _take_folder(origin, stack))
        state = TrainingState.read(checkpoint) if checkpoint else None
        progress = state.progress if state else Progress()

        feed = Feed(config, data.train, hardware.device, progress.position)
        step = Step(state.model.build() if state else new_model(origin), config, feed, team)
        info = _info(config, state.model if state else origin.parent)
        if state:
            step.optimiser.restore(state.optimiser)
            del state
        stopper.save_seconds = 12 * step.weights.count / _SLOW_DISK
        team.first(lambda: run_folder.require_space(config, step.weights.count))
        run_id = team.first(lambda: run_folder.write_record(config, data))
        announce(config, data, step, progress)

        trackers: list[Tracker] = []
        team.first(lambda: trackers.append(Tracker(config, team.accelerator, run_id, progress.logged_step)))
        for tracker in trackers:
            stack.callback(tracker.close)
        model = SavedModel(info, data.tokenisers, step.weights.named(step.optimiser.result))
        validator = Validator(config, data, team, stopper, hardware.device)
        yield Trainer(config, team, step, model, progress, validator, stopper, next(iter(trackers), None))


def choose_once(config: Config, data: Prepared, hardware: Hardware) -> Config:
    """Settle what is automatic and changes results. A continued run has these filled in already."""
    train, schedule = config.train, config.schedule
    if train.sampler == "auto":
        packed = hardware.device.type == "cuda" and not train.update_sentences
        config = config.updated({"train.sampler": "packed" if packed else "bucketed"})
    sampler = make_sampler(config, data.train)
    if schedule.kind == "linear" and not (schedule.end or schedule.budget):
        end = train.max_epochs * len(sampler.plan(0)) if train.max_epochs else train.max_updates
        if not end or end <= schedule.warmup:
            raise UserError(f"the run ends at update {end}, within schedule.warmup={schedule.warmup}. Shorten that.")
        config = replace(config, schedule=replace(schedule, end=end))
    return config


def _take_folder(origin: Origin, stack: ExitStack) -> Path | None:
    """Lock the folder, and return the checkpoint to continue from."""
    folder = Path(origin.config.run.dir)
    stack.callback(run_folder.lock(folder).release)
    if origin.run not in (None, folder) and not run_folder.read_record(folder):
        run_folder.copy_run(origin.run, folder)
    if not (record := run_folder.read_record(folder)):
        return None
    run_folder.continuing(origin.config, record)  # again: another run may have come and gone during preparation
    run_folder.require_same_data(origin.config, record, origin.data.digest)
    checkpoint = newest_whole(folder)
    set_aside_after(folder, checkpoint)
    return checkpoint


def new_model(origin: Origin) -> Transformer:
    config, tokenisers = origin.config, origin.data.tokenisers
    model = Transformer(config.model, tokenisers.source.size, tokenisers.target.size).initialise(config.run.seed)
    if origin.parent:
        inherit(model, tokenisers, origin.parent)
    return model


def _info(config: Config, earlier: SavedModel | None) -> ModelInfo:
    """A model owes something to the corpora of the model or checkpoint that it starts from, too."""
    data, bos = config.data, config.tokenizer.source_bos
    corpora = (earlier.info.corpora if earlier else {}) | dict(map(credit, listed(data.train)))
    return ModelInfo(
        config.model, config.decode, *data.direction, bos, data.max_length, tags=data.tags, corpora=corpora
    )


def announce(config: Config, data: Prepared, step: Step, progress: Progress) -> None:
    hardware, tokenisers = step.hardware, data.tokenisers
    extras = ", the plain step" * (not step.fast) + ", CUDA graphs" * step.graphs + ", compiled" * step.compiled
    log.info("\n".join([*data.report.notes, f"Data: {data.report.headline()}"]))
    for warning in data.report.warnings if step.team.rank == 0 else []:
        log.warning(warning)
    log.info(
        f"Model: {step.weights.count:,} parameters; "
        f"{tokenisers.source.size:,} source and {tokenisers.target.size:,} target pieces"
    )
    log.info(
        f"Training on {step.team.size} x {hardware.name} (threads: {torch.get_num_threads()}): "
        f"{hardware.precision}, {config.train.sampler} batches, at most {step.micro_tokens:,} tokens at once{extras}; "
        f"{step.feed.updates_an_epoch:,} updates an epoch"
    )
    if hardware.device.type == "cuda" and step.team.size == 1 and (gpus := torch.cuda.device_count()) > 1:
        log.warning(
            f"this run uses 1 of {gpus} GPUs. To use all, write "
            f"'accelerate launch --multi_gpu --num_processes {gpus} -m nmt' in place of 'nmt'."
        )
    if config.schedule.budget and config.schedule.end:
        log.info(f"The cool-down ends at schedule.end={config.schedule.end}, which schedule.budget does not move")
    if progress.step:
        log.info(f"Resuming {config.run.dir} from update {progress.step}")
