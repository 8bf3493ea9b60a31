"""A table of results, for a paper: a row for each system, and BLEU and chrF++ for each test set."""

import csv
import io
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nmt.evaluation.scores import Matches
from nmt.evaluation.significance import RESAMPLES, compare_resampled, resampled

METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF++"}
ABOUT_MODELS = (
    "p is about these two models, not the methods that made them. To compare methods, train each with several seeds."
)
_LEVELS = {0.01: "**", 0.05: "*"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "--": "-{}-"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


@dataclass(frozen=True)
class Cell:
    """One system's score by one metric on one test set."""

    test_set: str
    metric: str
    mean: float  # over its seeds
    deviation: float | None  # the sample standard deviation, if there are several
    p: float | None  # against the first system; None for that one
    signature: str

    @property
    def marks(self) -> str:
        """Stars for a significant difference."""
        return next((stars for level, stars in _LEVELS.items() if self.p is not None and self.p < level), "")

    def number(self, plus_minus: str = " ± ") -> str:
        """The mean, with its deviation if it has one."""
        return f"{self.mean:.2f}" + ("" if self.deviation is None else f"{plus_minus}{self.deviation:.2f}")


@dataclass(frozen=True)
class Row:
    """A system's results."""

    system: str
    seeds: int
    cells: list[Cell]

    @property
    def label(self) -> str:
        """Its name, on one line."""
        return " ".join(self.system.split()) + (f" ({self.seeds} seeds)" if self.seeds > 1 else "")


def tabulate(systems: Sequence[str], counted: Sequence[tuple[str, Sequence[Sequence[Matches]]]]) -> list[Row]:
    """`counted` has each test set's name and, for each system, the matches of each of its seeds."""
    rows = [Row(name, len(seeds), []) for name, seeds in zip(systems, counted[0][1], strict=True)]
    for test_set, by_system in counted:
        draws = [resampled(seeds) for seeds in by_system]
        for row, seeds, own in zip(rows, by_system, draws, strict=True):
            scores = [one.scores() for one in seeds]
            for key in own:
                values = [getattr(one, key) for one in scores]
                deviation = statistics.stdev(values) if len(values) > 1 else None
                p = None if row is rows[0] else compare_resampled(draws[0][key], own[key]).p
                row.cells.append(Cell(test_set, key, statistics.fmean(values), deviation, p, scores[0].signatures[key]))
    return rows


def render(rows: list[Row], form: str) -> str:
    """The table as text, markdown, csv or latex."""
    return {"text": _text, "markdown": _markdown, "csv": _csv, "latex": _latex}[form](rows)


def _heading(cell: Cell) -> str:
    return f"{' '.join(cell.test_set.split())} {METRIC_NAMES[cell.metric]}"


def notes(rows: list[Row]) -> list[str]:
    """What must stand under the table: what its stars cover, and the signatures."""
    lines = [f"* p < 0.05 and ** p < 0.01 against the first row, by a paired bootstrap of {RESAMPLES} resamples."]
    if any(row.seeds > 1 for row in rows):
        lines.append("Seeds are given as their mean and standard deviation, and p covers runs as well as sentences.")
    if any(_p_is_about(row, rows[0]) == "models" for row in rows):
        lines.append(f"With one run on each side, {ABOUT_MODELS}")
    if any((row.seeds > 1) != (rows[0].seeds > 1) for row in rows):
        lines.append("Against several seeds, a single run is assumed to vary as much as they do.")
    return lines + [f"{_heading(cell)}: {cell.signature}" for cell in rows[0].cells]


def _p_is_about(row: Row, first: Row) -> str:
    if row is first:
        return ""
    return "methods" if row.seeds > 1 or first.seeds > 1 else "models"


def _grid(rows: list[Row], escape: Callable[[str], str], show: Callable[[Cell], str]) -> list[list[str]]:
    head = ["System", *(escape(_heading(cell)) for cell in rows[0].cells)]
    return [head, *([escape(row.label), *map(show, row.cells)] for row in rows)]


def _text(rows: list[Row]) -> str:
    def printable(text: str) -> str:
        return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)

    grid = _grid(rows, printable, lambda cell: f"{cell.number()}{cell.marks:2}")
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ["  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip() for name, *cells in grid]
    return "\n".join([*lines, "", *map(printable, notes(rows)), ""])


def _markdown(rows: list[Row]) -> str:
    head, *body = _grid(rows, as_markdown, lambda cell: as_markdown(cell.number() + cell.marks))
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---", *["---:"] * (len(head) - 1)], *body)]
    return "\n".join([*lines, "", *(f"- {as_markdown(note)}" for note in notes(rows)), ""])


def as_markdown(text: str) -> str:
    """A user's words, which must not become Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def _csv(rows: list[Row]) -> str:
    """A row for each score, with numbers as numbers."""

    def as_text(name: str) -> str:
        is_formula_or_number = re.match(r"\s*[=+\-@]|[\t\r]|[\d\s.,:/eE%+-]+$", name)
        return f"'{name}" if is_formula_or_number else name

    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    head = "system", "seeds", "test_set", "metric", "score", "deviation", "p", "significance", "signature", "p_is_about"
    writer.writerow(head)
    for row in rows:
        for cell in row.cells:
            numbers = ("" if value is None else f"{value:.4f}" for value in (cell.mean, cell.deviation, cell.p))
            names = as_text(row.system), row.seeds, as_text(cell.test_set), METRIC_NAMES[cell.metric]
            writer.writerow([*names, *numbers, cell.marks, cell.signature, _p_is_about(row, rows[0])])
    return file.getvalue()


def _latex(rows: list[Row]) -> str:
    """It needs no package."""

    def escape(text: str) -> str:
        return re.sub("|".join(map(re.escape, _LATEX)), lambda match: _LATEX[match[0]], text)

    def show(cell: Cell) -> str:
        return "$" + cell.number(r" \pm ") + (f"^{{{cell.marks}}}" if cell.marks else "") + "$"

    _, *body = _grid(rows, escape, show)
    cells = rows[0].cells
    sets = [rf"\multicolumn{{2}}{{c}}{{{escape(' '.join(cell.test_set.split()))}}}" for cell in cells[::2]]
    head = [["", *sets], ["System", *(METRIC_NAMES[cell.metric] for cell in cells)]]
    head_lines, body_lines = ([" & ".join(line) + r" \\" for line in part] for part in (head, body))
    table = [rf"\begin{{tabular}}{{l{'r' * len(cells)}}}", r"\hline", *head_lines, r"\hline", *body_lines, r"\hline"]
    below = [r"\par\smallskip{\footnotesize\raggedright", *(rf"{escape(note)}\par" for note in notes(rows)), "}"]
    return "\n".join([r"\begin{table}", r"\centering", *table, r"\end{tabular}", *below, r"\end{table}", ""])
