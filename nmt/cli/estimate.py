"""Time a few updates, and print the hours, memory and disk that a run will need. It writes no run."""

from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from nmt.cli.options import add_config, add_processes, config_from, on_processes
from nmt.runs.outputs import output_to
from nmt.runtime.launcher import is_main_process

if TYPE_CHECKING:
    from nmt.runs.resolve import LoadedConfig


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_config(parser)
    add_processes(parser)


def run(options: Namespace) -> int | None:
    """Run the command."""
    return on_processes(options, partial(_estimate, config_from(options)))


def _estimate(config: "LoadedConfig") -> None:
    from nmt.runtime.process import tune_process
    from nmt.training.estimate import estimate

    tune_process()
    found = estimate(config)
    if not is_main_process():
        return
    stopping = ", and it may stop early" if config.validate.patience else ""
    length = f"{_hours(found.run[0])}, ended by {found.run[1]}" if found.run else "no limit is set"
    lines = [
        f"Update: {found.update_seconds:.3g} seconds, the mean of {found.timed_updates}; "
        f"{found.tokens_per_second:,.0f} target tokens a second",
        f"Epoch: {_hours(found.epoch_seconds)}",
        f"Run: {length}; validation and checkpoints are extra{stopping}",
        f"Memory: {found.memory_bytes / 2**30:.2f} GiB for each process",
        f"Disk: {found.run_bytes / 1e6:,.1f} MB for the run, and {found.prepared_bytes / 1e6:,.1f} MB of prepared data",
    ]
    with output_to(None) as output:
        print("\n".join(lines), file=output)


def _hours(seconds: float) -> str:
    return f"{seconds / 3600:,.2f} hours" + (f" ({seconds / 60:.1f} minutes)" if seconds < 3600 else "")
