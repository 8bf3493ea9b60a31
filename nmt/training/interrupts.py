"""Stopping cleanly, with a checkpoint: on a signal, or before `run.max_time` runs out."""

import math
import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil

from nmt.config import parse_duration
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.launcher import is_launched
from nmt.runtime.pipes import keeping_pipes
from nmt.runtime.signals import handling

TIME_LIMIT, SIGNAL = "run.max_time", "signal"
_EXIT_SECONDS = 3.0  # to close W&B, the interpreter and the launcher


class Interrupted(Exception):
    """The run must save and stop. The message is the reason."""


def command_started() -> float:
    """When the user's command began, on `time.monotonic`: the launcher's start, if there is a launcher."""
    process = psutil.Process()
    if is_launched():
        process = process.parent() or process
    return time.monotonic() - max(0.0, time.time() - process.create_time())


class InterruptWatcher:
    """Watches for signals and `run.max_time`. The trainer tells it how long an update and a save take."""

    def __init__(self, max_time: str | None, started: float) -> None:
        budget = parse_duration(max_time) if max_time else math.inf
        self.deadline = started + budget - _EXIT_SECONDS - min(0.02 * budget, 120)
        self.update_seconds = self.save_seconds = 0.0
        self.signals: set[int] = set()  # the signals received so far

    @property
    def out_of_time(self) -> bool:
        """Whether it is time to stop. That leaves room for an update and a save, each twice as slow as the last."""
        return time.monotonic() + 2 * (self.update_seconds + self.save_seconds) > self.deadline

    def check(self) -> None:
        """Raise Interrupted if this process should stop."""
        if self.signals or self.out_of_time:
            raise Interrupted(SIGNAL if self.signals else TIME_LIMIT)

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """A signal is only noted. A second one changes nothing: a launcher often repeats the terminal's."""
        numbers = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # losing the terminal would kill the process
            numbers.append(signal.SIGHUP)
        with handling(numbers, lambda number, _: self.signals.add(number)):
            yield

    def within_time(self, work: Callable[[], Path]) -> Path:
        """Do work that cannot watch the clock, such as training a tokenizer, in a process that can be killed."""
        context = multiprocessing.get_context("fork")
        outcomes = context.SimpleQueue()

        def explained_work() -> Path:
            with explaining_system_errors(), keeping_pipes():
                return work()

        def child() -> None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends the child
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            try:
                # On a new thread, since this one would wait for ever for OpenMP's threads, which a fork does not copy.
                outcomes.put(ThreadPoolExecutor(1).submit(explained_work).result())
            except UserError as error:
                outcomes.put(UserError(str(error)[:4000]))  # short enough for the pipe to hold unread

        process = context.Process(target=child)
        with handling([signal.SIGTERM], lambda number, _: sys.exit(128 + number)):  # so that `finally` runs
            process.start()
            try:
                while process.is_alive():
                    self.check()
                    process.join(0.05)
            finally:
                process.kill()
                process.join()
        if outcomes.empty():
            raise UserError(
                f"preparing the data ended with code {process.exitcode}. If no cause is shown above, memory ran out."
            )
        if isinstance(outcome := outcomes.get(), UserError):
            raise outcome
        return outcome
