"""One update: the gradient, by the plain step or the fast one, and then the optimizer's step."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from nmt.config import Config
from nmt.data.batch import Batch
from nmt.data.loader import TrainLoader
from nmt.data.samplers import Rows, Update, packed_row_length
from nmt.model.loss import LossSums
from nmt.model.transformer import Transformer
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.devices import seed_device
from nmt.runtime.errors import UserError, is_out_of_memory
from nmt.runtime.logging import log
from nmt.runtime.process import release_free_memory
from nmt.training.cuda_graph import CudaGraph
from nmt.training.distributed import Distributed
from nmt.training.memory import tokens_that_fit
from nmt.training.optim.optimizer import Optimizer
from nmt.training.step import FastStep, PlainStep
from nmt.training.step_check import find_fault

T = TypeVar("T")
_UPDATES_AHEAD = 4  # the host may queue this many: the GPU has work, and a stop takes effect soon
_WORTH_COMPILING = 20_000  # updates
_RELEASE_EVERY = 50  # updates; the next one must fault its memory in again


@dataclass(frozen=True)
class UpdateResult:
    """What an update measured. The tensors are on the device, and the next update overwrites them."""

    sums: LossSums  # of this rank's share of the update
    grad_norm: Tensor
    skipped: Tensor  # 1 if the gradient was not finite, and the weights were left alone


class Updater:
    """Runs updates. It chooses between the plain step and the fast one, and recovers if memory or a compiler fails."""

    def __init__(
        self,
        model: Transformer,
        optimizer: Optimizer,
        loader: TrainLoader,
        config: Config,
        distributed: Distributed,
        last_update: int | None,
    ) -> None:
        self.model = model
        self.optimizer = optimizer
        self.loader = loader
        self.settings = config.train
        self.distributed = distributed
        self.hardware = distributed.hardware
        self.compiled = False
        self._seed = config.run.seed
        self._longest_row = packed_row_length(config.data.max_length)
        self._long_run = last_update is None or last_update >= _WORTH_COMPILING
        self._queued: deque[torch.cuda.Event] = deque()

        self._plain = PlainStep(model, optimizer.weights, config.train, distributed)
        self._fast = FastStep(model, optimizer.weights, optimizer.loss_scaler, config.train, distributed)
        self.fast = config.train.step != "plain"
        self._choose_step()
        self._optimizer_step = CudaGraph(
            optimizer.step, enabled=self.hardware.graphs and self.fast, tidy_up=optimizer.loss_scaler.abandon_step
        )

    @property
    def graphs(self) -> bool:
        """Whether the micro-batches and the optimizer both run as CUDA graphs."""
        return self._fast.graph.enabled and self._optimizer_step.enabled

    def run(self, update: Update, step: int, learning_rate: float) -> UpdateResult:
        """Train on one update, the run's `step`th."""
        sums = self._retrying(update.rows, lambda batches: self._accumulate(batches, update, step))
        if self.fast:  # in the plain step, DDP has done it during the last backward pass
            self._fast.all_reduce_gradients()
        self.optimizer.learning_rate.fill_(learning_rate)
        self._optimizer_step()
        if self.hardware.device.type == "cuda":
            self._limit_queue()
        elif step % _RELEASE_EVERY == 0:
            release_free_memory()
        return UpdateResult(sums, self.optimizer.grad_norm, self.optimizer.skipped)

    @property
    def _step_in_use(self) -> FastStep | PlainStep:
        return self._fast if self.fast else self._plain

    def _accumulate(self, batches: list[Batch], update: Update, step: int) -> LossSums:
        # Dropout is seeded from the update's number, so that a checkpoint needs no random state.
        seeds = np.random.SeedSequence([self._seed, step, self.distributed.rank])
        seed_device(self.hardware.device, int(seeds.generate_state(1, np.uint64)[0]))
        return self._step_in_use.accumulate(batches, loss_weight=1 / update.target_tokens)

    def _limit_queue(self) -> None:
        self._queued.append(torch.cuda.current_stream().record_event())
        if len(self._queued) > _UPDATES_AHEAD:
            self._queued.popleft().synchronize()

    def _retrying(self, rows: Rows, work: Callable[[list[Batch]], T]) -> T:
        """Run `work` on this rank's micro-batches. After a fault that it can avoid, the rank starts them again."""
        rank, world_size = self.distributed.rank, self.distributed.world_size
        while True:
            micro_batches = self.loader.micro_batches(rows, rank, world_size, self.micro_tokens)
            if not micro_batches and not self.fast:  # DDP waits for every rank's backward pass
                micro_batches = [rows.padding()]
            try:
                return work([self.loader.collate(micro_batch) for micro_batch in micro_batches])
            except Exception as error:
                if is_out_of_memory(error):
                    self._halve_micro_batches(len(micro_batches[0].pairs), rows.width)
                elif self.compiled and not self._plain.in_all_reduce:
                    self._stop_compiling(error)
                else:
                    raise
            self._fast.graph.forget()
            if self.hardware.device.type == "cuda":
                torch.cuda.empty_cache()

    def _choose_step(self) -> None:
        if self.settings.step == "auto" and self.hardware.device.type == "cuda":
            self.fast = self._fast_step_passes()
        elif self.fast:
            self._set_up_step()
        if not self.fast:
            self._fast.graph.forget()
            self._set_up_step()
            self._plain.wrap_in_ddp()

    def _fast_step_passes(self) -> bool:
        """It must pass on every rank, since they must all take the same step."""

        def check(batches: list[Batch]) -> str | None:
            return find_fault(self._fast, self._plain, batches[0]) if batches else None

        try:
            self._set_up_step()
            fault = self._retrying(self.loader.peek().rows, check)
        except RuntimeError as error:
            fault = str(error).strip()[:300]
        if fault:
            rank = self.distributed.rank
            log.warning(f"the fast step failed its check on rank {rank} ({fault}); using train.step=plain")
        (failed,) = self.distributed.any(bool(fault))
        return not failed

    def _set_up_step(self) -> None:
        """Size the micro-batches for the step in use, and compile the layers if that is asked for."""
        self.micro_tokens = self.settings.micro_tokens or self._tokens_that_fit()
        if not self.compiled:
            self._start_compiling()

    def _tokens_that_fit(self) -> int:
        def trial(batch: Batch) -> None:
            self._step_in_use.accumulate([batch], loss_weight=0.0)

        with self._fast.graph.bypassed(), torch.compiler.set_stance("force_eager"):
            return tokens_that_fit(trial, self._longest_row, self.hardware.device)

    def _halve_micro_batches(self, rows: int, width: int) -> None:
        if rows == 1:
            raise UserError("out of memory on a single row. Lower data.max_length, or choose a smaller model.")
        self.micro_tokens = ceil_div(rows, 2) * width
        rank = self.distributed.rank
        if self._plain.in_all_reduce:
            raise UserError(
                f"out of memory on rank {rank} while DDP was exchanging gradients. "
                f"Run the same command with train.micro_tokens={self.micro_tokens}."
            )
        log.warning(f"out of memory on rank {rank}; going on with train.micro_tokens={self.micro_tokens}")

    def _start_compiling(self) -> None:
        """Layer by layer: all the layers of the encoder, and of the decoder, then share one compilation."""
        wanted = self.settings.compile
        self.compiled = wanted is True or (wanted == "auto" and self.hardware.modern and self._long_run)
        if self.compiled:
            for layer in [*self.model.encoder, *self.model.decoder]:
                layer.forward = torch.compile(layer.forward, dynamic=self.settings.sampler != "packed")

    def _stop_compiling(self, error: Exception) -> None:
        log.warning(f"torch.compile failed; going on without it: {str(error).strip()[:300]}")
        self.compiled = False
        for layer in [*self.model.encoder, *self.model.decoder]:
            del layer.forward
