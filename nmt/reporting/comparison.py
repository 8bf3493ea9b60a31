"""The report on where systems differ, on each test set."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from nmt.corpus.corpus import Pair
from nmt.evaluation import differences
from nmt.evaluation.differences import Bucket, Splitter, System, Win
from nmt.evaluation.tables import METRIC_NAMES, Row, notes
from nmt.reporting.figures import Lines, Plot, Style
from nmt.reporting.page import Page, fill


@dataclass(frozen=True)
class Compared:
    """A test set, with what each system made of it."""

    name: str
    pairs: list[Pair]  # a source is empty if none was given
    systems: Sequence[System]
    split: Splitter
    frequencies: Mapping[str, int]  # of words
    trained_on: str | None  # the file or run that those are from; None for the references


@dataclass(frozen=True)
class _Chart:
    plot: Plot
    buckets: list[Bucket]
    heading: str  # of the buckets' names
    counted: str | None  # what a bucket's size counts


@dataclass(frozen=True)
class _Section:
    compared: Compared
    length_ratios: list[float]
    charts: list[_Chart]
    wins: list[tuple[list[Win], list[Win]]]  # for each system after the first: where the first leads, and where it does


def comparison_report(rows: list[Row], test_sets: Sequence[Compared], languages: Sequence[str | None]) -> Page:
    """`rows` are the systems' lines in the table of results."""
    lines = [(row.label, Style.of_system(index)) for index, row in enumerate(rows)]
    sections = [
        _Section(
            compared,
            [differences.length_ratio(system) for system in compared.systems],
            _charts(compared, lines, f"-{number}" if len(test_sets) > 1 else ""),
            [differences.wins(compared.systems[0], system) for system in compared.systems[1:]],
        )
        for number, compared in enumerate(test_sets, 1)
    ]
    html = fill("comparison.html", rows=rows, notes=notes(rows), sections=sections, languages=languages, marked=_marked)
    return Page(html, [chart.plot for section in sections for chart in section.charts])


def _charts(compared: Compared, lines: Lines, number: str) -> list[_Chart]:
    systems, references = compared.systems, [reference for _, reference in compared.pairs]
    lengths = [len(compared.split(reference)) for reference in references]

    def chart(name: str, title: str, x: str, y: str, buckets: list[Bucket], counted: str | None) -> _Chart:
        return _Chart(Plot.of_buckets(name + number, title, x, y, buckets, lines), buckets, x, counted)

    by_length = partial(differences.scores_by_length, systems, lengths)
    charts = [
        chart(f"{key}-by-length", f"{name} by length", "words in the reference", name, by_length(key), "Sentences")
        for key, name in METRIC_NAMES.items()
    ]
    accuracy = differences.word_accuracy(systems, references, compared.frequencies, compared.split)
    frequency = f"frequency in {'training' if compared.trained_on else 'the references'}"
    charts.append(chart("word-accuracy", "Word accuracy by frequency", frequency, "F1 (%)", accuracy, "Words"))
    surplus, shares = "words more than the reference", differences.length_differences(systems)
    charts.append(chart("length-difference", "Length against the reference", surplus, "sentences (%)", shares, None))
    return charts


def _marked(translation: str, other: str, reference: str) -> list[tuple[str, bool]]:
    """A translation's words, each with whether the reference has it and the other translation does not."""

    def bare(word: str) -> str:
        return "".join(c for c in unicodedata.normalize("NFC", word) if not unicodedata.category(c).startswith("P"))

    wanted = {*map(bare, reference.split())} - {"", *map(bare, other.split())}
    return [(word, bare(word) in wanted) for word in translation.split()]
