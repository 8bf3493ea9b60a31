"""Every command's arguments."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import nmt
from nmt.cli import sharing, training, translating
from nmt.config import BleuTokeniser

Add = Callable[[Callable[[Namespace], None]], ArgumentParser]
_MODEL = "a model folder, a checkpoint or a run's folder"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="nmt", description="Train translation models from scratch, and use them.")
    parser.add_argument("--version", action="version", version=f"anuvad-nmt {nmt.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(command: Callable[[Namespace], None]) -> ArgumentParser:
        name, summary = command.__name__, command.__doc__
        own = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(command=command)
        return own

    for group in (_training, _translating, _sharing):
        group(add)
    return parser


def _training(add: Add) -> None:
    for own in map(add, (training.train, training.estimate, training.prepare, training.pairs)):
        own.add_argument("config", nargs="?", metavar="CONFIG", help="a YAML file or a shipped recipe (default: demo)")
        own.add_argument("settings", nargs="*", metavar="key=value", help="settings that override it")
    average = add(training.average)
    average.add_argument("run", type=_path, metavar="RUN", help="a run's folder")
    which = average.add_mutually_exclusive_group(required=True)
    which.add_argument("--last", type=_between(1, 1000), metavar="N", help="the newest N checkpoints")
    which.add_argument("--best", type=_between(1, 1000), metavar="N", help="the N with the best dev scores")
    average.add_argument("-o", "--output", type=_path, required=True, metavar="DIR", help="a new folder")


def _translating(add: Add) -> None:
    translate, evaluate = add(translating.translate), add(translating.evaluate)
    compare, score = add(translating.compare), add(translating.score)
    for own in (translate, evaluate, score):
        _models(own)
    for name in ("first", "second"):
        compare.add_argument(name, type=_path, metavar=name.upper(), help="a model, or a file of translations")

    translate.add_argument("-i", "--input", type=_path, metavar="FILE", help="default: standard input")
    translate.add_argument("-o", "--output", type=_path, metavar="FILE", help="default: standard output")
    translate.add_argument("--jsonl", action="store_true", help="a JSON object a line, with its score and warnings")
    translate.add_argument("--n-best", type=_between(1, 64), metavar="N", help="the same, with the N best translations")
    translate.add_argument("--sampling", type=_between(1, 10**6), metavar="K", help="draw from the K likeliest pieces")
    evaluate.add_argument("--sample", type=_between(1, 10**9), metavar="N", help="score only N lines")
    for own in (translate, evaluate):
        own.add_argument("--seed", type=int, default=1, metavar="N", help="for what is drawn at random (default: 1)")
    for own in (evaluate, compare, score):
        own.add_argument("--source", type=_path, required=own is not compare, metavar="FILE")
    score.add_argument("--target", type=_path, required=True, metavar="FILE")
    for own in (evaluate, compare):
        own.add_argument("--reference", type=_path, required=True, metavar="FILE")
        own.add_argument("--tokenize", choices=get_args(BleuTokeniser), help="for BLEU (default: the model's, or intl)")
        own.add_argument("--json", action="store_true", help="print one JSON object")
    for own in (translate, evaluate, compare):
        own.add_argument("--beam", type=_between(1, 64), metavar="N", help="beam size (default: the model's)")
        own.add_argument("--length-penalty", type=_between(0.0, 5.0), metavar="X", help="default: the model's")
        own.add_argument("--batch-tokens", type=_between(1, 2**20), metavar="N", help="source tokens in a batch")
    for own in (translate, evaluate, compare, score):
        own.add_argument("--tag", metavar="NAME", help="for a model trained with tags: the one to put on each line")


def _sharing(add: Add) -> None:
    export, report, serve = add(sharing.export), add(sharing.report), add(sharing.serve)
    export.add_argument("model", type=_path, metavar="MODEL", help=_MODEL)
    export.add_argument("--format", choices=("ctranslate2", "transformers"), required=True)
    export.add_argument("--int8", action="store_true", help="8-bit weights, for ctranslate2")
    export.add_argument("-o", "--output", type=_path, required=True, metavar="DIR", help="a new folder")
    report.add_argument("runs", type=_path, nargs="+", metavar="RUN", help="a run's folder, finished or not")
    report.add_argument("-o", "--output", type=_path, required=True, metavar="FILE", help="the HTML file")
    report.add_argument("--images", type=_path, metavar="DIR", help="also save each curve here, as PNG and SVG")
    _models(serve)
    serve.add_argument("--host", default="127.0.0.1", metavar="H", help="default: 127.0.0.1, this machine alone")
    serve.add_argument("--port", type=_between(0, 65535), default=5000, metavar="N", help="default: 5000")


def _models(parser: ArgumentParser) -> None:
    parser.add_argument("models", type=_path, nargs="+", metavar="MODEL", help=f"{_MODEL}; several are an ensemble")


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _between(least: Any, most: Any) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := type(least)(text)) <= most:
            raise ArgumentTypeError(f"should be from {least} to {most}")
        return value

    return number
