"""Unscaling, clipping, AdamW, Muon and the moving average. The device decides all, so that a graph can hold them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from nmt.config import OptimizerSettings
from nmt.training.muon import muon_step, orthogonalise, orthogonalise_together
from nmt.training.weights import Weights


class Optimiser:
    def __init__(
        self, weights: Weights, settings: OptimizerSettings, clip_norm: float, scaler: Any, dtype: torch.dtype
    ) -> None:
        self.weights, self.settings, self.clip_norm, self.scaler = weights, settings, clip_norm, scaler
        # Between GPUs, exchanging Muon's results would cost what sharing its work saves.
        together = weights.values.is_cpu and torch.distributed.is_initialized()
        self._orthogonalise = partial(orthogonalise_together if together else orthogonalise, dtype=dtype)
        # What is validated and saved as the model: the moving average, or else the weights themselves.
        self.result = weights.values.clone() if settings.moving_average else weights.values
        self.rate, self.applied, self.skipped_in_a_row = (weights.values.new_zeros(()) for _ in range(3))
        self.moments = {name: torch.zeros_like(weights.values) for name in ("exp_avg", "exp_avg_sq")}
        # Muon leaves the tables to AdamW, and keeps its momentum in the rest of `exp_avg`.
        muon, flats = settings.kind == "muon", (weights.values, weights.gradients, self.moments["exp_avg"])
        self._stacks = list(zip(*map(weights.stacks, flats), strict=True)) if muon else []
        # Weight decay is for the matrices, not for biases and norms.
        parts = slice(weights.table_size if muon else weights.matrix_size), slice(weights.matrix_size, None)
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
        # The scaler sees only the gradients of an optimiser that it is given, so this one, never stepped, has them all.
        weights.values.grad = weights.gradients
        self._all = torch.optim.SGD([weights.values])
        if scaler:
            scaler.scale(self.rate)  # it makes its tensors on first use, and an idle rank never uses it

    def step(self) -> Tensor:
        """Apply the gradients, or skip them if any is not finite. Returns (their norm, or 0; whether skipped)."""
        if self.scaler:
            self.scaler.unscale_(self._all)
        norm = self.weights.gradient_norm()
        skip = (~norm.isfinite()).float()
        self._move_weights(norm, skip)
        if self.scaler:
            self.scaler.update()
        self.applied.add_(1 - skip)
        self.skipped_in_a_row.add_(1).mul_(skip)
        return torch.stack([norm.nan_to_num(0, 0), skip])

    def _move_weights(self, norm: Tensor, skip: Tensor) -> None:
        # The fused kernel divides by `grad_scale`, which clips for free, and does nothing if `found_inf` is set.
        excess = (norm / self.clip_norm).clamp(min=1) if self.clip_norm else None
        self._adam.grad_scale, self._adam.found_inf = excess, skip
        self._adam.step()
        for matrices, gradients, momenta in self._stacks:
            clipped = gradients if excess is None else gradients / excess
            muon_step(matrices, clipped, momenta, self.rate, self.settings.weight_decay, skip, self._orthogonalise)
        if self.settings.moving_average:  # early on, it covers about the last tenth of the updates
            share = (9 / (9 + self.applied)).clamp(min=1 - self.settings.moving_average)
            self.result.lerp_(self.weights.values, share * (1 - skip))

    def abandon_step(self) -> None:
        """After a step that broke off, the scaler would refuse to unscale again. Setting its scale makes it forget."""
        if self.scaler:
            self.scaler.update(new_scale=self.scaler.get_scale())

    def _saved(self) -> dict[str, Tensor]:
        return self.moments | ({"weights": self.weights.values} if self.settings.moving_average else {})

    def state(self) -> dict[str, Tensor]:
        state = {"applied": self.applied, "skipped_in_a_row": self.skipped_in_a_row}
        for kind, moment in self._saved().items():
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
        for kind, moment in self._saved().items():
            self.weights.fill(moment, state, f"{kind}.")
        for own in self._adam.state.values():
            own["step"].copy_(self.applied)
        if self.scaler and "loss_scale" in state:  # a run may have begun in another precision
            saved = {"scale": float(state["loss_scale"]), "_growth_tracker": int(state["since_overflow"])}
            self.scaler.load_state_dict(self.scaler.state_dict() | saved)
