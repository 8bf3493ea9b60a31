"""The training loop. docs/one-update.md follows one turn of it through the code."""

import time
from dataclasses import dataclass, replace
from typing import Any

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import ModelInfo
from nmt.checkpoints.lora_base import LoraBase
from nmt.corpus.seen import SeenSentences
from nmt.data.loader import TrainLoader
from nmt.model.lora import merge_lora
from nmt.runtime.errors import UserError
from nmt.text.tokenizer import Tokenizers
from nmt.training.checkpointer import Checkpointer, TrainingState
from nmt.training.distributed import Distributed
from nmt.training.early_stopping import EarlyStopping
from nmt.training.interrupts import SIGNAL, TIME_LIMIT, Interrupted, InterruptWatcher
from nmt.training.logs.console import ProgressBar
from nmt.training.logs.files import Tracker
from nmt.training.logs.metrics import TrainingMetrics
from nmt.training.optim.schedule import Schedule
from nmt.training.updater import DIVERGED, Updater
from nmt.training.validation import DevResult, Validator


@dataclass
class Trainer:
    """Calls the parts of a run in order. Each part owns its settings and its state; setup.py builds them."""

    info: ModelInfo
    tokenizers: Tokenizers
    loader: TrainLoader
    schedule: Schedule
    updater: Updater
    metrics: TrainingMetrics
    progress_bar: ProgressBar
    tracker: Tracker
    validator: Validator
    early_stopping: EarlyStopping
    checkpointer: Checkpointer
    watcher: InterruptWatcher
    distributed: Distributed
    seen: SeenSentences | None = None  # a record of the training sentences, which the saved model carries
    lora_base: LoraBase | None = None  # under LoRA, the frozen weights, which checkpoints leave out
    step: int = 0  # the number of updates done
    validated: bool = True  # False until the validation and logging that are due after this update are done

    def train(self) -> str:
        """Train to the end, and return the setting that ended the run; or save, and raise Interrupted."""
        with self.progress_bar.showing(self.step):
            try:
                if not self.validated:  # the last launch was stopped during a validation
                    self.after_update()
                while not (reason := self.finished()):
                    self.stop_if_asked()
                    self.update()
                    self.after_update()
                return reason
            except Interrupted:
                if self.checkpointer.saved_step != self.step:
                    self.save()
                raise

    def update(self) -> None:
        """One update: the next pairs, their gradient, and the optimizer's step."""
        if self.schedule.timing_is_due(self.step):
            self._fit_schedule_to_budget()
        began = time.monotonic()
        update = self.loader.next_update()
        self.step += 1
        self.validated = False
        self.metrics.start_clock()
        self.metrics.add(self.updater.run(update, self.step, self.schedule.lr(self.step)))
        self.schedule.note_update(self.step)
        self.progress_bar.advance()
        self.watcher.update_seconds = time.monotonic() - began

    def after_update(self) -> None:
        """Validate, log and save, as is due. If nothing is, the device's results are not fetched."""
        dev = None
        if self.validator.is_due(self.step) or self.finished():
            dev = self.validate()
        if dev or self.tracker.is_due(self.step):
            self.log(dev)
        self.validated = True
        is_due = self.checkpointer.is_due(self.step, self.early_stopping.rank_of(self.step))
        if is_due or self.step == self.schedule.last_step_at_peak or self.finished():
            self.save()

    def finished(self) -> str | None:
        """The setting that ends the run here, if any does."""
        return self.schedule.reason_to_end(self.step) or self.early_stopping.reason_to_end()

    def stop_if_asked(self) -> None:
        """Stop, or save a timed checkpoint, if any rank asks to. All ranks must do so at the same update."""
        signaled, out_of_time, self.checkpointer.overdue = self.distributed.any(
            bool(self.watcher.signals), self.watcher.out_of_time, self.checkpointer.is_due_by_clock()
        )
        if signaled or out_of_time:
            raise Interrupted(SIGNAL if signaled else TIME_LIMIT)

    def validate(self) -> DevResult:
        """Score the model on the dev set, and count patience."""
        self._collect_metrics()
        began = time.monotonic()
        dev = self.validator.validate(self.saved_model())
        self.early_stopping.record(self.step, dev, self.metrics.row()["train/loss"])
        self.metrics.seconds.validation += time.monotonic() - began
        return dev

    def log(self, dev: DevResult | None) -> None:
        """Write a row of metrics."""
        self._collect_metrics()
        row = {"train/epoch": self.loader.epochs, "train/lr": self.schedule.lr(self.step), **self.metrics.row()}
        self.progress_bar.show(self.step, row)
        self.tracker.write(self.step, row, dev)
        self.metrics.start_row()

    def save(self) -> None:
        """Write a checkpoint. Earlier ones are kept while this one may yet turn out to have diverged."""
        self._collect_metrics()
        began = time.monotonic()
        if not all(parameter.isfinite().all() for parameter in self.updater.model.parameters()):
            raise UserError(f"at update {self.step}, the weights are not finite, and were not saved. {DIVERGED}")
        state = TrainingState(self._model_for_checkpoint(), self.updater.state_dict(), self.state_dict())
        trusted = self.validated and not self.updater.skipped_in_a_row
        self.checkpointer.save(self.step, state, self.early_stopping.score_at(self.step), prune_others=trusted)
        self.watcher.save_seconds = time.monotonic() - began
        self.metrics.seconds.checkpoints += self.watcher.save_seconds

    def saved_model(self) -> SavedModel:
        """The model as it is now, or its EMA. The weights are not copied, except to merge LoRA's adapters."""
        weights = self.updater.ema.weights()
        return SavedModel(self.info, self.tokenizers, merge_lora(weights) if self.lora_base else weights, self.seen)

    def state_dict(self) -> dict[str, Any]:
        """The checkpoint's training.json."""
        state = {"step": self.step, "reviewed": self.validated}
        for part in self.tracker, self.loader, self.metrics, self.early_stopping, self.schedule:
            state |= part.state_dict()
        return state

    def restore(self, state: TrainingState) -> None:
        """Restore the trainer from the checkpoint that the model, the loader and the schedule were built from."""
        self.step = self.checkpointer.saved_step = state.trainer["step"]
        self.validated = state.trainer["reviewed"]
        self.updater.load_state_dict(state.optimizer)
        for part in self.tracker, self.metrics, self.early_stopping:
            part.load_state_dict(state.trainer)

    def _model_for_checkpoint(self) -> SavedModel:
        info = replace(self.info, before_decay=self.step == self.schedule.last_step_at_peak)
        weights = self.updater.ema.weights()
        if self.lora_base:
            info, weights = replace(info, lora_base=self.lora_base.digest), self.lora_base.removed_from(weights)
        return SavedModel(info, self.tokenizers, weights, self.seen)

    def _collect_metrics(self) -> None:
        self.metrics.collect()
        self.updater.require_finite_gradients(self.step)

    def _fit_schedule_to_budget(self) -> None:
        self._collect_metrics()
        seconds = self.distributed.on_main(lambda: self.metrics.seconds)  # each rank has a clock of its own
        self.schedule.fit_to_budget(self.step, seconds.updates, seconds.total)
