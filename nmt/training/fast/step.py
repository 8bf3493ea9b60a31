"""The fast step: one cast of all the weights, the fused loss, CUDA graphs, and one all-reduce."""

from collections.abc import Mapping

import torch
import torch.distributed as dist
from torch import Tensor

from nmt.config import Config
from nmt.data.batch import Batch
from nmt.model.fused_loss import FusedLoss
from nmt.model.loss import Sums
from nmt.model.transformer import Transformer
from nmt.training.fast.cuda_graph import CudaGraph
from nmt.training.fast.flat_parameters import FlatParameters
from nmt.training.fast.optimizer import FusedOptimizer
from nmt.training.hardware import Hardware


class FastStep:
    """Does what `PlainStep` does, without ever waiting for the device.

    Whatever changes between micro-batches lies in a tensor that stays in place, so that a graph can read it.
    A graph holds one shape, so the micro-batches get one only if they all have `one_shape`.
    """

    def __init__(
        self,
        model: Transformer,
        config: Config,
        hardware: Hardware,
        scaler: torch.amp.GradScaler,
        one_shape: bool = False,
        world_size: int = 1,
    ) -> None:
        self.model = model
        self.hardware = hardware
        self.scaler = scaler
        self.weights = FlatParameters(model)
        self.optimizer = FusedOptimizer(self.weights, config, scaler, hardware.dtype, world_size)
        self.graph = CudaGraph(self._forward_and_backward, hardware.graphs and one_shape, self._give_up_graphs)
        self.optimizer_graph = CudaGraph(self.optimizer.step, hardware.graphs, self._give_up_graphs)
        self._world_size = world_size
        self._half_all_reduce = config.train.half_exchange
        self._loss = FusedLoss(model, config.train)
        self._frozen = {name: weight.to(hardware.dtype) for name, weight in self.weights.frozen.items()}
        self._sums = self.weights.values.new_zeros(len(self._loss.names))
        self._loss_weight = self.weights.values.new_zeros(())

    def backward(self, batches: list[Batch], loss_weight: float) -> Sums:
        """Give the parameters the gradient of this rank's micro-batches. The next call overwrites the sums."""
        self.weights.gradients.zero_()
        self._sums.zero_()
        self._loss_weight.fill_(loss_weight)
        for batch in batches:
            self.graph(*batch.tensors())
        return dict(zip(self._loss.names, self._sums, strict=True))

    def update_weights(self, lr: float) -> Tensor:
        """All-reduce the gradient, and take the optimizer's step. Returns the gradient norm before clipping."""
        if self._world_size > 1:
            self._all_reduce_gradients()
        self.optimizer.lr.fill_(lr)
        self.optimizer_graph()
        return self.optimizer.grad_norm

    def state_dict(self) -> dict[str, Tensor]:
        """The same tensors as the plain step keeps, so that a run can change between the two."""
        return self.optimizer.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the state from a checkpoint."""
        self.optimizer.load_state_dict(state)

    def _forward_and_backward(self, *batch: Tensor) -> None:
        """The model runs on one cast of all the weights, so their gradient comes back as one tensor."""
        cast = self.weights.values.detach().to(self.hardware.dtype).requires_grad_()
        parameters = {f"model.{name}": weight for name, weight in (self.weights.named(cast) | self._frozen).items()}
        loss = torch.func.functional_call(self._loss, parameters, Batch.of(*batch), tie_weights=False)
        (gradient,) = torch.autograd.grad(loss.total * self.scaler.scale(self._loss_weight), cast)
        self.weights.gradients.add_(gradient)
        self._sums.add_(torch.stack([loss.sums[name] for name in self._loss.names]))

    def _all_reduce_gradients(self) -> None:
        half = torch.float16 if self.scaler.is_enabled() else torch.bfloat16  # fp16 needs a loss scale
        gradients = self.weights.gradients.to(half) if self._half_all_reduce else self.weights.gradients
        dist.all_reduce(gradients)
        self.weights.gradients.copy_(gradients)  # which does nothing if they are one tensor

    def _give_up_graphs(self) -> None:
        """After a failed capture, an earlier graph has a random state that can no longer be seeded, or replayed."""
        self.graph.disable()
        self.optimizer_graph.disable()
        self.scaler.update(new_scale=self.scaler.get_scale())  # or it may refuse to unscale again
