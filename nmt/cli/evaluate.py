"""Translate a file, and score it against its reference with BLEU and chrF++."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from nmt.cli.inputs import count_pairs, open_engine, translated
from nmt.cli.options import (
    add_languages,
    add_models,
    add_scoring,
    add_search,
    add_seed,
    add_tag,
    between,
    decoding_from,
    languages_from,
    path,
)
from nmt.cli.output import as_json, print_scores
from nmt.runtime.logging import log


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("--sample", type=between(1, 10**9), metavar="N", help="score only N lines")
    add_seed(parser)
    parser.add_argument("--source", type=path, required=True, metavar="FILE", help="the text to translate")
    add_scoring(parser)
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.readers.parallel import read_parallel
    from nmt.evaluation.scores import count_matches, sample
    from nmt.evaluation.significance import intervals

    lines = count_pairs(options.source, options.reference)
    pairs = read_parallel(options.source, options.reference)
    if options.sample:
        chosen = set(sample(range(lines), options.sample, options.seed))
        pairs = (pair for index, pair in enumerate(pairs) if index in chosen)
        log.info(f"Scoring a sample of {len(chosen):,} of {lines:,} lines")
    engine = open_engine(*options.models, languages=languages_from(options))
    tokenize = options.tokenize or engine.info.decode.bleu_tokenize
    matches = count_matches(translated(engine, pairs, decoding_from(options, engine)), tokenize)
    scores = asdict(matches.scores()) | {"intervals": intervals(matches)}
    if options.json:
        print(as_json(scores))
    else:
        print_scores(scores)
