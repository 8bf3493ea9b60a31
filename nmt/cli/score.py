"""Print each given pair's log_probability, its number of target tokens, and their ratio (score), as JSON lines."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from nmt.cli.inputs import open_translator
from nmt.cli.options import add_models, add_tag, path
from nmt.cli.output import as_json


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("--source", type=path, required=True, metavar="FILE", help="the source sentences, one per line")
    parser.add_argument("--target", type=path, required=True, metavar="FILE", help="their translations, one per line")
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.readers.parallel import read_parallel, read_sentences
    from nmt.evaluation.test_sets import require_unsegmented

    for _ in read_parallel(options.source, options.target):  # files that do not match are refused before any output
        pass
    for file in options.source, options.target:
        require_unsegmented(read_sentences(file), str(file))
    translator = open_translator(options, *options.models)
    for number, one in enumerate(translator.score(read_parallel(options.source, options.target)), 1):
        mean = one.log_probability and one.log_probability / one.tokens
        print(as_json({"line": number, "score": mean, **asdict(one)}))
