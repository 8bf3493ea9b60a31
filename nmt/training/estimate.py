"""Timing a few real updates, to tell what a run will cost before it is started."""

import tempfile
import time
from dataclasses import dataclass

import psutil
import torch

from nmt.config import Config, parse_duration
from nmt.devices import set_up_cpu
from nmt.training.feed import Feed, Position
from nmt.training.hardware import find_hardware
from nmt.training.origin import find_origin
from nmt.training.run_folder import disk_needs
from nmt.training.schedule import learning_rate
from nmt.training.start import announce, choose_once, new_model
from nmt.training.state import Progress
from nmt.training.step import Step
from nmt.training.stopping import Stopper
from nmt.training.team import Team

_UNTIMED_UPDATES = 2  # the first ones allocate memory and capture graphs
_ROUND = 3  # updates between two looks at the clock
_MOST_UPDATES, _MOST_SECONDS = 30, 15


@dataclass(frozen=True)
class Estimate:
    """What a new run would cost. The times leave out validation and checkpoints."""

    timed_updates: int
    update_seconds: float
    tokens_per_second: float  # real target tokens
    epoch_seconds: float
    run_seconds: float | None  # None if no setting limits the run
    memory_bytes: int  # for each process; on a GPU, the card's
    run_bytes: int  # the checkpoints and the final model
    prepared_bytes: int


def estimate(config: Config) -> Estimate:
    """Prepares the data as training would, and writes nothing else."""
    with tempfile.TemporaryDirectory() as empty:
        fresh = config.updated({"run.dir": empty, "run.resume_from": None, "run.max_time": None})
        origin = find_origin(fresh, Stopper(None, 0))
    with Team(find_hardware(config.train), wandb=False) as team:
        set_up_cpu(config.run.threads)
        config = choose_once(origin.config, origin.data, team.hardware)
        feed = Feed(config, origin.data.train, team.hardware.device, Position())
        step = Step(new_model(origin), config, feed, team)
        announce(config, origin.data, step, Progress())
        updates, tokens, seconds = _time_updates(step)
        on_gpu = team.hardware.device.type == "cuda"
        return Estimate(
            timed_updates=updates,
            update_seconds=seconds / updates,
            tokens_per_second=tokens / seconds,
            epoch_seconds=feed.updates_an_epoch * seconds / updates,
            run_seconds=_run_seconds(config, feed.last_update, seconds / updates),
            memory_bytes=torch.cuda.max_memory_reserved() if on_gpu else psutil.Process().memory_info().rss,
            run_bytes=disk_needs(config, step.weights.count).total,
            prepared_bytes=sum(file.stat().st_size for file in origin.data.folder.rglob("*") if file.is_file()),
        )


def _time_updates(step: Step) -> tuple[int, int, float]:
    """Returns the updates that were timed, their target tokens and their seconds."""
    _train(step, _UNTIMED_UPDATES)
    began, updates, tokens = time.monotonic(), 0, 0
    while True:
        tokens += _train(step, _ROUND)
        updates += _ROUND
        seconds = time.monotonic() - began
        (enough,) = step.team.any(updates >= _MOST_UPDATES or seconds >= _MOST_SECONDS)
        if enough:
            return updates, tokens, seconds


def _train(step: Step, updates: int) -> int:
    """Returns the target tokens, once the device has finished with them."""
    rate = learning_rate(1, step.config.schedule, step.config.model.width)
    tokens = 0
    for number in range(1, updates + 1):
        update = step.feed.next()
        step(update, number, rate)
        tokens += update.target_tokens
    if step.hardware.device.type == "cuda":
        torch.cuda.synchronize()
    return tokens


def _run_seconds(config: Config, last_update: int | None, update_seconds: float) -> float | None:
    limits = []
    if last_update:
        limits.append(last_update * update_seconds)
    if config.schedule.budget and not config.schedule.end:
        limits.append(max(parse_duration(config.schedule.budget), config.schedule.warmup * update_seconds))
    return min(limits, default=None)
