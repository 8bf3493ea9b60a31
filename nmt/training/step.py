"""One update: the gradient, by the plain step or the fast one, and then the optimiser's step."""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from nmt.config import Config
from nmt.data.batch import Batch
from nmt.data.samplers import Rows, Update, packed_row_length
from nmt.devices import release_free_memory, seed_device
from nmt.errors import UserError
from nmt.messages import log
from nmt.model.transformer import Transformer
from nmt.training.fast_step import FastStep
from nmt.training.feed import Feed
from nmt.training.memory import is_out_of_memory, tokens_that_fit
from nmt.training.optimiser import Optimiser
from nmt.training.plain_step import PlainStep
from nmt.training.replay import Replay
from nmt.training.step_check import find_fault
from nmt.training.team import Team
from nmt.training.weights import Weights

T = TypeVar("T")
_UPDATES_AHEAD = 4  # the host may queue this many: the GPU never idles, and a stop takes effect soon
_WORTH_COMPILING = 20_000  # updates
_RELEASE_EVERY = 50  # updates; the next one must fault its memory in again


class Step:
    """Chooses between the plain step and the fast one, and gives way when memory or a compiler fails."""

    def __init__(self, model: Transformer, config: Config, feed: Feed, team: Team) -> None:
        hardware = team.hardware
        self.config, self.feed, self.team, self.hardware = config, feed, team, hardware
        self.model = model.to(hardware.device).train()
        self.weights = Weights(self.model)
        scaler = team.accelerator.scaler
        self.optimiser = Optimiser(self.weights, config.optimizer, config.train.clip_norm, scaler, hardware.dtype)
        # Since the meter last took them: this rank's loss, unsmoothed loss and correct tokens; norms and skips.
        self.sums = self.weights.values.new_zeros(5, dtype=torch.float64)
        self._queued: deque[torch.cuda.Event] = deque()

        self._plain = PlainStep(self.model, self.weights, config.train, team)
        self._fast = FastStep(self.model, self.weights, config.train, team)
        self.fast = config.train.step != "plain"
        self.compiled = False
        if config.train.step == "auto" and hardware.device.type == "cuda":
            self.fast = self._fast_step_passes()
        elif self.fast:
            self._set_up()
        if not self.fast:
            self._fast.graph.forget()
            self._set_up()
            self._plain.distribute()
        self._optimiser_step = Replay(self._apply, hardware.graphs and self.fast, self.optimiser.abandon_step)

    @property
    def graphs(self) -> bool:
        """Whether the micro-batches and the optimiser both run as CUDA graphs."""
        return self._fast.graph.enabled and self._optimiser_step.enabled

    def __call__(self, update: Update, number: int, rate: float) -> None:
        self.sums[:3].add_(self._retrying(update.rows, lambda batches: self._accumulate(batches, update, number)))
        if self.fast:  # in the plain step, DDP has done it during the last backward pass
            self._fast.exchange()
        self.optimiser.rate.fill_(rate)
        self._optimiser_step()
        if self.hardware.device.type == "cuda":
            self._queued.append(torch.cuda.current_stream().record_event())
            if len(self._queued) > _UPDATES_AHEAD:
                self._queued.popleft().synchronize()
        elif number % _RELEASE_EVERY == 0:
            release_free_memory()

    def _accumulate(self, batches: list[Batch], update: Update, number: int) -> Tensor:
        # Dropout is seeded from the update's number, so that a checkpoint needs no random state.
        seeds = np.random.SeedSequence([self.config.run.seed, number, self.team.rank])
        seed_device(self.hardware.device, int(seeds.generate_state(1, np.uint64)[0]))
        return (self._fast if self.fast else self._plain).accumulate(batches, 1 / update.target_tokens)

    def _apply(self) -> None:
        self.sums[3:].add_(self.optimiser.step())

    def _retrying(self, rows: Rows, work: Callable[[list[Batch]], T]) -> T:
        """Run `work` on this rank's micro-batches. After a fault that it can avoid, the rank starts them again."""
        while True:
            parts = self.feed.sampler.deal(rows, self.team.rank, self.team.size, self.micro_tokens)
            if not parts and not self.fast:  # DDP waits for every rank's backward pass
                parts = [rows.padding()]
            try:
                return work([self.feed.batch(part) for part in parts])
            except Exception as error:
                if is_out_of_memory(error):
                    self._halve(len(parts[0].pairs), rows.width)
                elif self.compiled and not self._plain.exchanging:
                    self._stop_compiling(error)
                else:
                    raise
            self._fast.graph.forget()
            if self.hardware.device.type == "cuda":
                torch.cuda.empty_cache()

    def _fast_step_passes(self) -> bool:
        """On every rank, since they must all take the same step."""

        def check(batches: list[Batch]) -> str | None:
            return find_fault(self._fast, self._plain, batches[0]) if batches else None

        try:
            self._set_up()
            fault = self._retrying(self.feed.first_update.rows, check)
        except RuntimeError as error:
            fault = str(error).strip()[:300]
        if fault:
            log.warning(f"the fast step failed its check on rank {self.team.rank} ({fault}); using train.step=plain")
        return not self.team.any(bool(fault))[0]

    def _set_up(self) -> None:
        """Size the micro-batches for the step in use, and compile the layers if that is asked for."""
        self.micro_tokens = self.config.train.micro_tokens or self._tokens_that_fit()
        if not self.compiled:
            self._start_compiling()

    def _tokens_that_fit(self) -> int:
        method = self._fast if self.fast else self._plain
        width = packed_row_length(self.config.data.max_length)
        with self._fast.graph.bypassed(), torch.compiler.set_stance("force_eager"):
            return tokens_that_fit(lambda batch: method.accumulate([batch], 0.0), width, self.hardware.device)

    def _halve(self, rows: int, width: int) -> None:
        if rows == 1:
            raise UserError("out of memory on a single row. Lower data.max_length, or choose a smaller model.")
        self.micro_tokens = -(-rows // 2) * width
        if self._plain.exchanging:
            raise UserError(
                f"out of memory on rank {self.team.rank} while DDP was exchanging gradients. "
                f"Run the same command with train.micro_tokens={self.micro_tokens}."
            )
        log.warning(f"out of memory on rank {self.team.rank}; going on with train.micro_tokens={self.micro_tokens}")

    def _start_compiling(self) -> None:
        """Layer by layer: all the layers of a side then share one compilation."""
        wanted = self.config.train.compile
        long_run = (self.feed.last_update or _WORTH_COMPILING) >= _WORTH_COMPILING
        self.compiled = wanted is True or (wanted == "auto" and self.hardware.modern and long_run)
        if self.compiled:
            for layer in [*self.model.encoder, *self.model.decoder]:
                layer.forward = torch.compile(layer.forward, dynamic=self.config.train.sampler != "packed")

    def _stop_compiling(self, error: Exception) -> None:
        log.warning(f"torch.compile failed; going on without it: {str(error).strip()[:300]}")
        self.compiled = False
        for layer in [*self.model.encoder, *self.model.decoder]:
            del layer.forward
