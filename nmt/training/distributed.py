"""Training on several processes, with Accelerate and DDP (DistributedDataParallel).

Each process is a rank, and has a copy of the model. The ranks share out each update's pairs and sum their gradients.
A run without a launcher is one rank, and goes through the same code.
"""

import os
import time
import uuid
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.runtime import compat
from nmt.runtime.errors import UserError
from nmt.training.hardware import Hardware
from nmt.training.interrupts import Interrupted

T = TypeVar("T")


class Distributed:
    """This process's rank, and the collective operations, such as all-reduce and gather."""

    def __init__(self, hardware: Hardware, wandb: bool) -> None:
        self.hardware = hardware
        on_cpu = hardware.device.type == "cpu"
        if int(os.environ.get("TORCHELASTIC_MAX_RESTARTS", 0)):
            _connect_afresh("gloo" if on_cpu else "nccl")
        self.accelerator = Accelerator(
            cpu=on_cpu,  # without this, processes launched on a CPU would each train alone
            mixed_precision="no" if on_cpu or hardware.precision == "fp32" else hardware.precision,
            dynamo_backend="no",
            log_with="wandb" if wandb else None,
            kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
        )
        # Accelerate makes a scaler only for fp16 on a GPU.
        self.scaler = self.accelerator.scaler or torch.amp.GradScaler("cpu", enabled=hardware.precision == "fp16")
        self.rank: int = self.accelerator.process_index
        self.world_size: int = self.accelerator.num_processes
        if (launched := int(os.environ.get("WORLD_SIZE", self.world_size))) != self.world_size:
            raise UserError(
                f"WORLD_SIZE is {launched}, but {self.world_size} joined. Unset it, or use accelerate launch."
            )
        # Flags and objects travel between the hosts, so that agreeing never waits for a GPU.
        self._hosts = dist.new_group(backend="gloo") if self.world_size > 1 else None
        if not on_cpu:  # NCCL connects at its first collective, and needs memory that torch's cache will soon hold
            self.all_reduce(torch.zeros(1, device=hardware.device))

    def wrap_in_ddp(self, model: nn.Module) -> DistributedDataParallel | None:
        """The model in DDP, if there are other ranks."""
        if self.world_size == 1:
            return None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`broadcast_buffers`")  # Accelerate cannot pass its new name
            return self.accelerator.prepare(model, device_placement=[False])

    def all_reduce(self, tensor: Tensor) -> Tensor:
        """Sum over the ranks, in place."""
        if self.world_size > 1:
            dist.all_reduce(tensor)
        return tensor

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any rank has it set."""
        votes = torch.tensor(flags, dtype=torch.int32)
        if self.world_size > 1:
            dist.all_reduce(votes, group=self._hosts)
        return votes.bool().tolist()

    def gather(self, work: Callable[[], T]) -> list[T]:
        """Every rank's result. If one rank is interrupted or raises a UserError, all do, so none is left waiting."""
        if self.world_size == 1:
            return [work()]
        outcomes: list[Any] = [None] * self.world_size
        try:
            mine: Any = work()
        except (UserError, Interrupted) as error:
            mine = error
        dist.all_gather_object(outcomes, mine, group=self._hosts)
        for outcome in outcomes:
            if isinstance(outcome, UserError | Interrupted):
                raise outcome
        return outcomes

    def on_main(self, work: Callable[[], T]) -> T:
        """Do work on rank 0 alone, such as writing. All ranks get its result."""
        results: list[Any] = self.gather(lambda: work() if self.rank == 0 else None)
        return results[0]

    def __enter__(self) -> "Distributed":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After a failure another rank may be inside a collective. NCCL would wait for it, and hide the cause.
        if kind in (None, Interrupted) or self.world_size == 1:
            self.accelerator.state.destroy_process_group()
        compat.reset_accelerate()


def _connect_afresh(backend: str) -> None:
    """The launcher's store outlives a restart, and still holds the addresses of the dead processes.

    So each attempt needs a name of its own. Rank 0 makes one up, and gives it to each rank in answer to a random token,
    which no earlier attempt can have answered. The launchers' counts of restarts would not do: they can differ.
    """
    store, rank, size = next(dist.rendezvous("env://"))
    name = uuid.uuid4().hex
    store.set(f"token/{rank}", name)
    if rank:
        name = store.get(f"answer/{name}").decode()
        store.add(f"joined/{name}", 1)
    while not rank and store.add(f"joined/{name}", 0) < size - 1:
        for other in range(1, size):
            store.set(f"answer/{store.get(f'token/{other}').decode()}", name)
        time.sleep(0.05)
    dist.init_process_group(backend, store=dist.PrefixStore(name, store), rank=rank, world_size=size)
