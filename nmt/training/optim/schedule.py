"""The learning rate of each update, and how long the run is. To add a schedule, put a function in `SCHEDULES`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from nmt.config import Config, chosen, parse_duration
from nmt.data.loader import TrainLoader
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log

MAX_UPDATES, MAX_EPOCHS, END, BUDGET = "train.max_updates", "train.max_epochs", "schedule.end", "schedule.budget"
_RESERVE = 0.05  # of the time that is left, for validation and checkpoints
_DECAY_SHARE = 0.4  # of the updates after the warm-up, in the constant schedule
_FIRST_TIMING = 10  # the update after which a budget is first compared with the warm-up


def noam(step: int, warmup: int, end: float) -> float:
    """The paper's schedule: the inverse square root of the step."""
    return (warmup / step) ** 0.5


def linear(step: int, warmup: int, end: float) -> float:
    """A straight line that reaches zero just after the end."""
    return (end + 1 - step) / (end + 1 - warmup)


def constant(step: int, warmup: int, end: float) -> float:
    """The peak for most of the run, and then a straight line to zero: warm-up, stable, decay (WSD)."""
    return min(1.0, linear(step, warmup, end) / _DECAY_SHARE)


# Each gives the learning rate, as a share of its peak, for an update after the warm-up and up to the end.
SCHEDULES: dict[str, Callable[[int, int, float], float]] = {
    "noam": noam,
    "linear": linear,
    "constant": constant,
}
OPEN_ENDED = {"noam"}  # these do not depend on the end, and so ignore `schedule.end`
HOLDS_PEAK = {"constant"}  # these depend on it only in a final decay, so a longer run can resume from before it


def peak_lr(config: Config) -> float:
    """Without `schedule.peak`, the peak of the paper's formula."""
    return config.schedule.peak or (config.model.width * config.schedule.warmup) ** -0.5


def limits_of(config: Config) -> dict[str, float]:
    """The settings that limit a run's length, as far as they are set. The budget is in seconds."""
    train, schedule = config.train, config.schedule
    limits = {
        MAX_UPDATES: train.max_updates,
        MAX_EPOCHS: train.max_epochs,
        END: None if schedule.kind in OPEN_ENDED else schedule.end,
        BUDGET: parse_duration(schedule.budget) if schedule.budget else None,
    }
    return {name: value for name, value in limits.items() if value}


def has_ended(summary: Mapping[str, Any], before: Config, now: Config) -> bool:
    """Whether a run that finished under the settings `before` has no updates left under those of `now`."""
    old, new = limits_of(before), limits_of(now)
    if summary["step"] >= new.get(MAX_UPDATES, math.inf) or summary["epochs"] >= new.get(MAX_EPOCHS, math.inf):
        return True
    return summary["stopped_by"] in (END, BUDGET) and not _raised(old, new)


def has_left_peak(state: Mapping[str, Any]) -> bool:
    """Whether a checkpoint's run has reached the end of a constant peak."""
    return state["schedule"].get("last_step_at_peak") is not None


def _raised(old: dict[str, float], new: dict[str, float]) -> set[str]:
    return {name for name, value in new.items() if value > old.get(name, 0)}


@dataclass(frozen=True)
class End:
    """Where the schedule ends: after an update, or after an epoch, whose last update is not known in advance."""

    setting: str  # the setting that decided this end
    step: int = 0
    epoch: int = 0


