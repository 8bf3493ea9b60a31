"""The `nmt` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import sys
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
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
