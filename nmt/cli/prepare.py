"""Clean a corpus, train its tokenizers and encode it. Training does this itself when needed."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import add_config, config_from
from nmt.runs.outputs import output_to
from nmt.runtime.hub import model_folder
from nmt.runtime.logging import log


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    config = config_from(options)

    from nmt.checkpoints.foreign import library_of
    from nmt.corpus.report import REPORT_FILE
    from nmt.data.prepare import prepare
    from nmt.training.parent import read_parent

    tokenizers = None
    if config.run.init_from and library_of(model_folder(config.run.init_from, weights=False)) == "transformers":
        parent, config = read_parent(config)
        tokenizers = parent.tokenizers if parent else None
    data = prepare(config, tokenizers)
    with output_to(None) as output:
        print(f"{data.report}\nPrepared data: {data.folder}\nReport: {data.folder / REPORT_FILE}", file=output)
    for warning in data.report.warnings:
        log.warning(warning)