class Schedule:
    """Owns the learning rate, the run's end, the time budget, and making a run longer."""

    def __init__(self, config: Config, loader: TrainLoader, state: dict[str, Any] | None = None) -> None:
        """With a checkpoint's `state`, the end is the stored one, or a later one if a limit has been raised."""
        self._decay = chosen(SCHEDULES, "schedule.kind", config.schedule.kind)
        self._open_ended = config.schedule.kind in OPEN_ENDED
        self._holds_peak = config.schedule.kind in HOLDS_PEAK
        self._peak = peak_lr(config)
        self._limits = limits_of(config)
        self._loader = loader
        stored = state["schedule"] if state else {}
        self._wanted_warmup: int = stored.get("warmup", config.schedule.warmup)
        self._warmup = self._wanted_warmup
        self._seconds_to_half_warmup: float = state["seconds_to_half_warmup"] if state else 0.0
        self._stored_end = End(**stored["end"]) if stored.get("end") else None
        self._stored_limits: dict[str, float] = stored.get("limits", {})
        self.last_step_at_peak: int | None = stored.get("last_step_at_peak")  # known once the final decay begins
        self.go_back_to: int | None = None  # an earlier update, from which a run that is made longer should continue

        self._end: End | None = self._stored_end
        if state and self._stored_end:
            self._lengthen(self._stored_end, state)
        else:
            self._end = self._first_end()
        if not state and (ends := [self._end] if self._end else self._stops_of_full_runs()):
            self._fit_warmup(min(map(self._step_of, ends)))

    def announce(self, step: int) -> None:
        """Tell the user if the warm-up was shortened, or if the end has changed since the last launch."""
        if self._warmup != self._wanted_warmup:
            log.info(f"The run is short, so its warm-up takes {self._warmup} updates, and not {self._wanted_warmup}")
        if not (self._end and self._stored_end):
            return
        end, old_end = self._step_of(self._end), self._step_of(self._stored_end)
        if self._end != self._stored_end:
            log.info(
                f"The schedule now ends at update {end}, not {old_end}. Training continues from update {step}, "
                f"with the learning rate of a run of that length: {self.lr(step + 1):.3g}."
            )
        elif any(self._limits.get(name) not in (None, self._stored_limits.get(name)) for name in (END, BUDGET)):
            log.warning(
                f"the schedule still ends at update {old_end}. It is never made shorter, "
                "and a budget cannot make it longer than train.max_updates and train.max_epochs allow."
            )

    def lr(self, step: int) -> float:
        """The learning rate of an update. Updates count from 1."""
        if step <= self._warmup:
            return self._peak * step / self._warmup
        if not (self._end or self._open_ended):  # a budget is about to set it
            return self._peak
        return self._peak * self._decay(step, self._warmup, self._step_of(self._end) if self._end else math.inf)

    @property
    def last_step(self) -> int | None:
        """The run's last update, as far as that is known yet."""
        return min((self._step_of(end) for end in (*self._stops(), self._end) if end), default=None)

    def reason_to_end(self, step: int) -> str | None:
        """The setting that ends the run after this update, if any does."""
        for end in self._stops():
            if step >= self._step_of(end):
                return end.setting
        if self._end and step >= self._step_of(self._end):
            return BUDGET if self._open_ended else END
        return None

    def note_update(self, step: int) -> None:
        """Remember the last update at a constant peak. With an end in epochs, that is not known in advance."""
        if self._holds_peak and self.last_step_at_peak is None and step >= self._warmup:
            self.last_step_at_peak = step if self.lr(step + 1) < self._peak else None

    def duration(self, update_seconds: float) -> tuple[float, str] | None:
        """How many seconds a new run would train at this speed, and the setting that would end it, if any would."""
        times = [(self._step_of(end) * update_seconds, end.setting) for end in (*self._stops(), self._end) if end]
        if self._awaits_timing:
            times.append((self._limits[BUDGET], BUDGET))
        return min(times, default=None)

    def timing_is_due(self, step: int) -> bool:
        """Whether `fit_to_budget` must be called after this update."""
        return self._awaits_timing and step > 0 and (step in (_FIRST_TIMING, self._warmup // 2) or step >= self._warmup)

    def fit_to_budget(self, step: int, update_seconds: float, total_seconds: float) -> None:
        """Time the second half of the warm-up, whose learning rates do not depend on the end. Then choose the end."""
        if step == _FIRST_TIMING < self._warmup // 2 and not self._open_ended:
            rough_end = self._end_of_budget(step, total_seconds, update_seconds / step).step
            self._fit_warmup(max(rough_end, 4 * step))  # the half that is timed must still lie ahead
        if step == self._warmup // 2:
            self._seconds_to_half_warmup = update_seconds
        if step < self._warmup:
            return
        timed_updates = step - self._warmup // 2 if self._seconds_to_half_warmup else step
        pace = (update_seconds - self._seconds_to_half_warmup) / timed_updates
        self._end = min([*self._stops(), self._end_of_budget(step, total_seconds, pace)], key=self._step_of)
        log.info(f"At {pace:.3g} seconds an update, the run ends at update {self.last_step}, by {self._end.setting}")

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps: the warm-up, the end, and the limits under which it was chosen."""
        schedule = {"warmup": self._warmup, "end": self._end and asdict(self._end), "limits": self._limits}
        schedule |= {"last_step_at_peak": self.last_step_at_peak}
        return {"schedule": schedule, "seconds_to_half_warmup": self._seconds_to_half_warmup}

    @property
    def _awaits_timing(self) -> bool:
        return BUDGET in self._limits and not self._end

    def _step_of(self, end: End) -> int:
        return self._loader.updates_to_finish(end.epoch) if end.epoch else end.step

    def _stops(self) -> list[End]:
        """The limits that stop a run wherever its schedule has got to."""
        updates, epochs = int(self._limits.get(MAX_UPDATES, 0)), int(self._limits.get(MAX_EPOCHS, 0))
        return [end for end in (End(MAX_UPDATES, step=updates), End(MAX_EPOCHS, epoch=epochs)) if end.step or end.epoch]

    def _stops_of_full_runs(self) -> list[End]:
        """The limits of the full run. A `train.max_updates` within the warm-up only marks a trial, if others exist."""
        is_trial = len(self._limits) > 1 and self._limits.get(MAX_UPDATES, math.inf) <= self._wanted_warmup
        return [end for end in self._stops() if not (is_trial and end.setting == MAX_UPDATES)]

    def _fit_warmup(self, last_step: int) -> None:
        """A short run must still reach its peak, and have at least half of its updates left to decay."""
        if not self._open_ended:
            self._warmup = min(self._warmup, max(1, last_step // 2))

    def _first_end(self) -> End | None:
        """The end of a new run."""
        if END in self._limits:
            return End(END, step=int(self._limits[END]))
        if self._open_ended or BUDGET in self._limits:
            return None
        if not self._stops():
            raise UserError(
                f"this schedule.kind needs an end, where the learning rate reaches zero. Set {END}, {BUDGET}, "
                f"{MAX_EPOCHS} or {MAX_UPDATES}."
            )
        return min(self._stops_of_full_runs(), key=self._step_of)

    def _end_of_budget(self, step: int, seconds_spent: float, update_seconds: float) -> End:
        seconds_left = self._limits[BUDGET] - seconds_spent
        return End(BUDGET, step=step + max(1, int(seconds_left * (1 - _RESERVE) / update_seconds)))

    def _lengthen(self, stored: End, state: dict[str, Any]) -> None:
        later = self._later_ends(stored, self._stored_limits, state["step"], state["seconds"])
        self._end = max(stored, min(later, key=self._step_of, default=stored), key=self._step_of)
        if self._end != stored:
            if self.last_step_at_peak != state["step"]:
                self.go_back_to = self.last_step_at_peak
            self.last_step_at_peak = None

    def _later_ends(self, stored: End, old_limits: dict[str, float], step: int, seconds: dict[str, float]) -> list[End]:
        """The new ends that follow from limits which have changed since the last launch."""
        if self._limits.get(END, 0) > self._step_of(stored):
            return [End(END, step=int(self._limits[END]))]
        raised = _raised(old_limits, self._limits) - {END}
        ended_by_stop = stored.setting in (MAX_UPDATES, MAX_EPOCHS)
        stop_removed = ended_by_stop and stored.setting not in self._limits and END not in self._limits
        if not (raised or stop_removed):
            return []
        ends = self._stops()
        if BUDGET in self._limits:
            by_budget = self._end_of_budget(step, sum(seconds.values()), seconds["updates"] / step)
            if BUDGET in raised or (ended_by_stop and by_budget.step > self._step_of(stored)):
                ends.append(by_budget)
        return ends
