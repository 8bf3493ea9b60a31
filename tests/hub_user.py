"""A process that knows only the stand-in Hub. The Hub's libraries read their address once, as they are imported."""

import io
import os
import time
from contextlib import redirect_stderr, redirect_stdout


def enter(environment):
    os.environ.update(environment)
    time.sleep = lambda seconds: None  # between the attempts at a broken download


def run(arguments, token):
    """The command's exit code, and all that it printed."""
    from nmt.cli.main import main

    os.environ["HF_TOKEN"] = token
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([*map(str, arguments)])
    return code, out.buffer.getvalue().decode(), err.getvalue()
