"""The learning rate, as a function of the update's number alone."""

from nmt.config import ScheduleSettings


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
