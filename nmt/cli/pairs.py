"""Print the cleaned training pairs as JSON lines."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import add_config, config_from
from nmt.cli.output import as_json
from nmt.runs.outputs import output_to
from nmt.runtime.logging import log


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.cleaning import Cleaner, held_out_pairs
    from nmt.corpus.readers.locate import open_corpora

    data = config_from(options).data
    corpora = open_corpora(data, "train")
    cleaner = Cleaner(data, held_out_pairs(data, "dev"), held_out_pairs(data, "test"))
    with output_to(None) as output:
        for _, _, source, target in cleaner.pairs(corpora):
            print(as_json({"source": source, "target": target}), file=output)
    cleaner.warn_of_losses()
    log.info("\n".join([*cleaner.report.notes, cleaner.report.headline()]))
    for warning in cleaner.report.warnings:
        log.warning(warning)
