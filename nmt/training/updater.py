"""Running an update: choosing the plain step or the fast one, and recovering if memory or a compiler fails."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from nmt.config import Config
from nmt.data.batch import Batch
from nmt.data.loader import TrainLoader
from nmt.data.samplers import Rows, Update, packed_row_length
from nmt.model.loss import Sums
from nmt.model.transformer import Transformer
from nmt.runtime import compat
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.devices import seed_device
from nmt.runtime.errors import UserError, is_out_of_memory
from nmt.runtime.logging import log
from nmt.runtime.process import release_free_memory
from nmt.training.distributed import Distributed
from nmt.training.fast import check
from nmt.training.fast.step import FastStep
from nmt.training.memory import tokens_that_fit
from nmt.training.optim.ema import Ema
from nmt.training.step import PlainStep

T = TypeVar("T")
DIVERGED = (
    "Earlier checkpoints are intact. Continue with a lower schedule.peak, or with train.precision=fp32 (or bf16)."
)
_MOST_SKIPS_IN_A_ROW = 20
_LEAST_LOSS_SCALE = 2**-10
_UPDATES_AHEAD = 4  # the host may queue this many: the GPU has work, and a stop takes effect soon
_WORTH_COMPILING = 20_000  # updates
_RELEASE_EVERY = 50  # updates; after a release, the next update must page its memory in again


@dataclass(frozen=True)
class UpdateResult:
    """What an update measured. The tensors are on the device, and the next update may overwrite them."""

    update: Update
    sums: Sums  # of this rank's share of it
    grad_norm: Tensor  # 0 if it was skipped
    skipped: Tensor  # 1 if the gradient was not finite, and the weights were left alone


class Updater:
    """Runs updates on a model that is on its device."""

    def __init__(
        self, model: Transformer, loader: TrainLoader, config: Config, distributed: Distributed, last_step: int | None
    ) -> None:
        self.model = model
        self.loader = loader
        self.distributed = distributed
        self.hardware = distributed.hardware
        self.scaler = distributed.scaler
        self.ema = Ema(model, config.optimizer.moving_average)
        self.applied = torch.zeros((), device=self.hardware.device)  # how many updates were not skipped
        self.skipped_in_a_row = torch.zeros_like(self.applied)
        self.compiled = False
        self._config = config
        self._long_run = last_step is None or last_step >= _WORTH_COMPILING
        self._queued: deque[torch.cuda.Event] = deque()

        self._plain = PlainStep(model, config, self.hardware, self.scaler)
        self.step: PlainStep | FastStep = self._plain
        with self._keeping_buffers():
            self.why_plain = "train.step=plain" if config.train.step == "plain" else self._try_fast_step()
            if self.why_plain:
                self.step = self._plain
                if self.hardware.device.type == "cuda":
                    gc.collect()  # the fast step's moments and graphs
                self._set_up_step()
        if self.why_plain:
            self._plain.ddp = distributed.wrap_in_ddp(model)

    @property
    def graphs(self) -> bool:
        """Whether the micro-batches and the optimizer both run as CUDA graphs."""
        return isinstance(self.step, FastStep) and self.step.graph.enabled and self.step.optimizer_graph.enabled

    def run(self, update: Update, step: int, lr: float) -> UpdateResult:
        """Train on update number `step`."""

        def backward(batches: list[Batch]) -> Sums:
            # Dropout is seeded from the update's number, so that a checkpoint needs no random state.
            seeds = np.random.SeedSequence([self._config.run.seed, step, self.distributed.rank])
            seed_device(self.hardware.device, int(seeds.generate_state(1, np.uint64)[0]))
            return self.step.backward(batches, loss_weight=1 / update.target_tokens)

        sums = self._retrying(update.rows, backward)
        grad_norm = self.step.update_weights(lr)
        skipped = (~grad_norm.isfinite()).float()
        self.ema.update(self.applied, skipped)
        self.applied += 1 - skipped
        self.skipped_in_a_row = (self.skipped_in_a_row + 1) * skipped
        if self.hardware.device.type == "cuda":
            self._limit_queue()
        elif step % _RELEASE_EVERY == 0:
            release_free_memory()
        return UpdateResult(update, sums, grad_norm.nan_to_num(0, 0), skipped)

    def require_finite_gradients(self, step: int) -> None:
        """Stop the run if no recent update could be applied. A few skipped updates are normal in fp16."""
        if (skipped := int(self.skipped_in_a_row)) >= _MOST_SKIPS_IN_A_ROW:
            raise UserError(f"at update {step}, the last {skipped} gradients were not finite. {DIVERGED}")
        if self.scaler.get_scale() < _LEAST_LOSS_SCALE:
            raise UserError(f"at update {step}, the fp16 loss scale has collapsed. {DIVERGED}")

    def state_dict(self) -> dict[str, Tensor]:
        """The tensors that a checkpoint keeps beside the model."""
        state = {"applied": self.applied, "skipped_in_a_row": self.skipped_in_a_row}
        if self.scaler.is_enabled():
            scale, since_overflow = compat.scaler_state(self.scaler)
            state |= {"loss_scale": torch.tensor(scale), "since_overflow": torch.tensor(since_overflow)}
        return state | self.ema.state_dict() | self.step.state_dict()

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the state from a checkpoint. It has no loss scale if the run began in another precision."""
        self.applied.copy_(state["applied"])
        self.skipped_in_a_row.copy_(state["skipped_in_a_row"])
        if self.scaler.is_enabled() and "loss_scale" in state:
            compat.set_scaler_state(self.scaler, float(state["loss_scale"]), int(state["since_overflow"]))
        self.ema.load_state_dict(state)
        of_parameters = {name: tensor for name, tensor in state.items() if "." in name}
        self.step.load_state_dict({name: of_parameters[name] for name in of_parameters.keys() - self.ema.state_dict()})

    def _try_fast_step(self) -> str | None:
        """Returns why the fast step cannot be used, if it cannot. It must pass its check on every rank."""
        try:
            difference = check.compare_code(self._config) or self._start_fast_step()
        except UserError:
            raise
        except Exception as error:  # the plain code may have been changed in any way
            difference = f"the fast step failed its check ({type(error).__name__}: {str(error).strip()[:300]})"
        difference = next(filter(None, self.distributed.gather(lambda: difference)), None)
        if difference and self._config.train.step == "fast":
            raise UserError(f"train.step=fast would not train as the plain step does: {difference}. Leave it out.")
        return difference

    def _start_fast_step(self) -> str | None:
        one_shape, world_size = self.loader.sampler.one_shape, self.distributed.world_size
        self.step = fast = FastStep(self.model, self._config, self.hardware, self.scaler, one_shape, world_size)
        self._set_up_step()
        return self._retrying(
            self.loader.peek().rows,
            lambda batches: check.compare_on_device(fast, self._plain, batches[0]) if batches else None,
        )

    @contextmanager
    def _keeping_buffers(self) -> Iterator[None]:
        """A model may change its buffers as it runs, and the trials at start-up must not count."""
        before = {name: buffer.clone() for name, buffer in self.model.named_buffers()}
        yield
        for name, buffer in before.items():
            self.model.get_buffer(name).detach().copy_(buffer)

    def _set_up_step(self) -> None:
        """Size the micro-batches for the step in use, and compile the layers if that is asked for."""
        self.micro_tokens = self._config.train.micro_tokens or self._tokens_that_fit()
        wanted = self._config.train.compile
        if not self.compiled and (wanted is True or (wanted == "auto" and self.hardware.modern and self._long_run)):
            self.compiled = True
            for layer in {*self.model.encoder, *self.model.decoder}:  # like layers then share one compilation
                layer.forward = torch.compile(layer.forward, dynamic=not self.loader.sampler.one_shape)

    def _tokens_that_fit(self) -> int:
        width = packed_row_length(self._config.data.max_length)
        without_graph = self.step.graph.bypassed() if isinstance(self.step, FastStep) else nullcontext()
        with without_graph, torch.compiler.set_stance("force_eager"):
            return tokens_that_fit(lambda batch: self.step.backward([batch], 0.0), width, self.hardware.device)

    def _retrying(self, rows: Rows, work: Callable[[list[Batch]], T]) -> T:
        """Run `work` on this rank's micro-batches. After an error that it can avoid, the rank starts them again."""
        rank, world_size = self.distributed.rank, self.distributed.world_size
        while True:
            micro_batches = self.loader.sampler.micro_batches(rows, rank, world_size, self.micro_tokens)
            if not micro_batches and self.step is self._plain:  # DDP waits for every rank's backward pass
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
            if isinstance(self.step, FastStep):
                self.step.graph.forget()
            if self.hardware.device.type == "cuda":
                torch.cuda.empty_cache()

    def _halve_micro_batches(self, rows: int, width: int) -> None:
        if rows == 1:
            raise UserError("out of memory on a single row. Lower data.max_length, or choose a smaller model.")
        self.micro_tokens = ceil_div(rows, 2) * width
        rank = self.distributed.rank
        if self._plain.in_all_reduce:
            raise UserError(
                f"out of memory on rank {rank} during DDP's all-reduce of the gradients. "
                f"Run the same command with train.micro_tokens={self.micro_tokens}."
            )
        log.warning(f"out of memory on rank {rank}; continuing with train.micro_tokens={self.micro_tokens}")

    def _stop_compiling(self, error: Exception) -> None:
        log.warning(f"torch.compile failed; continuing without it: {str(error).strip()[:300]}")
        self.compiled = False
        for layer in {*self.model.encoder, *self.model.decoder}:
            del layer.forward

    def _limit_queue(self) -> None:
        self._queued.append(torch.cuda.current_stream().record_event())
        if len(self._queued) > _UPDATES_AHEAD:
            self._queued.popleft().synchronize()
