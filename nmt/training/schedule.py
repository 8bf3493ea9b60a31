"""The learning rate, as a function of the update's number alone."""

from nmt.config import ScheduleSettings, parse_duration

_RESERVE = 0.05  # of a time budget, for validation and checkpoints


def learning_rate(update: int, settings: ScheduleSettings, width: int) -> float:
    """Updates count from 1. With no peak of its own, a schedule peaks where the paper's formula does."""
    warmup = settings.warmup
    peak = settings.peak or (width * warmup) ** -0.5
    if update <= warmup:
        return peak * update / warmup
    if settings.kind == "noam":
        return peak * (warmup / update) ** 0.5
    assert settings.end is not None
    return peak * max(0, settings.end + 1 - update) / (settings.end + 1 - warmup)


def end_within_budget(settings: ScheduleSettings, spent: float, seconds_an_update: float) -> int:
    """The update at which schedule.budget will run out, given the seconds that the warm-up took."""
    left = parse_duration(settings.budget or "") - spent
    return settings.warmup + max(1, int(left * (1 - _RESERVE) / seconds_an_update))
