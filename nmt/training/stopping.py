"""Stopping early and in good order: on a signal, or before the time runs out."""

import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from nmt.config import parse_duration
from nmt.errors import UserError

TIME_LIMIT, SIGNAL = "run.max_time", "signal"
_EXIT_SECONDS = 3.0  # to close W&B, the interpreter and the launcher


class Interrupted(Exception):
    """The run must save and stop. The message is the reason."""


def command_started() -> float:
    """When the user's command began, on `time.monotonic`: the launcher's start, if there is a launcher."""
    process = psutil.Process()
    if {"ACCELERATE_MIXED_PRECISION", "TORCHELASTIC_RUN_ID"} & set(os.environ):
        process = process.parent() or process
    return time.monotonic() - max(0.0, time.time() - process.create_time())


class Stopper:
    def __init__(self, max_time: str | None, started: float) -> None:
        budget = parse_duration(max_time) if max_time else math.inf
        self.deadline = started + budget - _EXIT_SECONDS - min(0.02 * budget, 120)
        self.update_seconds = self.save_seconds = 0.0
        self.signalled = False

    @property
    def out_of_time(self) -> bool:
        """Leaves room for one more update and a save, each twice as slow as the last."""
        return time.monotonic() + 2 * (self.update_seconds + self.save_seconds) > self.deadline

    def check(self) -> None:
        if self.signalled or self.out_of_time:
            raise Interrupted(SIGNAL if self.signalled else TIME_LIMIT)

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """A signal only sets a flag. A second one changes nothing: a launcher often repeats the terminal's."""
        numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
        before = [signal.signal(number, lambda *_: setattr(self, "signalled", True)) for number in numbers]
        try:
            yield
        finally:
            for number, handler in zip(numbers, before, strict=True):
                signal.signal(number, handler)

    def within_time(self, work: Callable[[], Path]) -> Path:
        """Do work that cannot watch the clock, such as training a tokeniser, in a process that can be killed."""
        context = multiprocessing.get_context("fork")
        outcomes = context.SimpleQueue()

        def child() -> None:
            try:
                outcomes.put(work())
            except UserError as error:
                outcomes.put(UserError(str(error)[:4000]))  # short enough for the pipe to hold unread

        process = context.Process(target=child)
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
