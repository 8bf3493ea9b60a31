"""Average a run's checkpoints into a model."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import between, path


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("run", type=path, metavar="RUN", help="a run's folder; the run may still be training")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--last", type=between(1, 1000), metavar="N", help="average the newest N checkpoints")
    which.add_argument(
        "--best",
        type=between(1, 1000),
        metavar="N",
        help="average the N with the best dev scores; a run keeps checkpoint.keep_best of them",
    )
    parser.add_argument("-o", "--output", type=path, required=True, metavar="DIR", help="a new folder for the model")
    parser.add_argument(
        "--score", action="store_true", help="also score the average on the run's dev and test sets, for its model card"
    )


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.convert.publishing import average

    average(options.run, options.output, last=options.last, best=options.best, score=options.score)
