"""The options that several commands share, and what they are turned into."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_args

from nmt.config import BleuTokenizer

if TYPE_CHECKING:
    from nmt.runs.resolve import LoadedConfig

Number = TypeVar("Number", int, float)
MODEL_HELP = (
    "a model folder, a checkpoint, hf:NAME, "
    "or a run's folder (its final model, else its best checkpoint, else its newest)"
)


def path(text: str) -> Path:
    """The type of an option that names a file or a folder."""
    return Path(os.path.expanduser(text))


def between(least: Number, most: Number) -> Callable[[str], Number]:
    """The type of an option that is a number within these bounds."""

    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value <= most:
            raise ArgumentTypeError(f"should be from {least} to {most}")
        return value

    return number


def add_config(parser: ArgumentParser) -> None:
    """Declare CONFIG and its overrides."""
    parser.add_argument(
        "config",
        nargs="?",
        metavar="CONFIG",
        help="a YAML file, a built-in recipe's name, or a run's folder (default: demo)",
    )
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="settings that override CONFIG; nmt train --help lists them"
    )


def config_from(options: Namespace) -> "LoadedConfig":
    """The settings that `add_config`'s options give. CONFIG may be left out, and the first is then an override."""
    from nmt.runs.resolve import load_config

    if options.config is None:
        return load_config("demo", options.settings)
    if "=" in options.config and not os.path.isfile(options.config):
        return load_config("demo", [options.config, *options.settings])
    return load_config(options.config, options.settings)


def add_overwrite(parser: ArgumentParser) -> None:
    """Declare --overwrite."""
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace an existing output file. Without this, only an unedited output of the same command on the same "
        "input is replaced. It never replaces the input, a write-protected file, or a part of a model or a run",
    )


def add_processes(parser: ArgumentParser) -> None:
    """Declare --processes."""
    parser.add_argument(
        "--processes",
        type=between(1, 1024),
        metavar="N",
        help="how many processes to use (default: one for each visible GPU)",
    )


def on_processes(options: Namespace, work: Callable[[], None]) -> int | None:
    """Do the work here, or in as many new processes as `add_processes`' option asks for. Returns their exit code."""
    from nmt.cli.main import exit_code_of
    from nmt.runtime.spawning import processes_to_start, run_processes

    if (count := processes_to_start(options.processes)) > 1:
        return run_processes(count, partial(exit_code_of, work))
    work()
    return None


def add_models(parser: ArgumentParser) -> None:
    """Declare one model or more."""
    parser.add_argument(
        "models",
        type=path,
        nargs="+",
        metavar="MODEL",
        help=f"{MODEL_HELP}. Several form an ensemble, and must have the same vocabularies and tags. A CTranslate2 "
        "export can translate too, but not sample, score pairs or join an ensemble",
    )


def add_languages(parser: ArgumentParser, required: bool = False) -> None:
    """Declare --source-lang and --target-lang."""
    for side, example in ("source", "en"), ("target", "hi"):
        description = f"the {side} language's code, such as {example}" + (
            "" if required else "; for a model that knows several"
        )
        parser.add_argument(f"--{side}-lang", required=required, metavar="L", help=description)


def languages_from(options: Namespace) -> tuple[str | None, str | None]:
    """What `add_languages`' options give."""
    return options.source_lang, options.target_lang


def add_search(parser: ArgumentParser) -> None:
    """Declare the options of beam search."""
    parser.add_argument("--beam", type=between(1, 64), metavar="N", help="beam size (default: the model's)")
    parser.add_argument(
        "--length-penalty",
        type=between(0.0, 5.0),
        metavar="X",
        help="a higher value gives longer translations (default: the model's)",
    )
    parser.add_argument(
        "--batch-tokens",
        type=between(1, 2**20),
        metavar="N",
        help="how many source tokens are translated together (default: chosen for the device)",
    )


def add_seed(parser: ArgumentParser) -> None:
    """Declare --seed."""
    parser.add_argument(
        "--seed",
        type=int,
        default=1,
        metavar="N",
        help="the random seed for sampling; the same seed gives the same output (default: 1)",
    )


def add_tag(parser: ArgumentParser) -> None:
    """Declare --tag."""
    parser.add_argument(
        "--tag",
        metavar="NAME",
        help="for a model trained with tags: the tag to put on each line that does not start with one. --target-lang "
        "also chooses a tag, by its language",
    )


def add_glossary(parser: ArgumentParser) -> None:
    """Declare --glossary."""
    parser.add_argument(
        "--glossary",
        dest="glossary_table",
        type=path,
        metavar="TABLE",
        help="a table of terms and their required translations, in any corpus format, with the languages as its header",
    )


def add_scoring(parser: ArgumentParser) -> None:
    """Declare the test set, and how scores are computed and printed."""
    parser.add_argument("--source", type=path, metavar="FILE", help="the text for a model to translate")
    parser.add_argument(
        "--reference",
        type=path,
        action="append",
        metavar="FILE",
        help="the reference translations. For several, repeat the option, or give one file with tabs between them",
    )
    parser.add_argument(
        "--corpus",
        action="append",
        help="the test set, instead of --source and --reference: anything that data.test accepts. nmt compare takes "
        "several",
    )
    parser.add_argument(
        "--set", action="append", metavar="data.KEY=VALUE", help="how to read --corpus, such as data.source_column=2"
    )
    tokenizers = *get_args(BleuTokenizer), "indic"
    parser.add_argument(
        "--tokenize",
        choices=tokenizers,
        help="BLEU's tokenizer; scores from different ones cannot be compared. none is for tokenized text, flores200 "
        "gives spBLEU, and indic applies IndicNLP before both metrics (default: the model's, or chosen by the "
        "references' script)",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print one JSON object; nmt compare adds each sentence's scores, as by_sentence",
    )
