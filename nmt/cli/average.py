"""Average a run's checkpoints into a model."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import between, path
from nmt.cli.output import unused_folder
from nmt.config import CheckpointSettings, parse_size
from nmt.runtime.logging import log
from nmt.runtime.storage import new_folder, writing


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("run", type=path, metavar="RUN", help="a run's folder")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--last", type=between(1, 1000), metavar="N", help="the newest N checkpoints")
    which.add_argument("--best", type=between(1, 1000), metavar="N", help="the N with the best dev scores")
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder")


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.checkpoints.average import average, choose
    from nmt.checkpoints.retention import despite_pruning

    output = unused_folder(options.output)
    count = options.last or options.best
    model = despite_pruning(options.run, lambda: average(choose(options.run, count, by_score=bool(options.best))))
    with writing(options.output), new_folder(output) as folder:
        model.write(folder, parse_size(CheckpointSettings.shard_size))
    log.info(f"Averaged updates {', '.join(map(str, model.info.steps))} into {options.output}")
