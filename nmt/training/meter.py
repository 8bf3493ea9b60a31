"""Adding up the training figures between two rows of the log."""

import time
from dataclasses import dataclass, fields

import psutil
import torch

from nmt.data.samplers import Update
from nmt.training.step import Step


@dataclass
class Totals:
    """Since the last row. Checkpoints hold them, so that a stop in between changes no row."""

    loss: float = 0
    unsmoothed: float = 0
    correct: float = 0
    norms: float = 0
    skipped: float = 0
    updates: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    positions: int = 0
    seconds: float = 0


class Meter:
    def __init__(self, step: Step, totals: Totals) -> None:
        self.step, self.totals = step, totals
        self._since: float | None = None

    def count(self, update: Update) -> None:
        """Call before the update runs. The clock then goes until the next `collect`."""
        self._since = self._since or time.monotonic()
        self.totals.updates += 1
        self.totals.source_tokens += update.source_tokens
        self.totals.target_tokens += update.target_tokens
        self.totals.positions += update.positions

    def collect(self) -> float:
        """Fetch the device's sums from all ranks, which waits for the device. Returns the seconds that they cover."""
        sums = self.step.sums
        self.step.team.add_up(sums[:3])
        for field, value in zip(fields(Totals), sums.tolist(), strict=False):
            setattr(self.totals, field.name, getattr(self.totals, field.name) + value)
        sums.zero_()
        seconds, self._since = time.monotonic() - self._since if self._since else 0.0, None
        self.totals.seconds += seconds
        return seconds

    def figures(self) -> dict[str, float]:
        totals, scaler, device = self.totals, self.step.optimiser.scaler, self.step.hardware.device
        memory = torch.cuda.max_memory_allocated() if device.type == "cuda" else psutil.Process().memory_info().rss
        return {
            "train/loss": totals.loss / totals.target_tokens,
            "train/unsmoothed_loss": totals.unsmoothed / totals.target_tokens,
            "train/accuracy": totals.correct / totals.target_tokens,
            "train/grad_norm": totals.norms / max(1, totals.updates - totals.skipped),
            "train/loss_scale": scaler.get_scale() if scaler else 1.0,
            "train/skipped": int(totals.skipped),
            "train/tokens": totals.target_tokens,
            "train/tokens_per_second": totals.target_tokens / totals.seconds,
            "train/padding": 1 - (totals.source_tokens + totals.target_tokens) / totals.positions,
            "train/memory_gib": memory / 2**30,
        }

    def clear(self) -> None:
        for field in fields(Totals):
            setattr(self.totals, field.name, 0)
