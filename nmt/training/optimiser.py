"""Unscaling, clipping and AdamW, all decided on the device, so that the host never waits and a graph can hold them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from nmt.config import OptimizerSettings
from nmt.training.weights import Weights


class Optimiser:
    def __init__(self, weights: Weights, settings: OptimizerSettings, clip_norm: float, scaler: Any) -> None:
        self.weights, self.clip_norm, self.scaler = weights, clip_norm, scaler
        self.rate, self.applied, self.skipped_in_a_row = (weights.values.new_zeros(()) for _ in range(3))
        self.moments = {name: torch.zeros_like(weights.values) for name in ("exp_avg", "exp_avg_sq")}
        # Weight decay is for the matrices, not for biases and norms.
        parts = slice(weights.matrix_size), slice(weights.matrix_size, None)
        matrices, vectors = (weights.values[part] for part in parts)
        self._adam: Any = torch.optim.AdamW(
            [{"params": [matrices], "weight_decay": settings.weight_decay}, {"params": [vectors], "weight_decay": 0}],
            lr=self.rate,
            betas=(settings.beta1, settings.beta2),
            eps=settings.eps,
            fused=True,
            capturable=weights.values.is_cuda,
        )
        self._adam._warned_capturable_if_run_uncaptured = True  # the step before a capture is an ordinary one
        for parameter, part in zip((matrices, vectors), parts, strict=True):
            parameter.grad = weights.gradients[part]
            moments = {name: moment[part] for name, moment in self.moments.items()}
            self._adam.state[parameter] = {"step": torch.zeros_like(self.rate), **moments}
        self.scale(self.rate)  # the scaler makes its tensors on first use, and an idle rank never uses it

    def scale(self, factor: Tensor) -> Tensor:
        """Multiply by the loss scale, if there is one."""
        return self.scaler.scale(factor) if self.scaler else factor

    def step(self) -> Tensor:
        """Apply the gradients, or skip them if any is not finite. Returns (their norm, or 0; whether skipped)."""
        if self.scaler:
            self.scaler.unscale_(self._adam)
        norm = self.weights.gradient_norm()
        skip = (~norm.isfinite()).float()
        # The fused kernel divides by `grad_scale`, which clips for free, and does nothing if `found_inf` is set.
        self._adam.grad_scale = (norm / self.clip_norm).clamp(min=1) if self.clip_norm else None
        self._adam.found_inf = skip
        self._adam.step()
        if self.scaler:
            self.scaler.update()
        self.applied.add_(1 - skip)
        self.skipped_in_a_row.add_(1).mul_(skip)
        return torch.stack([norm.nan_to_num(0, 0), skip])

    def state(self) -> dict[str, Tensor]:
        state = {"applied": self.applied, "skipped_in_a_row": self.skipped_in_a_row}
        for kind, moment in self.moments.items():
            state.update({f"{kind}.{name}": view for name, view in self.weights.named(moment).items()})
        if self.scaler:
            scaler = self.scaler.state_dict()
            state.update(
                loss_scale=torch.tensor(scaler["scale"]), since_overflow=torch.tensor(scaler["_growth_tracker"])
            )
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.applied.copy_(state["applied"])
        self.skipped_in_a_row.copy_(state["skipped_in_a_row"])
        for kind, moment in self.moments.items():
            self.weights.fill(moment, state, f"{kind}.")
        for own in self._adam.state.values():
            own["step"].copy_(self.applied)
        if self.scaler and "loss_scale" in state:  # a run may have begun in another precision
            saved = {"scale": float(state["loss_scale"]), "_growth_tracker": int(state["since_overflow"])}
            self.scaler.load_state_dict(self.scaler.state_dict() | saved)
