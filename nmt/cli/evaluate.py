"""Score a model, or a file of translations, with sacreBLEU's BLEU and chrF++ and their confidence intervals."""

from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from dataclasses import asdict

from nmt.cli.inputs import open_translator, require_sources, test_sets_from
from nmt.cli.options import (
    MODEL_HELP,
    add_languages,
    add_overwrite,
    add_scoring,
    add_search,
    add_seed,
    add_tag,
    between,
    languages_from,
    path,
)
from nmt.cli.output import as_json, print_scores
from nmt.runs.outputs import OutputFile, require_other_file
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.pipes import is_file_or_pipe, rereadable


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    description = f"{MODEL_HELP}; or a file of translations. Several models form an ensemble"
    parser.add_argument("models", type=path, nargs="+", metavar="MODEL", help=description)
    parser.add_argument(
        "--sample", type=between(1, 10**9), metavar="N", help="score a random sample of N lines, drawn with --seed"
    )
    add_seed(parser)
    add_scoring(parser)
    parser.add_argument("-o", "--output", type=path, metavar="FILE", help="save the model's translations in this file")
    add_overwrite(parser)
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.evaluation.scores import sample
    from nmt.translation.evaluating import evaluation_of, first_description, languages_of, translated

    system, is_file = options.models[0], is_file_or_pipe(options.models[0])
    if is_file and (options.output or len(options.models) > 1):
        raise UserError(f"{system} is a file of translations, which is scored alone. For several, use nmt compare.")
    if len(options.corpus or ()) > 1:
        raise UserError("evaluate takes one --corpus, which may be a list. For a table of several, use nmt compare.")
    rereadable(*filter(None, [system, options.source, *(options.reference or ())]))
    output = _checked_output(options) if options.output else None
    info = first_description(options.models)
    languages = languages_of(languages_from(options), info)
    (test_set,) = test_sets_from(options, languages)
    if is_file:
        test_set = test_set.with_output(system)
    else:
        require_sources(system, test_set)
    if options.sample:
        lines, test_set = test_set.size, test_set.only(sample(range(test_set.size), options.sample, options.seed))
        log.info(f"Scoring a sample of {test_set.size:,} of {lines:,} lines")
    scoring = test_set.scoring(options.tokenize, info.decode.bleu_tokenize if info else None, languages[1])

    with output.open() if output else nullcontext() as kept:
        pairs = test_set.pairs()
        if not is_file:
            translator = open_translator(options, *options.models, languages=languages_from(options))
            pairs = translated(translator, pairs, kept)
        scores = asdict(evaluation_of(pairs, *scoring))
    if options.json:
        print(as_json(scores))
    else:
        print_scores(scores)


def _checked_output(options: Namespace) -> OutputFile:
    for file in filter(None, [options.source, *(options.reference or ())]):
        if file.is_file():
            require_other_file(options.output, file)
    output = OutputFile(options.output, "evaluate", options.corpus or [options.source or ""], options.overwrite)
    output.check()
    return output
