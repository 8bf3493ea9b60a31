"""Progress on standard error: a bar at a terminal, and plain lines when piped."""

import logging
import sys
import time

from tqdm import tqdm

from nmt.messages import log


class Display:
    def __init__(self, step: int, last: int | None) -> None:
        self.first, self.last, self.started = step, last, time.monotonic()
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(initial=step, total=last, unit="update", dynamic_ncols=True, smoothing=0.02, disable=not shown)

    def end_at(self, last: int) -> None:
        self.last = self._bar.total = last

    def advance(self) -> None:
        self._bar.update()

    def show(self, step: int, figures: dict[str, float]) -> None:
        text = (
            f"epoch {figures['train/epoch']:.2f}, loss {figures['train/loss']:.3f}, rate {figures['train/lr']:.2g}, "
            f"{figures['train/tokens_per_second']:,.0f} tokens/s"
        )
        if not self._bar.disable:
            self._bar.set_postfix_str(text)
        elif self.last and step > self.first:
            left = (time.monotonic() - self.started) / (step - self.first) * max(0, self.last - step)
            log.info(f"Update {step} of {self.last}: {text}, {tqdm.format_interval(left)} left")
        else:
            log.info(f"Update {step}: {text}")

    def close(self) -> None:
        self._bar.close()
