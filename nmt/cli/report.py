"""Write one HTML page about a run, or about several side by side."""

from argparse import ArgumentParser, Namespace

from nmt.cli.options import path
from nmt.runs.outputs import is_stream, output_to, require_replaceable
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import writing


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("runs", type=path, nargs="+", metavar="RUN", help="a run's folder, finished or not")
    parser.add_argument("-o", "--output", type=path, required=True, metavar="FILE", help="the HTML file")
    parser.add_argument("--images", type=path, metavar="DIR", help="also save each curve here, as PNG and SVG")


def run(options: Namespace) -> None:
    """Run the command."""
    require_replaceable(options.output)
    is_page = options.output.suffix.lower() in (".html", ".htm")
    if options.output.is_file() and not is_page and not is_stream(options.output):
        raise UserError(f"{options.output} exists and is not a report. Give a name that ends in .html.")

    from nmt.reporting.curves import save_images
    from nmt.reporting.page import render
    from nmt.runs.analysis import read_runs

    runs = read_runs(options.runs)
    page = render(runs)
    with output_to(options.output) as output:
        output.write(page)
    if options.images:
        with writing(options.images):
            save_images(runs, options.images)
    log.info(f"Wrote {options.output}" + (f", and the curves in {options.images}" if options.images else ""))
