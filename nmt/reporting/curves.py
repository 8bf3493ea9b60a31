"""The curves: as SVG whose text the browser draws, and as image files."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from nmt.runs.analysis import Run
from nmt.runtime.errors import UserError

# Okabe and Ito's, which stay apart for color-blind readers.
COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
_SIGNATURE = "anuvad-nmt"
_STYLE: Any = {"svg.fonttype": "none", "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
_MOST_POINTS = 1000
_WIDEST = 3  # times the usual line, about


@dataclass(frozen=True)
class Chart:
    """One of the report's charts."""

    name: str
    title: str
    train: str | None  # keys of metrics.jsonl
    dev: str | None = None


CHARTS = (
    Chart("loss", "Loss, unsmoothed", "train/unsmoothed_loss", "dev/loss"),
    Chart("accuracy", "Token accuracy", "train/accuracy", "dev/accuracy"),
    Chart("bleu", "Dev BLEU", None, "dev/bleu"),
    Chart("chrf", "Dev chrF++", None, "dev/chrf"),
    Chart("rate", "Learning rate", "train/lr"),
    Chart("throughput", "Target tokens a second", "train/tokens_per_second"),
)


def as_svg(runs: list[Run]) -> Iterator[tuple[Chart, str]]:
    """The markup holds numbers and fixed words alone: the page itself names the runs."""
    with matplotlib.rc_context(_STYLE):
        for chart in CHARTS:
            markup = io.StringIO()
            draw(chart, runs).savefig(
                markup, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
            )
            yield chart, "<svg" + markup.getvalue().partition("<svg")[2]


def save_images(runs: list[Run], folder: Path) -> None:
    """Write each chart as PNG and as SVG."""
    paths = [folder / f"{chart.name}.{suffix}" for chart in CHARTS for suffix in ("png", "svg")]
    taken = [path for path in paths if path.exists()]
    others = [path for path in taken if _SIGNATURE.encode() not in path.read_bytes()]
    if others and taken != paths:  # a whole set is ours, with a signature or without
        raise UserError(f"{others[0]} exists and is not one of a report's images. Choose another folder for --images.")
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(_STYLE):
        for chart in CHARTS:
            figure = draw(chart, runs)
            figure.set_size_inches(6, 4)
            (axes,) = figure.axes
            axes.set_title(chart.title)
            lines = {str(line.get_label()): line for line in axes.lines}  # the marks are explained once
            axes.legend(lines.values(), lines, fontsize=8)
            for suffix in ("png", "svg"):
                figure.savefig(folder / f"{chart.name}.{suffix}", dpi=200, metadata={"Creator": _SIGNATURE})


def draw(chart: Chart, runs: list[Run]) -> Figure:
    """One chart, with the curves of every run."""
    figure = Figure(figsize=(4.2, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="update")
    axes.grid(alpha=0.25)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for index, (run, color) in enumerate(zip(runs, cycle(COLORS))):
        # An earlier run is drawn wider, so that it still shows around a later one with the same figures.
        scale = 1 + (len(runs) - 1 - index) * min(1.2, _WIDEST / len(runs))
        if chart.train:
            steps, values = run.curve(chart.train)
            every, faint = 1 + len(steps) // _MOST_POINTS, 0.45 if chart.dev else 1
            line, label = "." if len(steps) == 1 else "-", f"{run.name}, training"
            axes.plot(
                steps[::every],
                values[::every],
                line,
                color=color,
                lw=1.2 * scale,
                ms=6 * scale,
                alpha=faint,
                label=label,
            )
        if not chart.dev:
            continue
        axes.plot(*run.curve(chart.dev), ".-", color=color, lw=1.6 * scale, ms=6 * scale, label=f"{run.name}, dev")
        if (best := run.best) and best.get(chart.dev) is not None:
            place = best["step"], best[chart.dev]
            axes.plot(*place, "*", color=color, ms=8 + 6 * scale, mec="white", zorder=3, label="best checkpoint")
        if average := run.summary.get("average"):
            score, ends = average[chart.dev.removeprefix("dev/")], [average["steps"][0], average["steps"][-1]]
            axes.plot(ends, [score] * 2, "D:", color=color, mfc="white", ms=3 + 2 * scale, label="averaged checkpoints")
    if not chart.dev:
        axes.set_ylim(bottom=0)
    return figure
