"""Progress on standard error: a bar at a terminal, and plain lines when piped."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from nmt.runtime.logging import log
from nmt.training.limits import RunLimits


class ProgressBar:
    """Shows how far the run is, and how long it has left."""

    def __init__(self, limits: RunLimits) -> None:
        self._limits = limits
        self._first_step = 0
        self._started = time.monotonic()
        self._bar = tqdm(disable=True)

    @contextmanager
    def showing(self, first_step: int) -> Iterator[None]:
        """Count from `first_step`, and draw the bar within this block if there is a terminal."""
        self._first_step = first_step
        self._started = time.monotonic()
        hidden = not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO))
        last = self._limits.last_update
        self._bar = tqdm(
            initial=first_step, total=last, unit="update", dynamic_ncols=True, smoothing=0.02, disable=hidden
        )
        with self._bar:
            yield

    def advance(self) -> None:
        """Count one update."""
        self._bar.total = self._limits.last_update
        self._bar.update()

    def show(self, step: int, row: dict[str, float]) -> None:
        """Show the main metrics of a row of the log."""
        text = (
            f"epoch {row['train/epoch']:.2f}, loss {row['train/loss']:.3f}, rate {row['train/lr']:.2g}, "
            f"{row['train/tokens_per_second']:,.0f} tokens/s"
        )
        last = self._limits.last_update
        if not self._bar.disable:
            self._bar.set_postfix_str(text)
        elif last and step > self._first_step:
            pace = (time.monotonic() - self._started) / (step - self._first_step)
            seconds_left = pace * max(0, last - step)
            log.info(f"Update {step} of {last}: {text}, {tqdm.format_interval(seconds_left)} left")
        else:
            log.info(f"Update {step}: {text}")
