"""Printing results, and writing reports."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.cli.options import path
from nmt.runs.outputs import OutputFile, is_stream
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log

if TYPE_CHECKING:
    from nmt.reporting.page import Page


def as_json(record: dict[str, Any]) -> str:
    """One line of JSON, in which every script stays readable."""
    return json.dumps(record, ensure_ascii=False)


def print_scores(scores: dict[str, Any], prefix: str = "") -> None:
    """Print a line for each metric, with its interval if it has one, and its signature."""
    from nmt.evaluation.tables import METRIC_NAMES

    for key, name in METRIC_NAMES.items():
        interval = " (95%: {:.2f} to {:.2f})".format(*scores["intervals"][key]) if "intervals" in scores else ""
        print(f"{prefix}{name} {scores[key]:.2f}{interval}  {scores['signatures'][key]}")


def add_images(parser: ArgumentParser) -> None:
    """Declare --images."""
    parser.add_argument(
        "--images",
        type=path,
        metavar="DIR",
        help="also save each figure in this folder, as PNG and SVG. An edited figure is replaced only with --overwrite",
    )


def page_file(file: Path, command: str, overwrite: bool) -> OutputFile:
    """Where a report goes, unless it cannot be written there."""
    output = OutputFile(file, command, overwrite=overwrite)
    output.check()
    if file.suffix.lower() not in ("", ".html", ".htm") and not is_stream(file):
        raise UserError(f"{file} would hold HTML. End its name in .html; for a PDF, print that from a browser.")
    return output


def write_page(page: "Page", file: OutputFile, images: Path | None) -> None:
    """Write a report and then, if a folder is given, its figures."""
    from nmt.reporting.images import save_images

    with file.open() as output:
        output.write(page.html)
    log.info(f"Wrote {file.path}")
    if images:
        save_images(page.plots, images, file.command, file.overwrite)
        log.info(f"Saved its figures in {images}")
