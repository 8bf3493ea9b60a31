"""What the reports' figures share: their styles, and how one is put into a page."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nmt.evaluation.differences import Bucket

# Okabe and Ito's, which stay apart for color-blind readers.
_COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
_MARKERS = "o", "s", "^", "v", "P", "X"
# In SVG, text stays text, so that the browser shapes it with the reader's fonts.
SETTINGS: Any = {"svg.fonttype": "none"}


@dataclass(frozen=True)
class Style:
    """How a line is drawn, in matplotlib's terms."""

    color: str
    marker: str = ""
    markersize: float = 4
    markerfacecolor: str | None = None
    linestyle: str = "-"
    linewidth: float = 1.6
    alpha: float = 1

    @classmethod
    def of_system(cls, index: int) -> "Style":
        """Each system has its own color and marker, in every figure of a report."""
        return cls(_COLORS[index % len(_COLORS)], _MARKERS[index % len(_MARKERS)])

    def but(self, **changes: Any) -> "Style":
        """The same, with these changes."""
        return replace(self, **changes)


@dataclass
class Plot:
    """A figure. Its legend is kept apart: a page sets that as text, where long names can wrap."""

    name: str  # of its files
    title: str
    axes: Axes
    legend: list[tuple[str, Style]] = field(default_factory=list)

    @classmethod
    def empty(cls, name: str, title: str, x: str, y: str) -> "Plot":
        """With these labels on its axes."""
        axes = Figure(figsize=(4.2, 2.9), layout="constrained").add_subplot(xlabel=x, ylabel=y)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        return cls(name, title, axes)

    @classmethod
    def of_buckets(cls, name: str, title: str, x: str, y: str, buckets: Sequence[Bucket], lines: "Lines") -> "Plot":
        """A line for each system, across the buckets."""
        plot = cls.empty(name, title, x, y)
        for index, (label, style) in enumerate(lines):
            plot.draw(range(len(buckets)), [bucket.values[index] for bucket in buckets], label, style)
        names = [bucket.name for bucket in buckets]
        plot.axes.set_xticks(range(len(buckets)), names, rotation=40, ha="right", rotation_mode="anchor")
        plot.axes.set_ylim(0, 1.08 * max(1, *(value for bucket in buckets for value in bucket.values)))
        return plot

    @property
    def figure(self) -> Figure:
        """The whole of it."""
        assert isinstance(self.axes.figure, Figure)
        return self.axes.figure

    def draw(self, x: Sequence[float], y: Sequence[float], label: str, style: Style) -> None:
        """Add a line, and its entry in the legend."""
        self.axes.plot(x, y, **asdict(style))
        if (label, style) not in self.legend:
            self.legend.append((label, style))

    def as_svg(self) -> str:
        """The markup holds numbers and fixed words alone."""
        return _markup(self.figure)


Lines = Sequence[tuple[str, Style]]  # each system's name and style


@cache
def legend_key(style: Style) -> str:
    """A short piece of a line in this style, as SVG."""
    figure = Figure(figsize=(0.4, 0.2), facecolor="none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.plot([0, 1, 2], [0, 0, 0], markevery=[1], **asdict(style))
    axes.set_axis_off()
    return _markup(figure)


def _markup(figure: Figure) -> str:
    file = io.StringIO()
    with matplotlib.rc_context(SETTINGS):
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + file.getvalue().partition("<svg")[2].rstrip()
