"""Adding up the training metrics between two rows of the log, and the time that the run has taken."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any

import psutil
import torch

from nmt.model.loss import Sums
from nmt.training.distributed import Distributed
from nmt.training.updater import UpdateResult


@dataclass
class Totals:
    """Sums since the last row. Checkpoints hold them, so that a stop in between changes no row."""

    sums: dict[str, float] = field(default_factory=dict)  # the loss's, by name
    norms: float = 0  # of the gradients that were applied
    skipped: float = 0
    updates: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    positions: int = 0  # tokens, padding included
    seconds: float = 0


@dataclass
class Seconds:
    """Where the run's time has gone, however often it was resumed."""

    updates: float = 0
    validation: float = 0
    checkpoints: float = 0

    @property
    def total(self) -> float:
        """All three together."""
        return self.updates + self.validation + self.checkpoints


class TrainingMetrics:
    """Sums each update's results on the device, and fetches them only when they are needed."""

    def __init__(self, distributed: Distributed) -> None:
        self.totals = Totals()
        self.seconds = Seconds()
        self._distributed = distributed
        self._device = distributed.hardware.device
        self._loss_sums: Sums = {}
        self._grad_norms, self._skipped = torch.zeros(2, dtype=torch.float64, device=self._device)
        self._clock_started: float | None = None

    def start_clock(self) -> None:
        """Call before an update. The clock then runs until the next `collect`."""
        if self._clock_started is None:
            self._clock_started = time.monotonic()

    def add(self, result: UpdateResult) -> None:
        """Count an update, without waiting for the device to finish it."""
        update = result.update
        for name, value in result.sums.items():
            self._loss_sums[name] = value.double() + self._loss_sums.get(name, 0)
        self._grad_norms += result.grad_norm
        self._skipped += result.skipped
        self.totals.updates += 1
        self.totals.source_tokens += update.source_tokens
        self.totals.target_tokens += update.target_tokens
        self.totals.positions += update.positions

    def collect(self) -> None:
        """Move all ranks' sums from the device into `totals`, which waits for the device, and stop the clock."""
        if self._clock_started is None:
            return
        sums = self._distributed.all_reduce(torch.stack([*self._loss_sums.values()])).tolist()
        for name, value in zip(self._loss_sums, sums, strict=True):
            self.totals.sums[name] = self.totals.sums.get(name, 0) + value
        self.totals.norms += self._grad_norms.item()
        self.totals.skipped += self._skipped.item()
        self._loss_sums.clear()
        self._grad_norms.zero_()
        self._skipped.zero_()
        seconds = time.monotonic() - self._clock_started
        self.totals.seconds += seconds
        self.seconds.updates += seconds
        self._clock_started = None

    def row(self) -> dict[str, float]:
        """The collected metrics, by the names that they have in the log."""
        totals = self.totals
        return {
            **{f"train/{name}": value / totals.target_tokens for name, value in totals.sums.items()},
            "train/grad_norm": totals.norms / max(1, totals.updates - totals.skipped),
            "train/loss_scale": self._distributed.scaler.get_scale(),
            "train/skipped": int(totals.skipped),
            "train/tokens": totals.target_tokens,
            "train/tokens_per_second": totals.target_tokens / totals.seconds,
            "train/padding": 1 - (totals.source_tokens + totals.target_tokens) / totals.positions,
            "train/memory_gib": self._memory_bytes() / 2**30,
        }

    def start_row(self) -> None:
        """Forget the totals, once their row is written."""
        self.totals = Totals()

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the metrics. Call `collect` first."""
        return {"totals": asdict(self.totals), "seconds": asdict(self.seconds)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state from a checkpoint."""
        self.totals = Totals(**state["totals"])
        self.seconds = Seconds(**state["seconds"])

    def _memory_bytes(self) -> int:
        if self._device.type == "cuda":
            return torch.cuda.max_memory_allocated()
        return psutil.Process().memory_info().rss
