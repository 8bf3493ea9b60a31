"""What a search gives, whichever library does it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hypothesis:
    """A finished translation, in tokens."""

    tokens: list[int]  # without the end token
    score: float  # log-probability, over the length with the end token to the power of the length penalty
