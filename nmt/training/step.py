"""The plain step, which defines what an update is. Edit it freely: the copy in fast/ runs only while it is equal."""

from collections.abc import Mapping
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.config import Config, chosen
from nmt.data.batch import Batch
from nmt.model.loss import Sums, compute_loss
from nmt.training.hardware import Hardware
from nmt.training.optim.optimizers import OPTIMIZERS, NamedState, Parameters
from nmt.training.optim.schedule import peak_lr


class PlainStep:
    """Autocast, `backward`, DDP's all-reduce, clipping, and `torch.optim`.

    Small gradients round to zero in fp16. So `scaler` multiplies the loss by a large number, and divides the gradients
    by it again. It halves that number when they overflow. In any other precision it does nothing.
    """

    def __init__(self, model: nn.Module, config: Config, hardware: Hardware, scaler: torch.amp.GradScaler) -> None:
        self.model = model
        self.ddp: DistributedDataParallel | None = None  # the model, once it has joined other ranks
        self.settings = config.train
        self.hardware = hardware
        self.scaler = scaler
        self.in_all_reduce = False  # whether the other ranks are waiting for this backward pass
        make_optimizers = chosen(OPTIMIZERS, "optimizer.kind", config.optimizer.kind)
        self.optimizers = make_optimizers(Parameters.of(model), config.optimizer, peak_lr(config))
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr_scale"] = group["lr"] / peak_lr(config)
        self._state = NamedState(self.optimizers, model)

    def backward(self, batches: list[Batch], loss_weight: float) -> Sums:
        """Give the parameters the gradient of all ranks' micro-batches. Returns this rank's sums for the log."""
        self.model.zero_grad(set_to_none=False)
        if self.ddp:  # it takes the mean over the ranks, and we want the sum
            loss_weight *= torch.distributed.get_world_size()
        sums: Sums = {}
        for batch in batches:
            last = batch is batches[-1]
            with self.ddp.no_sync() if self.ddp and not last else nullcontext():
                with self.hardware.autocast():
                    loss = compute_loss(self.ddp or self.model, batch, self.settings)
                total = loss.total * loss_weight
                if self.ddp and last:  # DDP waits for every parameter's gradient, even if this batch left some out
                    total = total + 0 * sum(parameter.sum() for parameter in self.model.parameters())
                    self.in_all_reduce = True
                self.scaler.scale(total).backward()
                self.in_all_reduce = False
            sums = {name: value + sums.get(name, 0) for name, value in loss.sums.items()}
        return sums

    def update_weights(self, lr: float) -> Tensor:
        """Take the optimizer's step, unless the gradient is not finite. Returns the gradient norm before clipping."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), self.settings.clip_norm or torch.inf)
        if norm.isfinite():
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = lr * group["lr_scale"]
                optimizer.step()
        self.scaler.update()
        return norm

    def state_dict(self) -> dict[str, Tensor]:
        """What a checkpoint keeps of the optimizers."""
        return self._state.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the state from a checkpoint."""
        self._state.load_state_dict(state)
