"""Filling in the report's template, which escapes whatever came from a user."""

import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from nmt.corpus.report import FILTERS
from nmt.evaluation.tables import METRIC_NAMES
from nmt.reporting.curves import COLORS, as_svg
from nmt.reporting.sentences import analyze, progress
from nmt.runs.analysis import Run, unlike_scores


def render(runs: list[Run]) -> str:
    """The report's HTML."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["count"] = "{:,}".format
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    settings = {key: [_shown(run.settings.get(key)) for run in runs] for key in runs[0].settings}
    return template.render(
        runs=runs,
        colors=COLORS,
        charts=list(as_svg(runs)),
        settings=settings,
        differences={key: values for key, values in settings.items() if len(set(values)) > 1 and key != "run.dir"},
        filters=FILTERS,
        unlike=unlike_scores(runs),
        metric_names=METRIC_NAMES | {"loss": "loss"},
        analyze=analyze,
        progress=progress,
    )


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
