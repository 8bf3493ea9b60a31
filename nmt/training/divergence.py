"""Stopping a run that has diverged, before it can be saved over one that had not."""

from nmt.runtime.errors import UserError
from nmt.training.optim.optimizer import Optimizer

MOST_SKIPS_IN_A_ROW = 20
LEAST_LOSS_SCALE = 2**-10
DIVERGED = (
    "Checkpoints from before are intact. Continue with a lower schedule.peak, or with train.precision=fp32 (or bf16)."
)


def require_finite_gradients(optimizer: Optimizer, step: int) -> None:
    """Refuse to go on if no recent update could be applied. A few skipped ones are normal in fp16."""
    skipped = int(optimizer.skipped_in_a_row)
    if skipped >= MOST_SKIPS_IN_A_ROW:
        raise UserError(f"at update {step}, the last {skipped} gradients were not finite. {DIVERGED}")
    if optimizer.loss_scaler.current_scale < LEAST_LOSS_SCALE:
        raise UserError(f"at update {step}, the fp16 loss scale has collapsed. {DIVERGED}")


def require_finite_weights(optimizer: Optimizer, step: int) -> None:
    """Refuse to save weights that hold an infinity or a NaN."""
    if not optimizer.weights.values.isfinite().all():
        raise UserError(f"at update {step}, the weights are not finite, and were not saved. {DIVERGED}")
