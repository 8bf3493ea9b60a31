"""Write one HTML page about a run, or about several side by side."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import add_overwrite, path
from nmt.cli.output import add_images, page_file, write_page


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument(
        "runs",
        type=path,
        nargs="+",
        metavar="RUN",
        help="a run's folder, finished or not. Several runs are overlaid, and those that differ only by run.seed get a "
        "mean and a standard deviation",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        required=True,
        metavar="FILE",
        help="the HTML file to write, which needs no network",
    )
    parser.add_argument("--sentence", metavar="TEXT", help="translate this sentence, and draw its cross-attention map")
    add_overwrite(parser)
    add_images(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    file = page_file(options.output, "report", options.overwrite)

    from nmt.reporting.training import training_report
    from nmt.runs.analysis import read_systems

    write_page(training_report(read_systems(options.runs), options.sentence), file, options.images)
