"""Compare models or translation files with the first one: scores, significance tests and a table."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.cli.inputs import open_translator, require_sources, test_sets_from
from nmt.cli.options import add_languages, add_overwrite, add_scoring, add_search, add_tag, languages_from, path
from nmt.cli.output import add_images, as_json, page_file, write_page
from nmt.runs.outputs import require_other_file
from nmt.runtime.errors import UserError
from nmt.runtime.hub import is_model
from nmt.runtime.pipes import is_file_or_pipe, rereadable

if TYPE_CHECKING:
    from nmt.evaluation.differences import Output
    from nmt.evaluation.scores import Matches
    from nmt.evaluation.tables import Row
    from nmt.evaluation.test_sets import TestSet
    from nmt.reporting.page import Page
    from nmt.translation.backends.prompts import Languages


@dataclass(frozen=True)
class _Scored:
    """A test set, and each system's output on it. The translations themselves are kept only for a report."""

    test_set: "TestSet"
    scoring: tuple[str, str]  # BLEU's tokenizer, and the language for it
    outputs: dict[Path, "Output"]

    def matches(self, seeds: list[Path]) -> list["Matches"]:
        return [self.outputs[system].matches for system in seeds]


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    description = "the baseline: a model or a file of translations. For several test sets, join its files with commas"
    parser.add_argument("first", type=path, metavar="FIRST", help=description)
    parser.add_argument(
        "second", type=path, metavar="SECOND", help="a system to compare with it, given in the same way"
    )
    parser.add_argument(
        "more",
        type=path,
        nargs="*",
        metavar="MORE",
        help="more systems. Runs that differ only by run.seed, and files whose names differ only in a seed, form one "
        "row, with their mean and standard deviation",
    )
    add_scoring(parser)
    parser.add_argument(
        "--format",
        choices=("text", "markdown", "csv", "latex"),
        help="print a table in this format, with each system against the first. Stars mark p < 0.05 and p < 0.01",
    )
    parser.add_argument(
        "--report",
        type=path,
        metavar="FILE",
        help="also write an HTML page on where they differ: scores by length, word accuracy by frequency, and example "
        "sentences",
    )
    description = "the target-language training text, for the report's word frequencies (default: the first run's)"
    parser.add_argument("--train", type=path, metavar="FILE", help=description)
    add_overwrite(parser)
    add_images(parser)
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.runs.seeds import group_by_seed, group_names
    from nmt.translation.evaluating import first_description, languages_of

    systems = [options.first, options.second, *options.more]
    _check_options(options, systems)
    report = page_file(options.report, "compare", options.overwrite) if options.report else None
    rereadable(*filter(None, [*systems, options.source, *(options.reference or ()), options.train]))
    info = first_description(systems)
    languages = languages_of(languages_from(options), info)
    scored = _score(systems, options, languages, info.decode.bleu_tokenize if info else None)

    if len(systems) == 2 and len(scored) == 1 and not options.format:
        groups = [[system] for system in systems]
        first, second = scored[0].matches(systems)
        _print_verdict(first, second, options.json)
    else:
        groups = group_by_seed(systems)
        _print_table(scored, groups, group_names([[*map(str, seeds)] for seeds in groups]), options)
    if report:
        write_page(_report(scored, groups, options.train, languages), report, options.images)


def _check_options(options: Namespace, systems: list[Path]) -> None:
    if options.json and options.format:
        raise UserError("--json and --format each choose what is printed. Give one of them.")
    if not options.report:
        if options.images or options.train:
            raise UserError("--images and --train are for the report. Add --report FILE.html.")
        return
    import nmt.reporting.comparison  # noqa: F401, so that a missing library shows before any model translates

    if options.train and not is_file_or_pipe(options.train):
        raise UserError(f"there is no file {options.train}. Give --train the training text, a sentence a line.")
    for file in filter(None, [*systems, options.source, *(options.reference or ())]):
        if file.is_file():
            require_other_file(options.report, file)


def _score(systems: list[Path], options: Namespace, languages: "Languages", models_own: str | None) -> list[_Scored]:
    """Score every system on every test set. Every file is checked before any model translates."""
    from nmt.evaluation.differences import Output
    from nmt.evaluation.scores import count_matches
    from nmt.translation.evaluating import first_description, translated

    test_sets = test_sets_from(options, languages)
    for model in filter(is_model, systems):
        require_sources(model, test_sets[0])
    written = {system: _outputs(system, test_sets) for system in systems if not is_model(system)}
    # The files may differ in their blank lines at the end.
    sizes = [min(one.size for one in column) for column in zip(test_sets, *written.values(), strict=True)]
    scored = [
        _Scored(one.only(range(size)), one.scoring(options.tokenize, models_own, languages[1]), {})
        for one, size in zip(test_sets, sizes, strict=True)
    ]
    for system in dict.fromkeys(systems):
        by_set = [test_set.pairs() for test_set in written.get(system, test_sets)]
        if system not in written:
            named = languages_from(options) if first_description([system]) else languages
            translator = open_translator(options, system, languages=named)
            by_set = [translated(translator, pairs) for pairs in by_set]
        for one, every_pair in zip(scored, by_set, strict=True):
            pairs = islice(every_pair, one.test_set.size)
            kept = list(pairs) if options.report else []
            one.outputs[system] = Output(count_matches(kept or pairs, *one.scoring), [text for text, _ in kept])
    return scored


