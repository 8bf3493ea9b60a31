"""Early stopping, choosing the best validation, and detecting overfitting."""

from dataclasses import asdict, dataclass
from typing import Any

from nmt.config import ValidateSettings
from nmt.runs.analysis import Losses, overfitting_since
from nmt.runtime.logging import log
from nmt.training.validation import DevResult

PATIENCE = "validate.patience"


@dataclass(frozen=True)
class Validation:
    """One validation, as a checkpoint stores it."""

    step: int
    scheduled: bool  # False for the one that ends a run, which must not count if the run is later made longer
    merit: float  # the dev score that `validate.metric` names, signed so that higher is better
    dev_loss: float
    train_loss: float


class EarlyStopping:
    """Keeps every validation, and stops the run after `validate.patience` of them without a new best."""

    def __init__(self, settings: ValidateSettings) -> None:
        self.settings = settings
        self.validations: list[Validation] = []

    def record(self, step: int, dev: DevResult, train_loss: float) -> None:
        """Add a validation, and tell the user what it shows."""
        metric = self.settings.metric
        was_overfitting = self.overfitting_since()
        scheduled = step % self.settings.every == 0
        self.validations.append(Validation(step, scheduled, dev.score(metric), dev.loss, train_loss))
        praise = f" (best {metric})" if self.rank_of(step) == 0 else ""
        log.info(f"Dev at update {step}: {dev}{praise}")
        if (since := self.overfitting_since()) and not was_overfitting:
            log.warning(
                f"overfitting: the dev loss has risen since update {since} while the training loss fell. "
                "The best checkpoint is kept. More data or a higher model.dropout would help."
            )

    def reason_to_end(self) -> str | None:
        """The setting's name, once patience has run out."""
        return PATIENCE if self.settings.patience and self.since_best() >= self.settings.patience else None

    def since_best(self) -> int:
        """How many scheduled validations came after the last one that improved on all before it."""
        scores = [validation.merit for validation in self.validations if validation.scheduled]
        if not scores:
            return 0
        return len(scores) - 1 - scores.index(max(scores))

    def best_step(self) -> int | None:
        """The update with the best dev score. A tie goes to the later one."""
        best = max(reversed(self.validations), key=lambda validation: validation.merit, default=None)
        return best.step if best else None

    def score_at(self, step: int) -> float | None:
        """The dev score of an update, if it was validated."""
        return next((validation.merit for validation in self.validations if validation.step == step), None)

    def rank_of(self, step: int) -> int | None:
        """How many validations were better than the one at `step`, if there was one."""
        score = self.score_at(step)
        return None if score is None else sum(validation.merit > score for validation in self.validations)

    def overfitting_since(self) -> int | None:
        """The update after which the model has been overfitting, if it is."""
        return overfitting_since([Losses(one.step, one.dev_loss, one.train_loss) for one in self.validations])

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the validations."""
        return {"history": {"validations": [asdict(validation) for validation in self.validations]}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state from a checkpoint."""
        self.validations = [Validation(**stored) for stored in state["history"]["validations"]]


def is_out_of_patience(summary: dict[str, Any], before: ValidateSettings, now: ValidateSettings) -> bool:
    """Whether patience ended a run under the settings `before`, and has not been raised since."""
    return summary["stopped_by"] == PATIENCE and bool(now.patience and now.patience <= (before.patience or 0))
