"""Say whether one model or output file is really better than another, by the paired bootstrap."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from nmt.cli.inputs import open_engine, read_pairs
from nmt.cli.options import add_scoring, add_search, add_tag, decoding_from, path
from nmt.cli.output import METRIC_NAMES, as_json
from nmt.config import DecodeSettings
from nmt.runtime.errors import UserError
from nmt.runtime.lines import read_lines


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    for name in ("first", "second"):
        parser.add_argument(name, type=path, metavar=name.upper(), help="a model, or a file of translations")
    parser.add_argument("--source", type=path, metavar="FILE", help="the text for a model to translate")
    add_scoring(parser)
    add_search(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.evaluation.scores import score
    from nmt.evaluation.significance import compare

    outputs, tokenize = [], options.tokenize
    for system in (options.first, options.second):
        if not system.is_dir():
            outputs.append([text for text, _ in read_pairs(system, options.reference)])
        elif not options.source:
            raise UserError(f"{system} is a folder. To compare a model, give the text to translate as --source FILE.")
        else:
            sources = [text for text, _ in read_pairs(options.source, options.reference)]
            engine = open_engine(system)
            outputs.append([one.text for one in engine.translate(sources, decoding_from(options))])
            tokenize = tokenize or engine.info.decode.bleu_tokenize
    # The files may differ in their blank lines at the end.
    first, second, references = zip(*zip(*outputs, read_lines(options.reference), strict=False), strict=True)
    tokenize = tokenize or DecodeSettings.bleu_tokenize
    results = compare(first, second, references, tokenize)
    signatures = score(first, references, tokenize).signatures
    if options.json:
        print(as_json({key: asdict(one) for key, one in results.items()} | {"signatures": signatures}))
        return
    for key, one in results.items():
        verdict = "within chance" if one.p >= 0.05 else f"the {'second' if one.gain > 0 else 'first'} is better"
        print(
            f"{METRIC_NAMES[key]} {one.first:.2f} to {one.second:.2f}: {one.gain:+.2f} (95%: {one.interval[0]:+.2f} to "
            f"{one.interval[1]:+.2f}), p = {one.p:.3f}, {verdict}  {signatures[key]}"
        )
