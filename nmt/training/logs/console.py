"""Standard error: what is about to be trained, and then a bar at a terminal, or plain lines when piped."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from tqdm import tqdm

from nmt.config import Config
from nmt.data.prepare import Prepared
from nmt.runtime.logging import log
from nmt.training.optim.schedule import Schedule
from nmt.training.updater import Updater


def announce(config: Config, data: Prepared, updater: Updater, step: int) -> None:
    """Describe the data, the model and the hardware, and warn of what looks wrong with them."""
    distributed, hardware, tokenizers = updater.distributed, updater.hardware, data.tokenizers
    log.info("\n".join([*data.report.notes, f"Data: {data.report.headline()}", *filter(None, [data.report.overlap()])]))
    if distributed.rank == 0:
        for warning in data.report.warnings:
            log.warning(warning)
        if config.augment.placeholders and not tokenizers.have_placeholders:
            log.warning("augment.placeholders has no effect, since the given tokenizers have no placeholder tokens")
    learning, frozen = updater.model.count_parameters()
    of_which = f", of which {frozen:,} are frozen" if frozen else ""
    log.info(
        f"Model: {learning + frozen:,} parameters{of_which}; "
        f"vocabularies of {tokenizers.source.size:,} source and {tokenizers.target.size:,} target tokens"
    )
    log.info(
        f"Training on {distributed.world_size} x {hardware.name} (threads: {torch.get_num_threads()}): "
        f"{hardware.precision}, {config.train.sampler} batches, at most {updater.micro_tokens:,} tokens per "
        "micro-batch; "
        f"{updater.loader.updates_an_epoch:,} updates per epoch"
    )
    traits = ", with CUDA graphs" * updater.graphs + ", compiled" * updater.compiled
    why = updater.why_plain or "it matched the plain step in a start-up check"
    log.info(f"Using the {'plain' if updater.why_plain else 'fast'} step{traits}, since {why}")
    if hardware.device.type == "cuda" and distributed.world_size == 1 and (gpus := torch.cuda.device_count()) > 1:
        log.warning(f"this run uses 1 of {gpus} GPUs. The command nmt train uses all, unless told otherwise.")
    if step:
        log.info(f"Resuming {config.run.dir} from update {step}")


class ProgressBar:
    """Shows how far the run is, and how long it has left."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._first_step = 0
        self._started = time.monotonic()
        self._bar = tqdm(disable=True)

    @contextmanager
    def showing(self, first_step: int) -> Iterator[None]:
        """Count from `first_step`, and draw the bar within this block if there is a terminal."""
        self._first_step = first_step
        self._started = time.monotonic()
        hidden = not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO))
        last = self._schedule.last_step
        self._bar = tqdm(
            initial=first_step, total=last, unit="update", dynamic_ncols=True, smoothing=0.02, disable=hidden
        )
        with self._bar:
            yield

    def advance(self) -> None:
        """Count one update."""
        self._bar.total = self._schedule.last_step
        self._bar.update()

    def show(self, step: int, row: dict[str, float]) -> None:
        """Show the main metrics of a row of the log."""
        text = (
            f"epoch {row['train/epoch']:.2f}, loss {row['train/loss']:.3f}, lr {row['train/lr']:.2g}, "
            f"{row['train/tokens_per_second']:,.0f} tokens/s"
        )
        last = self._schedule.last_step
        if not self._bar.disable:
            self._bar.set_postfix_str(text)
        elif last and step > self._first_step:
            pace = (time.monotonic() - self._started) / (step - self._first_step)
            seconds_left = pace * max(0, last - step)
            log.info(f"Update {step} of {last}: {text}, {tqdm.format_interval(seconds_left)} left")
        else:
            log.info(f"Update {step}: {text}")
