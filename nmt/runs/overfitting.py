"""Telling overfitting from a run's validations. Training and the report go by the same rule."""

from collections.abc import Sequence
from typing import NamedTuple

_NOISE = 0.01  # a dev loss that has leveled off wanders by about this much


class Losses(NamedTuple):
    """The two losses at one validation."""

    step: int
    dev: float
    train: float


def overfitting_since(validations: Sequence[Losses]) -> int | None:
    """The update with the lowest dev loss, if two or more were worse since, while the training loss fell."""
    lowest = min(validations, key=lambda validation: validation.dev, default=None)
    if lowest is None or lowest in validations[-2:]:
        return None
    last = validations[-1]
    return lowest.step if last.dev > lowest.dev + _NOISE and last.train < lowest.train else None
