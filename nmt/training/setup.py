"""From a Config to a Trainer, for a run that is new, resumed or fine-tuned."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from nmt.checkpoints.folder import SavedModel, meta_model
from nmt.checkpoints.info import ModelInfo
from nmt.checkpoints.lora_base import LoraBase
from nmt.config import Config, corpus_specs
from nmt.corpus.corpus import credit
from nmt.corpus.provenance import teachers_of
from nmt.data.lexical_embeddings import CONTEXT_VECTORS_FILE, move_embeddings
from nmt.data.loader import TrainLoader
from nmt.data.prepare import Prepared, fill_cache, open_prepared, prepare
from nmt.data.store import TokenStore
from nmt.decoding.check import require_cache_agrees
from nmt.model.cpu_kernels import use_cpu_kernels
from nmt.model.transformer import VOCABULARY_WEIGHTS, Transformer
from nmt.runs import resume
from nmt.runs.folder import RUN_NAMES, RunFolder, disk_needs
from nmt.runs.resolve import LoadedConfig, resolve, with_sampler
from nmt.runtime.errors import UserError
from nmt.runtime.launcher import is_main_process
from nmt.runtime.logging import log
from nmt.training.checkpointer import Checkpointer, TrainingState
from nmt.training.distributed import Distributed
from nmt.training.early_stopping import EarlyStopping
from nmt.training.finetune import choose_what_learns, inherit, read_parent, warn_of_other_languages
from nmt.training.hardware import training_device
from nmt.training.interrupts import InterruptWatcher
from nmt.training.logs.console import ProgressBar, announce
from nmt.training.logs.files import Tracker
from nmt.training.logs.metrics import TrainingMetrics
from nmt.training.memory import require_memory
from nmt.training.new_tokens import predict_new_embeddings
from nmt.training.optim.schedule import Schedule, has_left_peak
from nmt.training.trainer import Trainer
from nmt.training.updater import Updater
from nmt.training.validation import Validator

_SLOW_DISK = 100e6  # bytes a second, until a save has been timed
_SHORTEST_LIMIT = 24  # tokens; a corpus of short phrases should not have every sentence cut


@dataclass
class RunInputs:
    """What a run begins from."""

    config: LoadedConfig
    data: Prepared
    stored: RunFolder | None  # the run to resume
    parent: SavedModel | None  # the model that a new run is fine-tuned or transferred from


def read_inputs(config: LoadedConfig, watcher: InterruptWatcher) -> RunInputs:
    """Prepare the data, and find the run to resume or the parent model. Nothing is written to the run's folder.

    Each rank does this before the ranks connect, so that a long preparation cannot make a collective time out.
    """
    # A GPU that torch cannot use is refused first. That starts CUDA, which a forked process could then not use.
    if not (config.run.max_time and config.data.min_similarity):
        training_device()
    _refuse_corpora_in_run(config)
    found = resolve(config, read_parent)
    config, stored = found.config, found.stored
    resume.require_resumable(config, stored)
    if found.parent and config.run.init_from and is_main_process():
        warn_of_other_languages(config, found.parent)
    if config.run.max_time:
        data = open_prepared(watcher.within_time(lambda: fill_cache(config, found.tokenizers, found.history)), config)
    else:
        data = prepare(config, found.tokenizers, found.history)
    if stored:
        record = stored.record()
        resume.require_same_data(config, record, data.digest)
        if config.recipe.is_outdated:
            log.info(
                "This run continues with its own recipe, as it was saved, which differs from the current "
                f"{config.recipe.name}. "
                "To change a setting, give it as key=value."
            )
        resume.announce_changes(config, record.config)
    return RunInputs(config, data, stored, found.parent)


@contextmanager
def open_trainer(inputs: RunInputs, watcher: InterruptWatcher, distributed: Distributed) -> Iterator[Trainer]:
    """Lock the run's folder, and yield a trainer that is at its newest checkpoint, or at the start."""
    config = with_sampler(inputs.config, distributed.hardware.device.type == "cuda")
    run = RunFolder(Path(config.run.dir))
    with ExitStack() as stack:

        def take_folder() -> Path | None:
            stack.callback(run.lock().release)
            return resume.checkpoint_to_resume(config, inputs.stored, inputs.data.digest)

        checkpoint = distributed.on_main(take_folder)
        state = TrainingState.read(checkpoint, run) if checkpoint else None
        if state and (step := _step_to_go_back_to(config, inputs.data, state)):
            checkpoint = distributed.on_main(lambda: resume.go_back(run, step))
            state = TrainingState.read(checkpoint, run)
        trainer = build_trainer(replace(inputs, config=config), watcher, distributed, state)
        state = inputs.parent = None  # copies of the weights, which would otherwise stay for the whole run
        stack.callback(trainer.loader.close)
        needs = disk_needs(config, *trainer.updater.model.count_parameters())
        watcher.save_seconds = needs.checkpoint / _SLOW_DISK
        distributed.on_main(lambda: run.require_space(needs))
        announce(config, inputs.data, trainer.updater, trainer.step)
        trainer.schedule.announce(trainer.step)
        stack.callback(trainer.tracker.close)
        trainer.tracker.start()
        yield trainer


