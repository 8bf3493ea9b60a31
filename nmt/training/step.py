"""Two ways from an update's micro-batches to its gradient: the plain step, and the fast one that must equal it."""

import torch
from torch import Tensor, nn

from nmt.config import TrainSettings
from nmt.data.batch import Batch
from nmt.model.loss import LossSums
from nmt.training.cuda_graph import CudaGraph
from nmt.training.distributed import Distributed
from nmt.training.optim.flat_parameters import FlatParameters
from nmt.training.optim.loss_scaling import LossScaler


class PlainStep:
    """The textbook way: autocast, `accelerator.backward`, and DDP's all-reduce during the last backward pass."""

    def __init__(
        self, model: nn.Module, weights: FlatParameters, settings: TrainSettings, distributed: Distributed
    ) -> None:
        self.model = model
        self.weights = weights
        self.settings = settings
        self.distributed = distributed
        self.hardware = distributed.hardware
        self.in_all_reduce = False  # whether the other ranks are waiting for this backward pass
        # Each parameter's `grad` is a view into the flat gradient, which is where the optimizer looks.
        for name, gradient in weights.named(weights.gradients).items():
            model.get_parameter(name).grad = gradient

    def wrap_in_ddp(self) -> None:
        """Join the other ranks. Until then, this rank can run the model alone."""
        self.model = self.distributed.wrap_in_ddp(self.model)

    def accumulate(self, batches: list[Batch], loss_weight: float) -> LossSums:
        """Leave the gradient of all ranks' micro-batches in `weights.gradients`. Returns this rank's loss sums."""
        self.weights.gradients.zero_()
        sums = self.weights.values.new_zeros(len(LossSums._fields))
        for batch in batches[:-1]:
            with self.distributed.accelerator.no_sync(self.model):
                sums += self._forward_and_backward(batch, loss_weight, last=False)
        sums += self._forward_and_backward(batches[-1], loss_weight, last=True)
        return LossSums(*sums)

    def _forward_and_backward(self, batch: Batch, loss_weight: float, last: bool) -> Tensor:
        device, dtype = self.hardware.device, self.hardware.dtype
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            sums = self.model(batch, self.settings.label_smoothing, self.settings.rdrop)
        in_ddp = isinstance(self.model, nn.parallel.DistributedDataParallel)
        ranks = self.distributed.world_size if in_ddp else 1  # DDP takes the mean over the ranks, and we want the sum
        self.in_all_reduce = last and ranks > 1
        self.distributed.accelerator.backward(sums.loss * loss_weight * ranks)  # it applies the fp16 loss scale
        self.in_all_reduce = False
        return torch.stack(sums).detach()


class FastStep:
    """The fast way: one cast of all the weights, a CUDA graph, and one all-reduce after the last micro-batch.

    Whatever changes between micro-batches lies in a tensor that stays in place, so that the graph can read it.
    """

    def __init__(
        self,
        model: nn.Module,
        weights: FlatParameters,
        loss_scaler: LossScaler,
        settings: TrainSettings,
        distributed: Distributed,
    ) -> None:
        self.model = model
        self.weights = weights
        self.loss_scaler = loss_scaler
        self.settings = settings
        self.distributed = distributed
        self.hardware = distributed.hardware
        one_shape = settings.sampler == "packed"  # a graph holds one shape, and bucketed batches have many
        self.graph = CudaGraph(self._forward_and_backward, enabled=self.hardware.graphs and one_shape)
        self._sums = weights.values.new_zeros(len(LossSums._fields))
        self._frozen = {name: weight.to(self.hardware.dtype) for name, weight in weights.frozen.items()}
        self._loss_weight = weights.values.new_zeros(())

    def accumulate(self, batches: list[Batch], loss_weight: float) -> LossSums:
        """Leave the gradient of this rank's micro-batches in `weights.gradients`.

        Returns their loss sums, which the next call overwrites.
        """
        self.weights.gradients.zero_()
        self._sums.zero_()
        self._loss_weight.fill_(loss_weight)
        for batch in batches:
            self.graph(*batch.tensors())
        return LossSums(*self._sums)

    def all_reduce_gradients(self) -> None:
        """Sum the gradient over the ranks, which is the work that DDP does in the plain step."""
        gradients = self.weights.gradients
        if self.settings.half_exchange and self.distributed.world_size > 1:
            half = torch.float16 if self.loss_scaler.enabled else torch.bfloat16  # fp16 needs a loss scale
            gradients.copy_(self.distributed.all_reduce(gradients.to(half)))
        else:
            self.distributed.all_reduce(gradients)

    def _forward_and_backward(self, *batch: Tensor) -> None:
        """The model runs on one cast of all the weights, so their gradient comes back in one piece."""
        cast = self.weights.values.detach().to(self.hardware.dtype).requires_grad_()
        arguments = Batch.of(*batch), self.settings.label_smoothing, self.settings.rdrop
        parameters = self.weights.named(cast) | self._frozen
        sums = torch.func.functional_call(self.model, parameters, arguments, tie_weights=False)
        loss = sums.loss * self.loss_scaler.scale(self._loss_weight)
        (gradient,) = torch.autograd.grad(loss, cast)
        self.weights.gradients.add_(gradient)
        self._sums.add_(torch.stack(sums).detach())
