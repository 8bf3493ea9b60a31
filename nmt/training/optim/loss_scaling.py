"""Loss scaling for fp16.

Small gradients round to zero in fp16. So the loss is multiplied by a large scale before the backward pass, and the
gradients are divided by it afterwards. The scale is halved when they overflow, and doubled after many that did not.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from nmt.runtime import compat
from nmt.training.optim.flat_parameters import FlatParameters


class LossScaler:
    """Applies Accelerate's GradScaler to the flat gradient. In fp32 and bf16 there is none, and this does nothing."""

    def __init__(self, grad_scaler: torch.amp.GradScaler | None, weights: FlatParameters) -> None:
        self._grad_scaler = grad_scaler
        # A GradScaler sees only the gradients of an optimizer. This one is never stepped, and has them all.
        weights.values.grad = weights.gradients
        self._all_gradients = torch.optim.SGD([weights.values])
        # A GradScaler makes its tensors on first use, and a rank with no batch would never use it.
        self.scale(weights.values.new_zeros(()))

    @property
    def enabled(self) -> bool:
        """Whether losses are scaled."""
        return self._grad_scaler is not None

    @property
    def current_scale(self) -> float:
        """The loss scale. Reading it waits for the device."""
        return self._grad_scaler.get_scale() if self._grad_scaler else 1.0

    def scale(self, loss: Tensor) -> Tensor:
        """The loss times the scale."""
        return self._grad_scaler.scale(loss) if self._grad_scaler else loss

    def unscale_gradients(self) -> None:
        """Divide the gradient by the scale, and note whether it overflowed."""
        if self._grad_scaler:
            self._grad_scaler.unscale_(self._all_gradients)

    def update(self) -> None:
        """Choose the next update's scale."""
        if self._grad_scaler:
            self._grad_scaler.update()

    def abandon_step(self) -> None:
        """Forget a step that broke off, after which the GradScaler would refuse to unscale again."""
        if self._grad_scaler:
            self._grad_scaler.update(new_scale=self.current_scale)

    def state_dict(self) -> dict[str, Tensor]:
        """What a checkpoint keeps of the scaler."""
        if not self._grad_scaler:
            return {}
        scale, since_overflow = compat.scaler_state(self._grad_scaler)
        return {"loss_scale": torch.tensor(scale), "since_overflow": torch.tensor(since_overflow)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Go on from a checkpoint, which has no scale if the run began in another precision."""
        if self._grad_scaler and "loss_scale" in state:
            compat.set_scaler_state(self._grad_scaler, float(state["loss_scale"]), int(state["since_overflow"]))
