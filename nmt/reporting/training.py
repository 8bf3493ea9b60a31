"""The report on one run or several. It is made to be shared: it has no absolute path, and no row that was dropped."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nmt.corpus.report import FILTERS
from nmt.reporting.curves import curves
from nmt.reporting.figures import Plot, Style
from nmt.reporting.page import Page, fill
from nmt.reporting.sentences import Analysis, analyze, attention_plot, length_plot, progress
from nmt.runs.analysis import Run, System, what_differs
from nmt.runs.names import PathHider

# What cannot be compared if runs differ in a thing: in words, and by the names of the charts.
_NOT_COMPARABLE = {
    "dev sets": ("dev scores and losses", {"loss", "accuracy", "bleu", "chrf"}),
    "test sets": ("test scores", set()),
    "BLEU tokenizers": ("BLEU scores", {"bleu"}),
    "tokenizers": ("losses, token accuracies and throughputs", {"loss", "accuracy", "throughput"}),
}


@dataclass(frozen=True)
class _Details:
    """A run's own part of the page."""

    run: Run
    analysis: Analysis
    lengths: Plot | None
    attention: Plot | None


def training_report(systems: Sequence[System], sentence: str | None = None) -> Page:
    """The page. Each run's attention map is of the `sentence`, if one is given."""
    runs = [run for system in systems for run in system.runs]
    details: dict[str, _Details] = {}
    for index, system in enumerate(systems):
        for run in system.runs:
            number = f"-{len(details) + 1}" if len(runs) > 1 else ""
            details[run.name] = _details(run, sentence, Style.of_system(index), number)
    charts = curves(systems)
    hide_paths = PathHider([run.settings for run in runs])
    settings = {key: [_shown(system, key, hide_paths) for system in systems] for key in runs[0].settings}
    unlike = what_differs(runs)
    html = fill(
        "training.html",
        systems=systems,
        runs=runs,
        details=details,
        charts=charts,
        settings=settings,
        differences={key: values for key, values in settings.items() if len(set(values)) > 1 and key != "run.dir"},
        not_comparable={cause: effects for cause, effects in _NOT_COMPARABLE.items() if cause in unlike},
        filters=FILTERS,
        progress=progress,
        hide_paths=hide_paths,
    )
    return Page(html, charts + [plot for one in details.values() for plot in (one.lengths, one.attention) if plot])


def _details(run: Run, sentence: str | None, style: Style, number: str) -> _Details:
    analysis = analyze(run, sentence)
    lengths = length_plot(f"lengths{number}", analysis, style) if analysis.by_length else None
    attention = attention_plot(f"attention{number}", analysis.attention) if analysis.attention else None
    for plot in filter(None, (lengths, attention)):
        plot.title += f": {run.name}" if number else ""
    return _Details(run, analysis, lengths, attention)


def _shown(system: System, key: str, hide_paths: PathHider) -> str:
    """A setting's value, or each of its values among the seeds."""

    def as_text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return ", ".join(dict.fromkeys(as_text(hide_paths.in_setting(run.settings.get(key))) for run in system.runs))
