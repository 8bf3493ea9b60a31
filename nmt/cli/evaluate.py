"""Translate a file, and score it against its reference with BLEU and chrF++."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from nmt.cli.inputs import open_engine, read_pairs
from nmt.cli.options import add_models, add_scoring, add_search, add_seed, add_tag, between, decoding_from, path
from nmt.cli.output import as_json, print_scores


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("--sample", type=between(1, 10**9), metavar="N", help="score only N lines")
    add_seed(parser)
    parser.add_argument("--source", type=path, required=True, metavar="FILE", help="the text to translate")
    add_scoring(parser)
    add_search(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.evaluation.scores import sample, score
    from nmt.evaluation.significance import intervals

    pairs = sample(read_pairs(options.source, options.reference), options.sample, options.seed)
    sources, references = zip(*pairs, strict=True)
    engine = open_engine(*options.models)
    found = [one.text for one in engine.translate(sources, decoding_from(options))]
    tokenize = options.tokenize or engine.info.decode.bleu_tokenize
    scores = asdict(score(found, references, tokenize)) | {"intervals": intervals(found, references, tokenize)}
    if options.json:
        print(as_json(scores))
    else:
        print_scores(scores)
