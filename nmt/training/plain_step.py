"""The textbook way to an update's gradient: autocast, `accelerator.backward`, and DDP's own all-reduce."""

import torch
from torch import Tensor, nn

from nmt.config import TrainSettings
from nmt.data.batch import Batch
from nmt.training.team import Team
from nmt.training.weights import Weights


class PlainStep:
    """Each parameter's `grad` is a view into the flat gradient, which is where the optimiser looks."""

    def __init__(self, model: nn.Module, weights: Weights, settings: TrainSettings, team: Team) -> None:
        self.model, self.weights, self.settings, self.team = model, weights, settings, team
        self.hardware = team.hardware
        self.exchanging = False  # whether the other ranks are waiting for this backward pass
        for name, gradient in weights.named(weights.gradients).items():
            model.get_parameter(name).grad = gradient

    def distribute(self) -> None:
        """Wrap the model in DDP. Until then, this rank can run it alone."""
        self.model = self.team.wrap(self.model)

    def accumulate(self, batches: list[Batch], loss_weight: float) -> Tensor:
        """Leave the gradient of all ranks' micro-batches in `weights.gradients`. Returns this rank's loss sums."""
        self.weights.gradients.zero_()
        sums = self.weights.values.new_zeros(3)
        for batch in batches[:-1]:
            with self.team.accelerator.no_sync(self.model):
                sums += self._forward_and_backward(batch, loss_weight, last=False)
        return sums + self._forward_and_backward(batches[-1], loss_weight, last=True)

    def _forward_and_backward(self, batch: Batch, loss_weight: float, last: bool) -> Tensor:
        device, dtype = self.hardware.device, self.hardware.dtype
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            sums = self.model(batch, self.settings.label_smoothing, self.settings.rdrop)
        distributed = isinstance(self.model, nn.parallel.DistributedDataParallel)
        ranks = self.team.size if distributed else 1  # DDP takes the mean over the ranks, and we want the sum
        self.exchanging = last and ranks > 1
        self.team.accelerator.backward(sums[0] * loss_weight * ranks)
        self.exchanging = False
        return sums.detach()
