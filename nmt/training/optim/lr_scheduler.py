"""Learning-rate schedulers. The rate depends on the update's number alone, so a checkpoint need not store it."""

from dataclasses import dataclass

from nmt.config import ScheduleSettings


@dataclass
class NoamScheduler:
    """The paper's schedule: a linear warm-up, and then a rate that falls as the inverse square root of the step."""

    peak: float
    warmup: int
    end = None  # the rate never reaches zero

    def learning_rate(self, step: int) -> float:
        """The rate of an update. Updates count from 1."""
        if step <= self.warmup:
            return self.peak * step / self.warmup
        return self.peak * (self.warmup / step) ** 0.5


@dataclass
class LinearScheduler:
    """A linear warm-up, and then the cool-down: a straight line that reaches zero just after update `end`."""

    peak: float
    warmup: int
    end: int | None  # None during a warm-up that a TimeBudget is timing

    def learning_rate(self, step: int) -> float:
        """The rate of an update. Updates count from 1."""
        if step <= self.warmup:
            return self.peak * step / self.warmup
        assert self.end is not None
        updates_left = max(0, self.end + 1 - step)
        return self.peak * updates_left / (self.end + 1 - self.warmup)


Scheduler = NoamScheduler | LinearScheduler


def make_scheduler(settings: ScheduleSettings, model_width: int) -> Scheduler:
    """The scheduler that `schedule.kind` names. Without `schedule.peak`, it peaks where the paper's formula does."""
    peak = settings.peak or (model_width * settings.warmup) ** -0.5
    if settings.kind == "noam":
        return NoamScheduler(peak, settings.warmup)
    return LinearScheduler(peak, settings.warmup, settings.end)
