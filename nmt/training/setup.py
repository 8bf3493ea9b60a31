"""From a Config to a Trainer, for a run that is new, resumed or fine-tuned."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nmt.checkpoints.folder import SavedModel, skeleton
from nmt.checkpoints.info import ModelInfo
from nmt.config import Config, corpus_specs
from nmt.corpus.corpus import credit
from nmt.corpus.provenance import teachers_of
from nmt.data.augment import Augmenter
from nmt.data.loader import TrainLoader, make_sampler
from nmt.data.prepare import Prepared, fill_cache, open_prepared, prepare
from nmt.data.store import TokenStore
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.model.transformer import Transformer
from nmt.runs.folder import RUN_NAMES, disk_needs, lock, require_space
from nmt.runtime.errors import UserError
from nmt.text.tokenizer import Tokenizers
from nmt.training import resume
from nmt.training.announce import announce
from nmt.training.checkpointer import Checkpointer, TrainingState
from nmt.training.distributed import Distributed
from nmt.training.early_stopping import EarlyStopping
from nmt.training.freezing import freeze
from nmt.training.hardware import Hardware
from nmt.training.interrupts import InterruptWatcher
from nmt.training.limits import RunLimits
from nmt.training.memory import require_memory
from nmt.training.metrics import TrainingMetrics
from nmt.training.optim.flat_parameters import FlatParameters
from nmt.training.optim.lr_scheduler import make_scheduler
from nmt.training.optim.optimizer import Optimizer
from nmt.training.parent import inherit, read_parent
from nmt.training.progress_bar import ProgressBar
from nmt.training.schedule_end import announce_end, first_end, later_end
from nmt.training.time_budget import TimeBudget
from nmt.training.tracking import Tracker
from nmt.training.trainer import Trainer
from nmt.training.updater import Updater
from nmt.training.validation import Validator

_SLOW_DISK = 100e6  # bytes a second, until a save has been timed
_SHORTEST_LIMIT = 24  # tokens; a corpus of short phrases should not have every sentence cut


@dataclass(frozen=True)
class RunInputs:
    """What a run begins from."""

    config: Config
    data: Prepared
    stored: resume.StoredRun | None  # the run to resume
    parent: SavedModel | None  # the model that a new run is fine-tuned or transferred from


def read_inputs(config: Config, watcher: InterruptWatcher) -> RunInputs:
    """Prepare the data, and find the run to resume or the parent model. Nothing is written to the run's folder.

    Each rank does this before the ranks connect, so that a long preparation cannot make a collective time out.
    """
    asked = config
    stored = resume.find_stored_run(config)
    _refuse_corpora_in_run(config)
    parent, config = (None, config) if stored else read_parent(config)
    tokenizers = None  # new ones are trained
    if stored:
        config = resume.resumed_config(config, stored.record)
        tokenizers = stored.tokenizers(config.tokenizer.source_bos)
    elif parent and config.run.init_from:
        tokenizers = Tokenizers(parent.tokenizers.source, parent.tokenizers.target, config.tokenizer.source_bos)

    if config.run.max_time:
        data = open_prepared(watcher.within_time(lambda: fill_cache(config, tokenizers)), config)
    else:
        data = prepare(config, tokenizers)
    if stored:
        resume.require_same_data(config, stored.record, data.digest)
        if config.schedule.kind == "linear" and stored.settings["schedule.end"]:
            config = _with_later_end(config, asked, stored, data)
        resume.announce_changes(config, stored.record)
    return RunInputs(config, data, stored, parent)


@contextmanager
def open_trainer(inputs: RunInputs, watcher: InterruptWatcher, distributed: Distributed) -> Iterator[Trainer]:
    """Lock the run's folder, and yield a trainer that is at its newest checkpoint, or at the start."""
    data = inputs.data
    config = choose_automatic_settings(inputs.config, data, distributed.hardware)
    with ExitStack() as stack:

        def take_folder() -> Path | None:
            stack.callback(lock(Path(config.run.dir)).release)
            return resume.checkpoint_to_resume(inputs.config, inputs.stored, data.digest)

        if checkpoint := distributed.on_main(take_folder):
            trainer = _resumed_trainer(checkpoint, config, data, watcher, distributed)
        else:
            model = new_model(inputs, distributed.hardware)
            trainer = build_trainer(model, inputs.parent, config, data, watcher, distributed)
        stack.callback(trainer.loader.close)
        weights = trainer.optimizer.weights
        needs = disk_needs(config, weights.count, weights.frozen_count)
        watcher.save_seconds = needs.checkpoint / _SLOW_DISK
        distributed.on_main(lambda: require_space(Path(config.run.dir), needs))
        announce(config, data, trainer)
        stack.callback(trainer.tracker.close)
        trainer.tracker.start()
        yield trainer


def choose_automatic_settings(config: Config, data: Prepared, hardware: Hardware) -> Config:
    """Settle what is automatic and changes results. A resumed run has these filled in already."""
    train, schedule = config.train, config.schedule
    if train.sampler == "auto":
        packed = hardware.device.type == "cuda" and not train.update_sentences
        config = config.updated({"train.sampler": "packed" if packed else "bucketed"})
    sampler = make_sampler(config, data.train)
    if schedule.kind == "linear" and not (schedule.end or schedule.budget):
        config = config.updated({"schedule.end": first_end(config, len(sampler.plan(0)))})
    return config


