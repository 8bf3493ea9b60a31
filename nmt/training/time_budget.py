"""Fitting a linear schedule to `schedule.budget`, so that the cool-down ends when the time does."""

from dataclasses import dataclass
from typing import Any

from nmt.config import parse_duration
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.logging import log
from nmt.training.distributed import Distributed
from nmt.training.limits import RunLimits
from nmt.training.metrics import Seconds
from nmt.training.optim.lr_scheduler import LinearScheduler, Scheduler
from nmt.training.tracking import Tracker

_RESERVE = 0.05  # of the time that is left, for validation and checkpoints


@dataclass
class TimeBudget:
    """Times the second half of the warm-up, whose rates do not depend on the end, and then chooses the end, once."""

    budget: str | None
    scheduler: Scheduler
    limits: RunLimits
    tracker: Tracker
    distributed: Distributed
    seconds_to_half_warmup: float = 0

    def is_due(self, step: int) -> bool:
        """Whether `measure` must be called after this update."""
        choosing = self.budget is not None and self.scheduler.end is None
        return choosing and step in (self.scheduler.warmup // 2, self.scheduler.warmup)

    def measure(self, step: int, seconds: Seconds) -> None:
        """Note the time halfway through the warm-up. At its end, tell the scheduler where to end."""
        assert self.budget and isinstance(self.scheduler, LinearScheduler)
        warmup = self.scheduler.warmup
        if step < warmup:
            self.seconds_to_half_warmup = seconds.updates
            return
        pace = (seconds.updates - self.seconds_to_half_warmup) / ceil_div(warmup, 2)
        seconds_left = parse_duration(self.budget) - seconds.total
        end = self.distributed.on_main(lambda: end_within_budget(warmup, seconds_left, pace))
        if self.limits.last_update:
            end = max(warmup + 1, min(end, self.limits.last_update))
        self.scheduler.end = end
        self.tracker.record_setting("schedule.end", end)
        log.info(f"At {pace:.3g} seconds an update, schedule.budget={self.budget} gives schedule.end={end}")

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the measurement. The end itself is in run.json."""
        return {"seconds_to_half_warmup": self.seconds_to_half_warmup}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint, which may hold no measurement."""
        self.seconds_to_half_warmup = state.get("seconds_to_half_warmup", 0)


def end_within_budget(step: int, seconds_left: float, seconds_an_update: float) -> int:
    """The update at which the time will run out, if `seconds_left` remain after update `step`."""
    updates_left = int(seconds_left * (1 - _RESERVE) / seconds_an_update)
    return step + max(1, updates_left)
