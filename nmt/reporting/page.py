"""Filling in a report's template, which escapes whatever came from a user."""

from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from nmt.evaluation.tables import METRIC_NAMES
from nmt.reporting.figures import Plot, Style, legend_key


@dataclass(frozen=True)
class Page:
    """A report, and every figure in it."""

    html: str
    plots: list[Plot]


def fill(template: str, **values: Any) -> str:
    """The HTML that one of this package's templates makes of these values."""
    loader = PackageLoader("nmt.reporting", ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(count="{:,}".format, counted=_counted)
    environment.globals.update(
        legend_key=legend_key, style_of=Style.of_system, metric_names=METRIC_NAMES | {"loss": "loss"}
    )
    return environment.get_template(template).render(**values)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
