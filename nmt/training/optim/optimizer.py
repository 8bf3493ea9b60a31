"""The optimizer's step: unscaling, clipping, AdamW, Muon and the moving average.

The step never asks the host a question, not even whether the gradient is finite, so a CUDA graph can hold it. That is
why its rate, its counters and its results are tensors that stay in place.
"""

from collections.abc import Mapping
from functools import partial

import torch
from torch import Tensor

from nmt.config import OptimizerSettings
from nmt.runtime import compat
from nmt.training.optim.flat_parameters import FlatParameters
from nmt.training.optim.loss_scaling import LossScaler
from nmt.training.optim.muon import muon_step, orthogonalize, orthogonalize_together


class Optimizer:
    """AdamW for all the weights, or Muon for the layers' matrices and AdamW for the rest."""

    def __init__(
        self,
        weights: FlatParameters,
        settings: OptimizerSettings,
        clip_norm: float,
        grad_scaler: torch.amp.GradScaler | None,
        dtype: torch.dtype,
    ) -> None:
        self.weights = weights
        self.settings = settings
        self.clip_norm = clip_norm
        self.loss_scaler = LossScaler(grad_scaler, weights)
        self.moments = {name: torch.zeros_like(weights.values) for name in ("exp_avg", "exp_avg_sq")}
        # What is validated and saved as the model: the moving average, or else the weights themselves.
        self.model_weights = weights.values.clone() if settings.moving_average else weights.values

        self.learning_rate = weights.values.new_zeros(())
        self.grad_norm = weights.values.new_zeros(())  # of the last step; 0 if it was skipped
        self.skipped = weights.values.new_zeros(())  # 1 if the last step was skipped
        self.skipped_in_a_row = weights.values.new_zeros(())
        self.applied = weights.values.new_zeros(())  # how many steps were not skipped

        self._adam = self._make_adam()
        # Between GPUs, exchanging Muon's results would cost what sharing its work saves.
        together = weights.values.is_cpu and torch.distributed.is_initialized()
        self._orthogonalize = partial(orthogonalize_together if together else orthogonalize, dtype=dtype)

    def step(self) -> None:
        """Move the weights by their gradient, or skip the update if any of the gradient is not finite."""
        self.loss_scaler.unscale_gradients()
        norm = self.weights.gradient_norm()
        self.skipped.copy_(~norm.isfinite())
        excess = (norm / self.clip_norm).clamp(min=1) if self.clip_norm else None  # clipping divides by this

        compat.fused_adam_step(self._adam, divisor=excess, skip=self.skipped)
        if self.settings.kind == "muon":
            self._muon_step(excess)
        if self.settings.moving_average:
            self._update_moving_average(self.settings.moving_average)

        self.loss_scaler.update()
        self.applied.add_(1 - self.skipped)
        self.skipped_in_a_row.add_(1).mul_(self.skipped)
        self.grad_norm.copy_(norm.nan_to_num(0, 0))

    def state_dict(self) -> dict[str, Tensor]:
        """What a checkpoint keeps of the optimizer, under each parameter's name."""
        state = {"applied": self.applied, "skipped_in_a_row": self.skipped_in_a_row}
        for kind, flat in self._flat_state().items():
            state |= {f"{kind}.{name}": view for name, view in self.weights.named(flat).items()}
        return state | self.loss_scaler.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Go on from a checkpoint."""
        self.applied.copy_(state["applied"])
        self.skipped_in_a_row.copy_(state["skipped_in_a_row"])
        for kind, flat in self._flat_state().items():
            self.weights.fill(flat, state, prefix=f"{kind}.")
        for adam_state in self._adam.state.values():
            adam_state["step"].copy_(self.applied)
        self.loss_scaler.load_state_dict(state)

    def _flat_state(self) -> dict[str, Tensor]:
        if self.settings.moving_average:  # the checkpoint's model is then the average, so the weights are kept here
            return self.moments | {"weights": self.weights.values}
        return self.moments

    def _make_adam(self) -> torch.optim.AdamW:
        """Its two parameters are stretches of the flat weights: matrices, which decay, and vectors, which do not."""
        weights, settings = self.weights, self.settings
        # Muon leaves only the embedding tables to AdamW, and keeps its momentum in the rest of `exp_avg`.
        matrix_part = slice(weights.table_size if settings.kind == "muon" else weights.matrix_size)
        vector_part = slice(weights.matrix_size, None)
        matrices, vectors = weights.values[matrix_part], weights.values[vector_part]
        adam = torch.optim.AdamW(
            [{"params": [matrices], "weight_decay": settings.weight_decay}, {"params": [vectors], "weight_decay": 0}],
            lr=self.learning_rate,
            betas=(settings.beta1, settings.beta2),
            eps=settings.eps,
            fused=True,
            capturable=weights.values.is_cuda,
        )
        for parameter, part in ((matrices, matrix_part), (vectors, vector_part)):
            parameter.grad = weights.gradients[part]
            moments = {name: moment[part] for name, moment in self.moments.items()}
            adam.state[parameter] = {"step": torch.zeros_like(self.applied), **moments}
        return adam

    def _muon_step(self, excess: Tensor | None) -> None:
        flats = self.weights.values, self.weights.gradients, self.moments["exp_avg"]
        decay = self.settings.weight_decay
        for matrices, gradients, momenta in zip(*map(self.weights.stacks, flats), strict=True):
            clipped = gradients if excess is None else gradients / excess
            muon_step(matrices, clipped, momenta, self.learning_rate, decay, self.skipped, self._orthogonalize)

    def _update_moving_average(self, decay: float) -> None:
        """Early in a run, the average covers about the last tenth of the updates."""
        share = (9 / (9 + self.applied)).clamp(min=1 - decay)
        self.model_weights.lerp_(self.weights.values, share * (1 - self.skipped))
