"""A run's validations, and what they say: the best so far, patience, and overfitting."""

from dataclasses import dataclass, field

_NOISE = 0.01  # a dev loss that has levelled off wanders by about this much


@dataclass(frozen=True)
class Validation:
    step: int
    scheduled: bool  # False for the one that ends a run, which must not count if the run is later made longer
    merit: float  # the chosen metric, signed so that higher is better
    dev_loss: float
    train_loss: float


@dataclass
class History:
    validations: list[Validation] = field(default_factory=list)

    def merit_at(self, step: int) -> float | None:
        return next((validation.merit for validation in self.validations if validation.step == step), None)

    def rank(self, step: int) -> int:
        """How many validations were better than the one at `step`."""
        own = self.merit_at(step)
        return sum(own is None or validation.merit > own for validation in self.validations)

    def since_best(self) -> int:
        """Scheduled validations since the last one that improved on all before it."""
        merits = [validation.merit for validation in self.validations if validation.scheduled]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0

    def overfitting_since(self) -> int | None:
        """The update with the lowest dev loss, if two or more were worse since, while the training loss fell."""
        lowest = min(self.validations, key=lambda validation: validation.dev_loss, default=None)
        if lowest is None or lowest in self.validations[-2:]:
            return None
        last = self.validations[-1]
        rose = last.dev_loss > lowest.dev_loss + _NOISE
        return lowest.step if rose and last.train_loss < lowest.train_loss else None