def new_model(inputs: RunInputs, hardware: Hardware) -> Transformer:
    """A model with random weights, and over them whatever its parent can give."""
    config, tokenizers = inputs.config, inputs.data.tokenizers
    outline = skeleton(config.model, tokenizers)
    freeze(outline, config.train.freeze)
    require_memory(outline, hardware.device)
    model = Transformer(config.model, tokenizers.source.size, tokenizers.target.size).initialize(config.run.seed)
    if inputs.parent:
        inherit(model, tokenizers, inputs.parent)
    return model


def build_trainer(
    model: Transformer,
    ancestor: SavedModel | None,
    config: Config,
    data: Prepared,
    watcher: InterruptWatcher,
    distributed: Distributed,
    epoch: int = 0,
) -> Trainer:
    """Make each part of a run, and write nothing. `ancestor` is the parent or checkpoint that `model` comes from."""
    augmenter = Augmenter(config, data) if config.is_augmented else None
    loader = TrainLoader(config, data.train, distributed.hardware.device, augmenter, epoch)
    scheduler = make_scheduler(config.schedule, config.model.width)
    limits = RunLimits(config.train, loader, scheduler)
    optimizer = make_optimizer(model, config, distributed)
    weights = optimizer.weights.named(optimizer.model_weights) | optimizer.weights.frozen
    saved_model = SavedModel(_model_info(config, data.train, ancestor), data.tokenizers, weights)
    tracker = Tracker(config, data, distributed)
    return Trainer(
        saved_model=saved_model,
        loader=loader,
        updater=Updater(model, optimizer, loader, config, distributed, limits.last_update),
        optimizer=optimizer,
        scheduler=scheduler,
        limits=limits,
        time_budget=TimeBudget(config.schedule.budget, scheduler, limits, tracker, distributed),
        metrics=TrainingMetrics(distributed, optimizer.loss_scaler),
        progress_bar=ProgressBar(limits),
        tracker=tracker,
        validator=Validator(config, data, distributed, watcher),
        early_stopping=EarlyStopping(config.validate),
        checkpointer=Checkpointer(Path(config.run.dir), config.checkpoint, saved_model, optimizer, distributed),
        watcher=watcher,
        distributed=distributed,
    )


def make_optimizer(model: Transformer, config: Config, distributed: Distributed) -> Optimizer:
    """Move the model to this rank's device, ready to train, and make the optimizer of its weights."""
    hardware = distributed.hardware
    freeze(model, config.train.freeze)
    model.to(hardware.device).train()
    if hardware.device.type == "cpu":
        use_cpu_kernels(model)
    grad_scaler = distributed.accelerator.scaler
    return Optimizer(FlatParameters(model), config.optimizer, config.train.clip_norm, grad_scaler, hardware.dtype)


def _refuse_corpora_in_run(config: Config) -> None:
    own_paths = {Path(config.run.dir).resolve() / name for name in RUN_NAMES}
    for role in ("train", "dev", "test"):
        for corpus in corpus_specs(getattr(config.data, role)):
            for path in (corpus.path, *(corpus.target or ())):
                if Path(path).resolve() in own_paths:
                    raise UserError(f"data.{role}={path} is a file that the run writes. Move it, or rename it.")


def _with_later_end(config: Config, asked: Config, stored: resume.StoredRun, data: Prepared) -> Config:
    step, seconds = stored.progress()
    updates_an_epoch = len(make_sampler(config, data.train).plan(0))
    config = config.updated({"schedule.end": later_end(asked, stored.settings, updates_an_epoch, step, seconds)})
    announce_end(config, asked, stored.settings, step)
    return config


def _resumed_trainer(
    checkpoint: Path, config: Config, data: Prepared, watcher: InterruptWatcher, distributed: Distributed
) -> Trainer:
    state = TrainingState.read(checkpoint)
    epoch = state.trainer["position"]["epoch"]  # so that no earlier one is made in vain
    trainer = build_trainer(state.model.build(), state.model, config, data, watcher, distributed, epoch)
    resume.restore(trainer, state)
    return trainer


def _model_info(config: Config, store: TokenStore, ancestor: SavedModel | None) -> ModelInfo:
    """A model owes credit to its ancestor's corpora, too, and knows the lengths that its ancestor knew."""
    data, source_bos = config.data, config.tokenizer.source_bos
    corpora = dict(credit(corpus) for corpus in corpus_specs(data.train))
    # A few outliers do not teach a length.
    usual = int(np.percentile(store.source.lengths.numpy(), 99.9)) - 1 - source_bos
    longest = min(data.max_length, max(usual, _SHORTEST_LIMIT))
    teachers = {name: terms for corpus in corpus_specs(data.train) for name, terms in teachers_of(corpus).items()}
    parents = {}
    if ancestor:
        corpora = ancestor.info.corpora | corpora
        teachers = ancestor.info.teachers | teachers
        parents = ancestor.info.parents
        longest = max(longest, ancestor.info.max_source_length)
    info = ModelInfo(config.model, config.decode, *data.direction, source_bos, longest, tags=data.tags)
    return replace(info, corpora=corpora, teachers=teachers, parents=parents)
