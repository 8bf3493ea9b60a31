"""The `nmt` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import io
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import nmt
from nmt.cli import (
    align,
    average,
    compare,
    estimate,
    evaluate,
    export,
    import_,
    pairs,
    prepare,
    report,
    score,
    serve,
    train,
    translate,
)
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.logging import showing_messages
from nmt.runtime.pipes import keeping_pipes

# Each module has `add_arguments` and `run`, and its docstring is the command's help.
COMMANDS = (
    *(train, estimate, prepare, pairs, align, average),
    *(translate, evaluate, compare, score),
    *(import_, export, report, serve),
)
_NOT_IN_LIGHT_INSTALL = "torch", "safetensors", "huggingface_hub", "pyarrow", "matplotlib", "jinja2", "psutil"


def build_parser() -> ArgumentParser:
    """The parser of every command."""
    parser = ArgumentParser(prog="nmt", description="Train translation models from scratch, and use them.")
    parser.add_argument("--version", action="version", version=f"anuvad-nmt {nmt.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        name = module.__name__.removeprefix("nmt.cli.").removesuffix("_")  # import is a keyword
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        subparser.set_defaults(command=module.run)
        module.add_arguments(subparser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    parser = build_parser()
    options, rest = parser.parse_known_args(arguments)
    if "config" in options and not any(word.startswith("-") for word in rest):
        options.settings += rest  # argparse does not take those that follow an option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return exit_code_of(partial(options.command, options))


def exit_code_of(command: Callable[[], int | None]) -> int:
    """Run a command, or one process's part of it. A user's mistake is shown without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    atexit.register(gc.freeze)  # or the last collection walks all of torch, which takes half a second
    try:
        with showing_messages(), explaining_system_errors(), keeping_pipes():
            code = command()
            sys.stdout.flush()
    except UserError as error:
        with suppress(OSError):
            print(f"error: {error}", file=sys.stderr)
        return _failed(2)
    except ModuleNotFoundError as error:
        if error.name not in _NOT_IN_LIGHT_INSTALL:
            raise
        print(f"error: this needs {error.name}, which the light install lacks. Run: pip install .", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has what it wanted, as with `| head`
        return 0
    except Exception:
        if not _has_other_ranks():
            raise
        traceback.print_exc()
        return _failed(1)
    finally:
        _flush_or_drop_output()
    return code or 0


def _flush_or_drop_output() -> None:
    """What a full disk or a closed pipe did not take would fail again as Python exits, and change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _has_other_ranks() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def _failed(code: int) -> int:
    """A failed rank leaves at once, so that the launcher ends the job. An orderly exit could wait for the others."""
    if _has_other_ranks():
        _flush_or_drop_output()
        os._exit(code)
    return code
