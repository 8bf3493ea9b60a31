"""Printing results, and writing reports."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.cli.options import path
from nmt.runs.outputs import is_stream, output_to, require_replaceable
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
    parser.add_argument("--images", type=path, metavar="DIR", help="also save each figure here, as PNG and SVG")


def require_page(file: Path) -> None:
    """Refuse a name that a report cannot be written to."""
    require_replaceable(file)
    if is_stream(file) or file.suffix.lower() in (".html", ".htm"):
        return
    if file.exists():
        raise UserError(f"{file} exists and is not a report. Give a name that ends in .html.")
    if file.suffix:
        raise UserError(f"{file} would hold HTML. End its name in .html; for a PDF, print that from a browser.")


def write_page(page: "Page", file: Path, images: Path | None) -> None:
    """Write a report and then, if a folder is given, its figures."""
    from nmt.reporting.images import save_images

    with output_to(file) as output:
        output.write(page.html)
    log.info(f"Wrote {file}")
    if images:
        save_images(page.plots, images)
        log.info(f"Saved its figures in {images}")
