"""The training loop."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import prune
from nmt.config import Config, parse_duration, parse_size
from nmt.errors import UserError
from nmt.messages import log
from nmt.training.display import Display
from nmt.training.history import Validation
from nmt.training.meter import Meter
from nmt.training.run_folder import write_record
from nmt.training.schedule import end_within_budget, learning_rate
from nmt.training.state import Progress, TrainingState
from nmt.training.step import Step
from nmt.training.stopping import SIGNAL, TIME_LIMIT, Interrupted, Stopper
from nmt.training.team import Team
from nmt.training.tracking import Tracker
from nmt.training.validation import DIVERGED, DevResult, Validator

MOST_SKIPS_IN_A_ROW = 20
LEAST_LOSS_SCALE = 2**-10


@dataclass
class Trainer:
    config: Config
    team: Team
    step: Step
    model: SavedModel  # its weights are views of those being trained, or of their moving average
    progress: Progress
    validator: Validator
    stopper: Stopper
    tracker: Tracker | None  # on rank 0

    def __post_init__(self) -> None:
        self.meter = Meter(self.step, self.progress.totals)
        self.display = Display(self.progress.step, self.step.feed.last_update)
        self._saved_step, self._saved_at = self.progress.step, time.monotonic()

    def run(self) -> str:
        """Train to the end, and return the setting that ended it; or save, and raise Interrupted."""
        try:
            if not self.progress.reviewed:
                self._review()
            while not (reason := self._finished()):
                self.advance()
            return reason
        except Interrupted:
            if self._saved_step != self.progress.step:
                self._collect()
                self._save()
            raise
        finally:
            self.display.close()

    def advance(self) -> None:
        """One turn of the loop."""
        save_by_clock = self._agree_to_go_on()
        if self.config.schedule.budget and not self.config.schedule.end:
            self._time_the_warmup()
        self._update()
        self._review(save_by_clock)

    def _update(self) -> None:
        began, progress = time.monotonic(), self.progress
        update = self.step.feed.next()
        progress.step, progress.reviewed = progress.step + 1, False
        self.meter.count(update)
        self.step(update, progress.step, self._rate())
        self.display.advance()
        self.stopper.update_seconds = time.monotonic() - began

    def _review(self, save: bool = False) -> None:
        """Whatever is due after this update. If nothing is, the host does not wait for the device."""
        config, progress, number = self.config, self.progress, self.progress.step
        last = bool(self._finished())
        validate = last or number % config.validate.every == 0
        write = validate or number % config.log.every == 0
        save = save or last or number % config.checkpoint.every == 0
        if write or save:
            self._collect()
        if write:
            figures = {"train/epoch": self.step.feed.epochs, "train/lr": self._rate(), **self.meter.figures()}
            self.display.show(number, figures)
            dev = self._validate(figures["train/loss"]) if validate else None
            row, sentences = (figures | dev.figures(), dev.sentences) if dev else (figures, [])
            self.team.first(lambda: self.tracker.write(number, row, sentences) if self.tracker else None)
            self.meter.clear()
            progress.logged_step = number
        progress.reviewed = True
        if save or (validate and (progress.history.rank(number) < config.checkpoint.keep_best or self._finished())):
            self._save()

    def _finished(self) -> str | None:
        config, progress = self.config, self.progress
        reached = {
            "train.max_updates": (progress.step, config.train.max_updates),
            "train.max_epochs": (progress.position.epoch, config.train.max_epochs),
            "schedule.end": (progress.step, config.schedule.end if config.schedule.kind == "linear" else None),
            "validate.patience": (progress.history.since_best(), config.validate.patience),
        }
        return next((name for name, (count, limit) in reached.items() if limit and count >= limit), None)

    def _agree_to_go_on(self) -> bool:
        """All ranks stop, or save by the clock, at the same update. Returns whether to save."""
        interval = self.config.checkpoint.every_time
        due = interval is not None and time.monotonic() - self._saved_at > parse_duration(interval)
        signalled, out_of_time, due = self.team.any(self.stopper.signalled, self.stopper.out_of_time, due)
        if signalled or out_of_time:
            raise Interrupted(SIGNAL if signalled else TIME_LIMIT)
        return due

    def _time_the_warmup(self) -> None:
        """Its rates do not depend on schedule.end, so its second half can measure the speed that sets that, once."""
        schedule, progress = self.config.schedule, self.progress
        if progress.step == schedule.warmup // 2:
            self._collect()
            progress.seconds_to_half_warmup = progress.seconds["updates"]
        elif progress.step == schedule.warmup:
            self._collect()
            pace = (progress.seconds["updates"] - progress.seconds_to_half_warmup) / -(-schedule.warmup // 2)
            end = self.team.first(lambda: end_within_budget(schedule, sum(progress.seconds.values()), pace))
            end = max(progress.step + 1, min(end, self.step.feed.last_update or end))
            self.config = self.config.updated({"schedule.end": end})
            self.team.first(lambda: write_record(self.config, self.validator.data))
            self.display.end_at(end)
            log.info(f"At {pace:.3g} seconds an update, schedule.budget={schedule.budget} gives schedule.end={end}")

    def _rate(self) -> float:
        return learning_rate(self.progress.step, self.config.schedule, self.config.model.width)

    def _collect(self) -> None:
        """Catch up with the device, and stop a run that has diverged before it can be saved."""
        self.progress.seconds["updates"] += self.meter.collect()
        optimiser, at = self.step.optimiser, f"at update {self.progress.step}"
        if (skipped := int(optimiser.skipped_in_a_row)) >= MOST_SKIPS_IN_A_ROW:
            raise UserError(f"{at}, the last {skipped} gradients were not finite. {DIVERGED}")
        if optimiser.scaler and optimiser.scaler.get_scale() < LEAST_LOSS_SCALE:
            raise UserError(f"{at}, the fp16 loss scale has collapsed. {DIVERGED}")

    def _validate(self, train_loss: float) -> DevResult:
        began, settings = time.monotonic(), self.config.validate
        history, number = self.progress.history, self.progress.step
        dev, was_overfitting = self.validator.on_dev(self.model, settings.sample), history.overfitting_since()
        scheduled = number % settings.every == 0
        history.validations.append(Validation(number, scheduled, dev.merit(settings.metric), dev.loss, train_loss))
        log.info(f"Dev at update {number}: {dev}" + ("" if history.rank(number) else f" (best {settings.metric})"))
        if (since := history.overfitting_since()) and not was_overfitting:
            log.warning(
                f"overfitting: the dev loss has risen since update {since} while the training loss fell. "
                "The best checkpoint is kept. More data or a higher model.dropout would help."
            )
        self.progress.seconds["validation"] += time.monotonic() - began
        return dev

    def _save(self) -> None:
        began, settings = time.monotonic(), self.config.checkpoint
        progress, run = self.progress, Path(self.config.run.dir)
        if not self.step.weights.values.isfinite().all():
            raise UserError(f"at update {progress.step}, the weights are not finite, and were not saved. {DIVERGED}")
        scheduled, merit = progress.step % settings.every == 0, progress.history.merit_at(progress.step)
        info = replace(self.model.info, steps=(progress.step,), scheduled=scheduled, merit=merit)

        def write() -> None:
            state = TrainingState(replace(self.model, info=info), self.step.optimiser.state(), progress)
            state.write(run, parse_size(settings.shard_size))
            # Older ones stay while this one may be diverging, or is to be written again with its validation.
            if progress.reviewed and not self.step.optimiser.skipped_in_a_row:
                prune(run, settings.keep, settings.keep_best)

        self.team.first(write)
        self._saved_step, self._saved_at = progress.step, time.monotonic()
        self.stopper.save_seconds = self._saved_at - began
        progress.seconds["checkpoints"] += self.stopper.save_seconds
