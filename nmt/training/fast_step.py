"""The fast way to an update's gradient: one cast of all the weights, a CUDA graph, and one all-reduce."""

import torch
from torch import Tensor, nn

from nmt.config import TrainSettings
from nmt.data.batch import Batch
from nmt.training.replay import Replay
from nmt.training.team import Team
from nmt.training.weights import Weights


class FastStep:
    """Whatever changes between micro-batches lies in a tensor that stays in place, so that a graph can read it."""

    def __init__(self, model: nn.Module, weights: Weights, settings: TrainSettings, team: Team) -> None:
        self.model, self.weights, self.settings, self.team = model, weights, settings, team
        self.hardware = team.hardware
        self.graph = Replay(self._forward_and_backward, self.hardware.graphs and settings.sampler == "packed")
        self._sums = weights.values.new_zeros(3)
        self._loss_weight = weights.values.new_zeros(())

    def accumulate(self, batches: list[Batch], loss_weight: float) -> Tensor:
        """Leave the gradient of this rank's micro-batches in `weights.gradients`. Returns their loss sums."""
        self.weights.gradients.zero_()
        self._sums.zero_()
        self._loss_weight.fill_(loss_weight)
        for batch in batches:
            self.graph(*batch.tensors())
        return self._sums

    def exchange(self) -> None:
        """Sum the gradient over the ranks."""
        gradients = self.weights.gradients
        if self.settings.half_exchange and self.team.size > 1:
            half = torch.float16 if self.team.accelerator.scaler else torch.bfloat16  # fp16 needs a loss scale
            gradients.copy_(self.team.add_up(gradients.to(half)))
        else:
            self.team.add_up(gradients)

    def _forward_and_backward(self, *batch: Tensor) -> None:
        """The model runs on one cast of all the weights, so their gradient comes back in one piece."""
        cast = self.weights.values.detach().to(self.hardware.dtype).requires_grad_()
        arguments = Batch.of(*batch), self.settings.label_smoothing, self.settings.rdrop
        sums = torch.func.functional_call(self.model, self.weights.named(cast), arguments, tie_weights=False)
        scaler = self.team.accelerator.scaler
        loss_weight = scaler.scale(self._loss_weight) if scaler else self._loss_weight
        (gradient,) = torch.autograd.grad(sums[0] * loss_weight, cast)
        self.weights.gradients.add_(gradient)
        self._sums.add_(sums.detach())
