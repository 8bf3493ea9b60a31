"""Handling signals for a while, and then as before."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def handling(numbers: list[signal.Signals], handler: Any) -> Iterator[None]:
    """Give these signals a handler within the block. Only the main thread can, so elsewhere this does nothing."""
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    before = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, earlier in zip(numbers, before, strict=True):
            signal.signal(number, earlier)
