"""Progress messages, which go to standard error through the `nmt` logger."""

import logging
import os
import sys

log = logging.getLogger("nmt")


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def show_messages() -> None:
    """Print messages, unless the calling program has given the logger a handler. Other ranks print only warnings."""
    if not log.handlers:
        log.addHandler(_AboveProgressBar())
        log.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
        log.propagate = False
