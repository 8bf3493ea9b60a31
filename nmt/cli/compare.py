"""Say whether one model or output file is really better than another, by the paired bootstrap."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from nmt.cli.inputs import count_pairs, open_engine, translated
from nmt.cli.options import add_languages, add_scoring, add_search, add_tag, decoding_from, languages_from, path
from nmt.cli.output import METRIC_NAMES, as_json
from nmt.config import DecodeSettings
from nmt.corpus.corpus import Pair
from nmt.runtime.errors import UserError
from nmt.runtime.hub import is_model
from nmt.runtime.pipes import rereadable


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    for name in ("first", "second"):
        parser.add_argument(name, type=path, metavar=name.upper(), help="a model, or a file of translations")
    parser.add_argument("--source", type=path, metavar="FILE", help="the text for a model to translate")
    add_scoring(parser)
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.readers.parallel import read_parallel
    from nmt.evaluation.scores import count_matches
    from nmt.evaluation.significance import compare

    systems = options.first, options.second
    rereadable(*systems, options.reference, *([options.source] if options.source else []))
    for system in systems:
        if is_model(system) and not options.source:
            raise UserError(
                f"{system} is a folder or a model. To compare a model, give the text to translate as --source FILE."
            )
    # The files may differ in their blank lines at the end.
    lines = min(count_pairs(options.source if is_model(system) else system, options.reference) for system in systems)
    tokenize = options.tokenize or _tokenizer_of_first_model(systems)

    def output_of(system: Path) -> Iterator[Pair]:
        if not is_model(system):
            return read_parallel(system, options.reference)
        pairs = read_parallel(options.source, options.reference)
        engine = open_engine(system, languages=languages_from(options))
        return translated(engine, pairs, decoding_from(options, engine))

    first, second = (count_matches(islice(output_of(system), lines), tokenize) for system in systems)
    results, signatures = compare(first, second), first.scores().signatures
    if options.json:
        print(as_json({key: asdict(one) for key, one in results.items()} | {"signatures": signatures}))
        return
    for key, one in results.items():
        verdict = "within chance" if one.p >= 0.05 else f"the {'second' if one.gain > 0 else 'first'} is better"
        print(
            f"{METRIC_NAMES[key]} {one.first:.2f} to {one.second:.2f}: {one.gain:+.2f} (95%: {one.interval[0]:+.2f} to "
            f"{one.interval[1]:+.2f}), p = {one.p:.3f}, {verdict}  {signatures[key]}"
        )


def _tokenizer_of_first_model(systems: Iterable[Path]) -> str:
    from nmt.checkpoints.foreign import library_of
    from nmt.checkpoints.info import read_info
    from nmt.checkpoints.retention import find_model

    model = next((system for system in systems if system.is_dir() and library_of(system) == "nmt"), None)
    return (read_info(find_model(model)).decode if model else DecodeSettings()).bleu_tokenize