def build_trainer(
    inputs: RunInputs, watcher: InterruptWatcher, distributed: Distributed, state: TrainingState | None = None
) -> Trainer:
    """Make each part of a run, at a checkpoint's `state` or else at the start. Nothing is written."""
    config, data, hardware = inputs.config, inputs.data, distributed.hardware
    model = _resumed_model(state.model, config) if state else _new_model(inputs, distributed)
    require_cache_agrees(model.eval())
    lora_base = LoraBase.of(model) if config.train.lora_rank else None
    model.to(hardware.device).train()
    if hardware.device.type == "cpu":
        use_cpu_kernels(model)

    loader = TrainLoader(config, data, hardware.device, state.trainer if state else None)
    schedule = Schedule(config, loader, state.trainer if state else None)
    trainer = Trainer(
        info=_model_info(config, data.train, state.model if state else inputs.parent),
        tokenizers=data.tokenizers,
        loader=loader,
        schedule=schedule,
        updater=Updater(model, loader, config, distributed, schedule.last_step),
        metrics=TrainingMetrics(distributed),
        progress_bar=ProgressBar(schedule),
        tracker=Tracker(config, data, distributed),
        validator=Validator(config, data, distributed, watcher),
        early_stopping=EarlyStopping(config.validate),
        checkpointer=Checkpointer(Path(config.run.dir), config.checkpoint, distributed),
        watcher=watcher,
        distributed=distributed,
        seen=data.seen,
        lora_base=lora_base,
    )
    if state:
        trainer.restore(state)
    return trainer


def _step_to_go_back_to(config: Config, data: Prepared, state: TrainingState) -> int | None:
    """A run that is made longer after its learning-rate decay has begun resumes from before the decay."""
    if not has_left_peak(state.trainer):
        return None
    with closing(TrainLoader(config, data, torch.device("cpu"), state.trainer)) as loader:
        return Schedule(config, loader, state.trainer).go_back_to


def _new_model(inputs: RunInputs, distributed: Distributed) -> Transformer:
    """A new model with random weights, overwritten by the parent's if there is a parent."""
    config, tokenizers = inputs.config, inputs.data.tokenizers
    outline = meta_model(config.model, tokenizers)
    choose_what_learns(outline, config)
    require_memory(outline, distributed.hardware.device)
    torch.default_generator.manual_seed(config.run.seed)  # for any weight that `initialize` does not know
    model = Transformer(config.model, tokenizers.source.size, tokenizers.target.size).initialize(config.run.seed)
    inherited = inherit(model, tokenizers, inputs.parent) if inputs.parent else None
    if config.starts_lexical:
        _give_lexical_embeddings(model, inherited, inputs.data, distributed)
    choose_what_learns(model, config)
    return model


def _give_lexical_embeddings(
    model: Transformer, inherited: tuple[list[int], list[int]] | None, data: Prepared, distributed: Distributed
) -> None:
    """One rank computes them for all, since another machine's cache may hold another SVD."""
    source, target = model.source_matrix.detach(), model.embedding.detach()
    weights = [weight.detach() for name, weight in model.named_parameters() if name in VOCABULARY_WEIGHTS]

    def find() -> list[np.ndarray]:
        assert data.lexical_table
        translations = data.lexical_table.matrix(len(source), len(target))
        context_vectors = np.load(data.folder / CONTEXT_VECTORS_FILE)
        if inherited:
            predict_new_embeddings(model, inherited, context_vectors, translations)
        else:
            move_embeddings(source, target, context_vectors, translations)
        return [weight.numpy() for weight in weights]

    for weight, found in zip(weights, distributed.on_main(find), strict=True):
        weight.copy_(torch.from_numpy(found))


def _resumed_model(saved: SavedModel, config: Config) -> Transformer:
    """The model of a checkpoint, with any LoRA adapters still apart from the frozen weights."""
    model = meta_model(saved.info.model, saved.tokenizers)
    choose_what_learns(model, config)
    return saved.load_into(model)


def _refuse_corpora_in_run(config: Config) -> None:
    own_paths = {Path(config.run.dir).resolve() / name for name in RUN_NAMES}
    for role in ("train", "dev", "test"):
        for corpus in corpus_specs(getattr(config.data, role)):
            for path in (corpus.path, *(corpus.target or ())):
                if Path(path).resolve() in own_paths:
                    raise UserError(f"data.{role}={path} is a file that the run writes. Move it, or rename it.")


def _model_info(config: Config, store: TokenStore, ancestor: SavedModel | None) -> ModelInfo:
    """Describe the model. Its corpora and its longest source length include its parent's."""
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
