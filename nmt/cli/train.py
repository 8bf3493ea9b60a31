"""Train a model, or continue its run."""

import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from functools import partial
from typing import TYPE_CHECKING

from nmt.cli.options import add_config, add_processes, config_from, on_processes
from nmt.cli.output import print_scores
from nmt.config.reference import settings_help
from nmt.runtime.launcher import is_launched, is_main_process
from nmt.runtime.signals import handling

if TYPE_CHECKING:
    from nmt.runs.resolve import LoadedConfig


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)
    add_processes(parser)
    parser.epilog = settings_help()
    parser.formatter_class = RawDescriptionHelpFormatter


def run(options: Namespace) -> int | None:
    """Run the command."""
    config = config_from(options)

    from nmt.training.interrupts import command_started

    # Training outlives its terminal. A launcher does not, so its processes take the signal, and save and stop.
    with handling([] if is_launched() else [signal.SIGHUP], signal.SIG_IGN):
        return on_processes(options, partial(_train, config, command_started()))


def _train(config: "LoadedConfig", started: float) -> None:
    from nmt.runtime.process import tune_process
    from nmt.training.run import train_since

    tune_process()
    at_terminal = sys.stdout.isatty()
    final = train_since(config, started)
    terminal_closed = at_terminal and not sys.stdout.isatty()  # the scores are in summary.json too
    if terminal_closed or not is_main_process():
        return
    for split in ("dev", "test"):
        if final.get(split):
            print_scores(final[split], f"{split} ")
    for name, scores in final.get("test_sets", {}).items():
        print_scores(scores, f"test set {name}: ")
