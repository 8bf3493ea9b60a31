"""The training loop. docs/one-update.md follows one turn of it through the code."""

import time
from dataclasses import dataclass
from typing import Any

from nmt.checkpoints.folder import SavedModel
from nmt.data.loader import TrainLoader
from nmt.training.checkpointer import Checkpointer
from nmt.training.distributed import Distributed
from nmt.training.divergence import require_finite_gradients
from nmt.training.early_stopping import EarlyStopping
from nmt.training.interrupts import SIGNAL, TIME_LIMIT, Interrupted, InterruptWatcher
from nmt.training.limits import RunLimits
from nmt.training.metrics import TrainingMetrics
from nmt.training.optim.lr_scheduler import Scheduler
from nmt.training.optim.optimizer import Optimizer
from nmt.training.progress_bar import ProgressBar
from nmt.training.time_budget import TimeBudget
from nmt.training.tracking import Tracker
from nmt.training.updater import Updater
from nmt.training.validation import DevResult, Validator


@dataclass
class Trainer:
    """Calls the parts of a run in order. Each part owns its settings and its state; setup.py builds them."""

    saved_model: SavedModel  # its weights are views of those being trained, or of their moving average
    loader: TrainLoader
    updater: Updater
    optimizer: Optimizer
    scheduler: Scheduler
    limits: RunLimits
    time_budget: TimeBudget
    metrics: TrainingMetrics
    progress_bar: ProgressBar
    tracker: Tracker
    validator: Validator
    early_stopping: EarlyStopping
    checkpointer: Checkpointer
    watcher: InterruptWatcher
    distributed: Distributed
    step: int = 0  # the number of updates done
    reviewed: bool = True  # False until the logging and validation that are due after this update are done

    def train(self) -> str:
        """Train to the end, and return the setting that ended the run; or save, and raise Interrupted."""
        with self.progress_bar.showing(self.step):
            try:
                if not self.reviewed:  # the run was interrupted during this update's validation
                    self._review()
                while not (reason := self._reason_to_end()):
                    self.advance()
                return reason
            except Interrupted:
                if self.checkpointer.saved_step != self.step:
                    self._collect_metrics()
                    self._save()
                raise

    def advance(self) -> None:
        """One turn of the loop."""
        save_by_clock = self._agree_to_go_on()
        if self.time_budget.is_due(self.step):
            self._collect_metrics()
            self.time_budget.measure(self.step, self.metrics.seconds)
        self._train_step()
        self._review(save_by_clock)

    def _train_step(self) -> None:
        """One update: the next pairs, their gradient, and the optimizer's step."""
        began = time.monotonic()
        update = self.loader.next_update()
        self.step += 1
        self.reviewed = False
        self.metrics.start_clock()
        result = self.updater.run(update, self.step, self.scheduler.learning_rate(self.step))
        self.metrics.add(update, result)
        self.progress_bar.advance()
        self.watcher.update_seconds = time.monotonic() - began

    def _review(self, save_by_clock: bool = False) -> None:
        """Validate, log and save, as is due after this update. If nothing is, the device's results are not fetched."""
        last = self._reason_to_end() is not None
        validate = last or self.validator.is_due(self.step)
        write_row = validate or self.tracker.is_due(self.step)
        save = last or save_by_clock or self.checkpointer.is_due(self.step)
        if write_row or save:
            self._collect_metrics()
        if write_row:
            self._write_row(validate)
        self.reviewed = True
        among_best = validate and self.checkpointer.keeps(self.early_stopping.better_than(self.step))
        if save or among_best or self.early_stopping.should_stop():
            self._save()

    def state_dict(self) -> dict[str, Any]:
        """The checkpoint's training.json. The optimizer's state is tensors, and is stored beside it."""
        state = {"step": self.step, "reviewed": self.reviewed}
        for part in self._parts_with_state():
            state |= part.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self.step = state["step"]
        self.reviewed = state["reviewed"]
        self.checkpointer.saved_step = self.step
        for part in self._parts_with_state():
            part.load_state_dict(state)

    def _parts_with_state(self) -> tuple[Tracker, TrainLoader, TrainingMetrics, EarlyStopping, TimeBudget]:
        return self.tracker, self.loader, self.metrics, self.early_stopping, self.time_budget

    def _reason_to_end(self) -> str | None:
        if limit := self.limits.reached(self.step):
            return limit
        return "validate.patience" if self.early_stopping.should_stop() else None

    def _agree_to_go_on(self) -> bool:
        """All ranks must stop, or save by the clock, at the same update. Returns whether to save."""
        signaled, out_of_time, save_by_clock = self.distributed.any(
            self.watcher.signaled, self.watcher.out_of_time, self.checkpointer.is_due_by_clock()
        )
        if signaled or out_of_time:
            raise Interrupted(SIGNAL if signaled else TIME_LIMIT)
        return save_by_clock

    def _collect_metrics(self) -> None:
        self.metrics.collect()
        require_finite_gradients(self.optimizer, self.step)

    def _write_row(self, validate: bool) -> None:
        row = {"train/epoch": self.loader.epochs, "train/lr": self.scheduler.learning_rate(self.step)}
        row |= self.metrics.row()
        self.progress_bar.show(self.step, row)
        sentences = []
        if validate:
            dev = self._validate(row["train/loss"])
            row |= dev.row()
            sentences = dev.sentences
        self.tracker.write(self.step, row, sentences)
        self.metrics.start_row()

    def _validate(self, train_loss: float) -> DevResult:
        began = time.monotonic()
        dev = self.validator.validate(self.saved_model)
        self.early_stopping.record(self.step, dev, train_loss)
        self.metrics.seconds.validation += time.monotonic() - began
        return dev

    def _save(self) -> None:
        began = time.monotonic()
        dev_score = self.early_stopping.score_at(self.step)
        self.checkpointer.save(self.step, self.state_dict(), dev_score, complete=self.reviewed)
        self.watcher.save_seconds = time.monotonic() - began
        self.metrics.seconds.checkpoints += self.watcher.save_seconds