def _outputs(system: Path, test_sets: list["TestSet"]) -> list["TestSet"]:
    files = [system] if len(test_sets) == 1 else [path(name) for name in str(system).split(",")]
    if len(files) != len(test_sets):
        raise UserError(f"{system} is not a model, so it must be {len(test_sets)} files, with commas between them.")
    return [test_set.with_output(file) for test_set, file in zip(test_sets, files, strict=True)]


def _print_verdict(first: "Matches", second: "Matches", in_json: bool) -> None:
    from nmt.evaluation.significance import compare
    from nmt.evaluation.tables import ABOUT_MODELS, METRIC_NAMES

    results, signatures = compare(first, second), first.scores().signatures
    if in_json:
        found = {key: asdict(one) for key, one in results.items()}
        for key, record in found.items():
            record["by_sentence"] = {"first": _by_sentence(first, key), "second": _by_sentence(second, key)}
        print(as_json(found | {"signatures": signatures}))
        return
    for key, one in results.items():
        verdict = "within chance" if one.p >= 0.05 else f"the {'second' if one.gain > 0 else 'first'} is better"
        print(
            f"{METRIC_NAMES[key]} {one.first:.2f} to {one.second:.2f}: {one.gain:+.2f} (95%: {one.interval[0]:+.2f} to "
            f"{one.interval[1]:+.2f}), p = {one.p:.3f}, {verdict}  {signatures[key]}"
        )
    print(ABOUT_MODELS)


def _print_table(scored: list[_Scored], groups: list[list[Path]], names: list[str], options: Namespace) -> None:
    from nmt.evaluation.tables import METRIC_NAMES, render

    rows = _rows(scored, groups, names)
    if not options.json:
        print(render(rows, options.format or "text"), end="")
        return
    records = [asdict(row) for row in rows]
    columns = [(one, key) for one in scored for key in METRIC_NAMES]
    for record, seeds in zip(records, groups, strict=True):
        for cell, (one, key) in zip(record["cells"], columns, strict=True):
            cell["by_sentence"] = [_by_sentence(matches, key) for matches in one.matches(seeds)]
    print(as_json({"rows": records}))


def _by_sentence(matches: "Matches", metric: str) -> list[float]:
    return [round(score, 4) for score in matches.by_sentence(metric)]


def _rows(scored: list[_Scored], groups: list[list[Path]], names: list[str]) -> list["Row"]:
    from nmt.evaluation.tables import tabulate

    return tabulate(names, [(one.test_set.name, [one.matches(seeds) for seeds in groups]) for one in scored])


def _report(scored: list[_Scored], groups: list[list[Path]], train: Path | None, languages: "Languages") -> "Page":
    """The page names no file by its whole path, since it is made to be shared."""
    from nmt.evaluation.frequencies import word_frequencies
    from nmt.evaluation.scores import word_splitter
    from nmt.reporting.comparison import Compared, comparison_report
    from nmt.runs.names import short_names
    from nmt.runs.seeds import group_names

    systems = [system for seeds in groups for system in seeds]
    compared = []
    for one in scored:
        pairs = [(source if one.test_set.has_sources else "", target) for source, target in one.test_set.pairs()]
        split = word_splitter(*one.scoring)
        frequencies = word_frequencies(train, systems, [target for _, target in pairs], split)
        trained_on = frequencies.origin.absolute().name if frequencies.origin else None
        outputs = [[one.outputs[system] for system in seeds] for seeds in groups]
        compared.append(Compared(one.test_set.name, pairs, outputs, split, frequencies.counts, trained_on))
    places = {system: _place_of(system) for system in systems}
    short = short_names(places.values())
    names = group_names([[short[places[system]] for system in seeds] for seeds in groups])
    return comparison_report(_rows(scored, groups, names), compared, languages)


def _place_of(system: Path) -> Path:
    """What a system is named for. A final model goes by its run, and several output files by the first."""
    place = (system if system.exists() else Path(str(system).split(",")[0])).absolute()
    return place.parent if place.name == "model" else place
