"""The curves of training: each metric against the update."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.ticker import EngFormatter, MaxNLocator

from nmt.reporting.figures import Plot, Style
from nmt.runs.analysis import Run, System

_MOST_POINTS = 1000
_WIDEST = 3  # times the usual line, about
_BEST = Style("#1c2430", "*", markersize=11, markerfacecolor="white", linestyle="none")


@dataclass(frozen=True)
class Chart:
    """One of the report's charts."""

    name: str
    title: str
    unit: str
    train: str | None  # keys of metrics.jsonl
    dev: str | None = None


CHARTS = (
    Chart("loss", "Loss (NLL)", "nats per token", "train/unsmoothed_loss", "dev/loss"),
    Chart("accuracy", "Token accuracy", "share of tokens", "train/accuracy", "dev/accuracy"),
    Chart("bleu", "Dev BLEU", "BLEU", None, "dev/bleu"),
    Chart("chrf", "Dev chrF++", "chrF++", None, "dev/chrf"),
    Chart("rate", "Learning rate", "learning rate", "train/lr"),
    Chart("throughput", "Throughput", "target tokens a second", "train/tokens_per_second"),
)


def curves(systems: Sequence[System]) -> list[Plot]:
    """The charts that have anything to show."""
    plots = (draw(chart, systems) for chart in CHARTS)
    return [plot for plot in plots if plot.legend]


def draw(chart: Chart, systems: Sequence[System]) -> Plot:
    """One chart, with the curves of every run. The seeds of a system look alike."""
    plot = Plot.empty(chart.name, chart.title, "update", chart.unit)
    plot.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    plot.axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for index, system in enumerate(systems):
        style = Style.of_system(index)
        # Systems often share a schedule, so an earlier one is wider, and shows around a later one.
        if chart.name == "rate":
            style = style.but(linewidth=1.2 * (1 + (len(systems) - 1 - index) * min(1.2, _WIDEST / len(systems))))
        for run in system.runs:
            _draw_run(plot, chart, run, f"{system.name}, " if len(systems) > 1 else "", style)
    for run in (run for system in systems for run in system.runs):
        if chart.dev and run.best and run.best.get(chart.dev) is not None:
            plot.draw([run.best["step"]], [run.best[chart.dev]], "best checkpoint", _BEST)
    if not chart.dev:
        plot.axes.set_ylim(0, 1.05 * plot.axes.get_ylim()[1])
    return plot


def _draw_run(plot: Plot, chart: Chart, run: Run, prefix: str, style: Style) -> None:
    steps, values = run.curve(chart.train) if chart.train else ([], [])
    if steps:
        every = 1 + len(steps) // _MOST_POINTS
        thin = style.but(linewidth=1.2, alpha=0.45) if chart.dev else style
        plot.draw(steps[::every], values[::every], f"{prefix}training", thin.but(marker="." if len(steps) == 1 else ""))
    if not chart.dev:
        return
    steps, values = run.curve(chart.dev)
    if steps:
        plot.draw(steps, values, f"{prefix}dev", style)
    if average := run.summary.get("average"):
        ends, score = [average["steps"][0], average["steps"][-1]], average[chart.dev.removeprefix("dev/")]
        dotted = style.but(marker="D", markersize=5, markerfacecolor="white", linestyle=":")
        plot.draw(ends, [score, score], f"{prefix}averaged checkpoints", dotted)
