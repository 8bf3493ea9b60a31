"""Print the model's log-probability for each given pair, as JSON lines."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from nmt.cli.inputs import open_engine
from nmt.cli.options import add_models, add_tag, path
from nmt.cli.output import as_json
from nmt.runtime.errors import UserError
from nmt.runtime.lines import in_groups_of_text


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("--source", type=path, required=True, metavar="FILE", help="a sentence a line")
    parser.add_argument("--target", type=path, required=True, metavar="FILE", help="their translations")
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.readers.parallel import read_parallel
    from nmt.translation.backends.transformer import TransformerEngine
    from nmt.translation.engine import CHARACTERS_AT_ONCE
    from nmt.translation.scoring import score_pairs

    for _ in read_parallel(options.source, options.target):  # files that do not match are refused before any output
        pass
    engine = open_engine(*options.models)
    if not isinstance(engine, TransformerEngine):
        raise UserError(
            f"nmt score needs a model in anuvad-nmt's own format, and {options.models[0]} is not. See nmt import."
        )
    number = 0
    pairs = read_parallel(options.source, options.target)
    for group in in_groups_of_text(pairs, lambda pair: max(map(len, pair)), engine.lines_at_once, CHARACTERS_AT_ONCE):
        for one in score_pairs(engine, group, options.tag or ""):
            number += 1
            mean = one.log_probability and one.log_probability / one.tokens
            print(as_json({"line": number, "score": mean, **asdict(one)}))
