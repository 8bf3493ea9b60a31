"""The `nmt` command's arguments. Nothing heavy is imported until a command runs."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

import nmt
from nmt.cli import commands
from nmt.config import BleuTokeniser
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


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nmt", description="Train translation models from scratch, and use them.")
    parser.add_argument("--version", action="version", version=f"anuvad-nmt {nmt.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(command: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        own = subparsers.add_parser(
            command.__name__, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        own.set_defaults(command=command)
        return own

    for command in (commands.train, commands.prepare, commands.pairs):
        own = add(command)
        own.add_argument("config", nargs="?", metavar="CONFIG", help="a YAML file or a shipped recipe (default: demo)")
        own.add_argument("settings", nargs="*", metavar="key=value", help="settings that override it")

    average = add(commands.average)
    average.add_argument("run", type=_path, metavar="RUN", help="a run's folder")
    which = average.add_mutually_exclusive_group(required=True)
    which.add_argument("--last", type=_up_to(1000), metavar="N", help="the newest N checkpoints")
    which.add_argument("--best", type=_up_to(1000), metavar="N", help="the N with the best dev scores")
    average.add_argument("-o", "--output", type=_path, required=True, metavar="DIR", help="a new folder")

    translate, evaluate, export = add(commands.translate), add(commands.evaluate), add(commands.export)
    for own in (translate, evaluate, export):
        own.add_argument("model", type=_path, metavar="MODEL", help="a model folder, a checkpoint or a run's folder")
    for own in (translate, evaluate):
        own.add_argument("--beam", type=_up_to(64), metavar="N", help="beam size (default: the model's)")
        own.add_argument("--batch-tokens", type=_up_to(2**20), metavar="N", help="source tokens in a batch")
    translate.add_argument("-i", "--input", type=_path, metavar="FILE", help="default: standard input")
    translate.add_argument("-o", "--output", type=_path, metavar="FILE", help="default: standard output")
    translate.add_argument("--jsonl", action="store_true", help="a JSON object a line, with its score and warnings")
    evaluate.add_argument("--source", type=_path, required=True, metavar="FILE")
    evaluate.add_argument("--reference", type=_path, required=True, metavar="FILE")
    evaluate.add_argument("--tokenize", choices=get_args(BleuTokeniser), help="for BLEU (default: the model's)")
    evaluate.add_argument("--sample", type=_up_to(10**9), metavar="N", help="score only N lines, chosen by --seed")
    evaluate.add_argument("--seed", type=int, default=1, metavar="N")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    export.add_argument("--format", choices=("ctranslate2", "transformers"), required=True)
    export.add_argument("-o", "--output", type=_path, required=True, metavar="DIR", help="a new folder")
    return parser


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _up_to(most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"should be from 1 to {most}")
        return int(text)

    return count
