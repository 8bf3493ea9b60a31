"""Unscaling, clipping, AdamW and Muon, on the flat weights.

The step never reads a value back to the CPU, not even whether the gradient is finite, so a CUDA graph can hold it.
That is why its learning rate and its result are tensors that stay in place.
"""

from collections.abc import Mapping

import torch
import torch.distributed as dist
from torch import Tensor

from nmt.config import Config
from nmt.runtime import compat
from nmt.training.fast.flat_parameters import FlatParameters
from nmt.training.optim.muon import ADAM_SIZE, MOMENTUM, orthogonalize

USES_MUON = {"adamw": False, "muon": True}  # the optimizers that have a fused copy


class FusedOptimizer:
    """AdamW for all the weights, or Muon for the layers' matrices and AdamW for the rest."""

    def __init__(
        self, weights: FlatParameters, config: Config, scaler: torch.amp.GradScaler, dtype: torch.dtype, world_size: int
    ) -> None:
        self.weights = weights
        self.lr = weights.values.new_zeros((), dtype=torch.float32)
        self.grad_norm = weights.values.new_zeros(())  # of the last step
        self._settings = config.optimizer
        self._clip_norm = config.train.clip_norm
        self._muon = USES_MUON[config.optimizer.kind]
        self._dtype = dtype
        # Between GPUs, sending Muon's results would cost as much as sharing its work saves.
        self._shares_muon = weights.values.is_cpu and world_size > 1
        self._moments = {name: torch.zeros_like(weights.values) for name in ("exp_avg", "exp_avg_sq")}
        self._adam = self._make_adam()

        # A GradScaler sees only the gradients of an optimizer. This one is never stepped, and has them all.
        self._scaler = scaler
        weights.values.grad = weights.gradients
        self._all_gradients = torch.optim.SGD([weights.values])
        scaler.scale(self.lr)  # it makes its tensors on first use, and a rank with no batch would never use it

    def step(self) -> None:
        """Move the weights by their gradient, or skip the update if any of the gradient is not finite."""
        self._scaler.unscale_(self._all_gradients)
        norm = self.grad_norm.copy_(self.weights.gradient_norm())
        skip = (~norm.isfinite()).float()
        excess = (norm / self._clip_norm).clamp(min=1).float() if self._clip_norm else None  # clipping divides by this
        compat.fused_adam_step(self._adam, divisor=excess, skip=skip)
        if self._muon:
            self._muon_step(excess, skip)
        self._scaler.update()

    def state_dict(self) -> dict[str, Tensor]:
        """The state that the plain optimizers would have, under each parameter's name."""
        step = next(iter(self._adam.state.values()))["step"]
        means, squares = map(self.weights.named, self._moments.values())
        state = {f"exp_avg.{name}": mean for name, mean in means.items()}
        for name in means:
            if not (self._muon and name in self.weights.matrices):
                state |= {f"exp_avg_sq.{name}": squares[name], f"step.{name}": step}
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the state from a checkpoint. A parameter that has had no gradient yet may have no state."""
        for name, tensor in self.state_dict().items():
            if name in state:
                tensor.copy_(state[name])
        first, second = self._adam.state.values()
        second["step"].copy_(first["step"])

    def _make_adam(self) -> torch.optim.AdamW:
        """Its two parameters are stretches of the flat weights: matrices, which decay, and the others, which do not."""
        weights, settings = self.weights, self._settings
        # Muon leaves only the embeddings to AdamW, and keeps its momentum in the rest of `exp_avg`.
        matrix_part = slice(weights.embeddings_end if self._muon else weights.matrices_end)
        other_part = slice(weights.matrices_end, None)
        matrices, others = weights.values[matrix_part], weights.values[other_part]
        adam = torch.optim.AdamW(
            [{"params": [matrices], "weight_decay": settings.weight_decay}, {"params": [others], "weight_decay": 0}],
            lr=self.lr,
            betas=(settings.beta1, settings.beta2),
            eps=settings.eps,
            fused=True,
            capturable=weights.values.is_cuda,
        )
        for parameter, part in ((matrices, matrix_part), (others, other_part)):
            parameter.grad = weights.gradients[part]
            moments = {name: moment[part] for name, moment in self._moments.items()}
            adam.state[parameter] = {"step": torch.zeros_like(self.lr), **moments}
        return adam

    def _muon_step(self, excess: Tensor | None, skip: Tensor) -> None:
        """All the matrices of one shape at once. Where `skip` is 1, nothing changes."""
        lr = self.lr * (1 - skip)
        flats = self.weights.values, self.weights.gradients, self._moments["exp_avg"]
        for matrices, gradients, momenta in zip(*map(self.weights.stacks, flats), strict=True):
            gradients = torch.where(skip > 0, momenta, gradients if excess is None else gradients / excess)
            momenta.lerp_(gradients, 1 - MOMENTUM)
            direction = self._orthogonalize(gradients.lerp_(momenta, MOMENTUM))
            matrices.mul_(1 - lr.to(matrices.dtype) * self._settings.weight_decay)
            matrices.addcmul_(direction, lr, value=-ADAM_SIZE * max(matrices.shape[1:]) ** 0.5)

    def _orthogonalize(self, matrices: Tensor) -> Tensor:
        if not self._shares_muon:
            return orthogonalize(matrices, self._dtype)
        # Every rank has the same matrices. Each works on a few, and an all-reduce shares the results.
        share = slice(dist.get_rank(), None, dist.get_world_size())
        result = torch.zeros_like(matrices)
        result[share] = orthogonalize(matrices[share], self._dtype)
        dist.all_reduce(result)
        return result
