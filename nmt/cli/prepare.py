"""Clean a corpus, train its tokenizers and encode it. Training does this itself when needed."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import add_config, config_from
from nmt.runs.outputs import output_to
from nmt.runtime.logging import log


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    config = config_from(options)

    from nmt.corpus.report import REPORT_FILE
    from nmt.data.prepare import prepare
    from nmt.runs.resolve import resolve
    from nmt.training.finetune import read_parent

    found = resolve(config, read_parent, only_looking=True)
    data = prepare(found.config, found.tokenizers, found.history)
    with output_to(None) as output:
        print(f"{data.report}\nPrepared data: {data.folder}\nReport: {data.folder / REPORT_FILE}", file=output)
    for warning in data.report.warnings:
        log.warning(warning)
