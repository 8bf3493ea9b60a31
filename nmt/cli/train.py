"""Train a model, or continue its run."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

from nmt.cli.options import add_config, config_from
from nmt.cli.output import print_scores
from nmt.config.reference import settings_help
from nmt.runtime.logging import is_main_process


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)
    parser.epilog = settings_help()
    parser.formatter_class = RawDescriptionHelpFormatter


def run(options: Namespace) -> None:
    """Run the command."""
    config = config_from(options)

    from nmt.runtime.process import tune_process
    from nmt.training.interrupts import command_started
    from nmt.training.run import train_since

    tune_process()
    final = train_since(config, command_started())
    for split in ("dev", "test"):
        if final.get(split) and is_main_process():
            print_scores(final[split], f"{split} ")
