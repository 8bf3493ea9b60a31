"""The `nmt` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import sys
import traceback
from collections.abc import Sequence

from nmt.cli.arguments import build_parser
from nmt.errors import UserError
from nmt.messages import show_messages


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    show_messages()
    atexit.register(gc.freeze)  # or the last collection walks all of torch, which takes half a second
    try:
        options.command(options)
        sys.stdout.flush()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return _failed(2)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        if not _has_other_ranks():
            raise
        traceback.print_exc()
        return _failed(1)
    return 0


def _has_other_ranks() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def _failed(code: int) -> int:
    """A failed rank leaves at once, so that the launcher ends the job. An orderly exit could wait for the others."""
    if _has_other_ranks():
        sys.stderr.flush()
        os._exit(code)
    return code
