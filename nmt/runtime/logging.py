"""Progress messages, which go to standard error through the `nmt` logger."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nmt.runtime.launcher import is_main_process

log = logging.getLogger("nmt")


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with suppress(OSError):  # the terminal or the pipe has gone, and the work goes on without it
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def showing_messages() -> Iterator[None]:
    """Print messages, unless the calling program has given the logger a handler. Other ranks print only warnings."""
    if log.handlers:
        yield
        return
    handler, level, propagate = _AboveProgressBar(), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_main_process() else logging.WARNING)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
