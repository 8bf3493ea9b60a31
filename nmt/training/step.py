"""One update: this rank's micro-batches, one exchange of gradients, and the optimiser's step."""

from collections import deque
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from nmt.config import Config
from nmt.data.batch import Batch
from nmt.data.samplers import Update, packed_row_length
from nmt.errors import UserError
from nmt.messages import log
from nmt.model.transformer import Transformer
from nmt.training.feed import Feed
from nmt.training.hardware import Hardware
from nmt.training.optimiser import Optimiser
from nmt.training.replay import Replay
from nmt.training.team import Team
from nmt.training.weights import Weights

_PROBE_TOKENS = 4096  # also the micro-batch on a CPU, where a larger one is no faster
_UPDATES_AHEAD = 4  # the host may queue this many: the GPU never idles, and a stop takes effect soon
_WORTH_COMPILING = 20_000  # updates


class Step:
    def __init__(self, model: Transformer, config: Config, feed: Feed, team: Team, hardware: Hardware) -> None:
        self.config, self.feed, self.team, self.hardware = config, feed, team, hardware
        self.model = model.to(hardware.device).train()
        self._wrapped = team.wrap(self.model)
        self.weights = Weights(self.model)
        scaler = team.accelerator.scaler
        self.optimiser = Optimiser(self.weights, config.optimizer, config.train.clip_norm, scaler, hardware.dtype)
        # Since the meter last took them: this rank's loss, unsmoothed loss and correct tokens; norms and skips.
        self.sums = self.weights.values.new_zeros(5, dtype=torch.float64)
        self._share, self._per_token = self.weights.values.new_zeros(3), self.weights.values.new_zeros(())
        self._queued: deque[torch.cuda.Event] = deque()

        self.micro_tokens = config.train.micro_tokens or self._tokens_that_fit()
        self.graphs = hardware.graphs and config.train.sampler == "packed"
        self._micro_step = Replay(self._forward_and_backward, self.graphs)
        self._optimiser_step = Replay(self._apply, hardware.graphs)
        long_run = (feed.last_update or _WORTH_COMPILING) >= _WORTH_COMPILING
        self.compiled = config.train.compile is True or (
            config.train.compile == "auto" and hardware.modern and long_run
        )
        if self.compiled:  # layer by layer: all the layers of a side then share one compilation
            for layer in [*model.encoder, *model.decoder]:
                layer.forward = torch.compile(layer.forward, dynamic=config.train.sampler != "packed")

    def __call__(self, update: Update, number: int, rate: float) -> None:
        while not self._accumulate(update, number):
            if self.hardware.device.type == "cuda":
                torch.cuda.empty_cache()
        self._exchange()
        self.optimiser.rate.fill_(rate)
        self._optimiser_step()
        if self.hardware.device.type == "cuda":
            self._queued.append(torch.cuda.current_stream().record_event())
            if len(self._queued) > _UPDATES_AHEAD:
                self._queued.popleft().synchronize()

    def _accumulate(self, update: Update, number: int) -> bool:
        """This rank's share of the gradient. No other rank takes part, so on a fault it can adjust and start again."""
        self._seed_dropout(number)
        self.weights.gradients.zero_()
        self._share.zero_()
        self._per_token.fill_(1 / update.target_tokens)
        parts = self.feed.sampler.deal(update.rows, self.team.rank, self.team.size, self.micro_tokens)
        try:
            for rows in parts:
                self._micro_step(*self.feed.batch(rows).tensors())
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error):
                self._halve(len(parts[0].pairs), update.rows.width)
            elif self.compiled:
                self._stop_compiling(error)
            else:
                raise
            self._micro_step.forget()
            return False
        return True

    def _forward_and_backward(self, *batch: Tensor) -> None:
        """The model runs on one cast of all the weights, so their gradient comes back in one piece."""
        cast = self.weights.values.detach().to(self.hardware.dtype).requires_grad_()
        distributed = self._wrapped is not self.model
        weights = {("module." if distributed else "") + name: view for name, view in self.weights.named(cast).items()}
        with self._wrapped.no_sync() if distributed else nullcontext():
            arguments = Batch.of(*batch), self.config.train.label_smoothing, self.config.train.rdrop
            sums = torch.func.functional_call(self._wrapped, weights, arguments, tie_weights=False)
            (gradient,) = torch.autograd.grad(sums[0] * self.optimiser.scale(self._per_token), cast)
        self.weights.gradients.add_(gradient)
        self._share.add_(sums.detach())

    def _exchange(self) -> None:
        gradients = self.weights.gradients
        if self.config.train.half_exchange and self.team.size > 1:  # fp16 is safe only under a loss scale
            gradients.copy_(self.team.add_up(gradients.to(torch.float16 if self.optimiser.scaler else torch.bfloat16)))
        else:
            self.team.add_up(gradients)

    def _apply(self) -> None:
        self.sums.add_(torch.cat([self._share, self.optimiser.step()]))

    def _seed_dropout(self, number: int) -> None:
        """From the update's number, so that a checkpoint needs no random state."""
        seed = np.random.SeedSequence([self.config.run.seed, number, self.team.rank]).generate_state(1, np.uint64)[0]
        device = self.hardware.device
        generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
        generator.manual_seed(int(seed))

    def _halve(self, rows: int, width: int) -> None:
        if rows == 1:
            raise UserError("out of memory on a single row. Lower data.max_length, or choose a smaller model.")
        self.micro_tokens = -(-rows // 2) * width
        log.warning(f"out of memory on rank {self.team.rank}; going on with train.micro_tokens={self.micro_tokens}")

    def _stop_compiling(self, error: Exception) -> None:
        log.warning(f"torch.compile failed; going on without it: {str(error).strip()[:300]}")
        self.compiled = False
        for layer in [*self.model.encoder, *self.model.decoder]:
            del layer.forward

    def _tokens_that_fit(self) -> int:
        """Measure a batch of the longest rows, and scale it up to two thirds of the free memory."""
        device = self.hardware.device
        if device.type == "cpu":
            return _PROBE_TOKENS
        width = packed_row_length(self.config.data.max_length)
        probe = torch.ones(_PROBE_TOKENS // width, width, dtype=torch.long, device=device)
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
        free, before = torch.cuda.mem_get_info(device)[0], torch.cuda.memory_allocated(device)
        try:
            self._forward_and_backward(*[probe] * 7)
        except torch.OutOfMemoryError:
            return _PROBE_TOKENS // 2
        fitting = int(probe.numel() * free * 2 / 3 / (torch.cuda.max_memory_allocated(device) - before))
        return 2 ** (max(fitting, width).bit_length() - 1)  # rounded, so that each start finds the same
