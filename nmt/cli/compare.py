"""Say whether models or output files are really better than the first, by the paired bootstrap; or make a table."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.cli.inputs import open_translator, require_sources, test_sets_from
from nmt.cli.options import add_languages, add_scoring, add_search, add_tag, languages_from, path
from nmt.cli.output import as_json
from nmt.runtime.errors import UserError
from nmt.runtime.pipes import rereadable

if TYPE_CHECKING:
    from nmt.evaluation.scores import Matches
    from nmt.evaluation.test_sets import TestSet


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    description = "a model, or a file of translations; for several test sets, a file for each, with commas between"
    parser.add_argument("first", type=path, metavar="FIRST", help=description)
    parser.add_argument("second", type=path, metavar="SECOND")
    parser.add_argument("more", type=path, nargs="*", metavar="MORE")
    add_scoring(parser)
    parser.add_argument("--format", choices=("text", "markdown", "csv", "latex"), help="of the table")
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.evaluation.tables import render, tabulate
    from nmt.runs.seeds import group_by_seed

    if options.json and options.format:
        raise UserError("--json and --format each choose what is printed. Give one of them.")
    systems = [options.first, options.second, *options.more]
    test_sets, counted = _count_matches(systems, options)
    if len(systems) == 2 and len(test_sets) == 1 and not options.format:
        _print_verdict(counted[systems[0]][0], counted[systems[1]][0], options.json)
        return
    groups = group_by_seed(systems)
    by_set = [
        (test_set.name, [[counted[system][index] for system in seeds] for _, seeds in groups])
        for index, test_set in enumerate(test_sets)
    ]
    rows = tabulate([name for name, _ in groups], by_set)
    print(
        f"{as_json({'rows': [*map(asdict, rows)]})}\n" if options.json else render(rows, options.format or "text"),
        end="",
    )


def _count_matches(systems: list[Path], options: Namespace) -> tuple[list["TestSet"], dict[Path, list["Matches"]]]:
    """The test sets, and each system's matches on each. Every file is checked before any model translates."""
    from nmt.evaluation.scores import count_matches
    from nmt.runtime.hub import is_model
    from nmt.translation.evaluating import first_description, languages_of, translated

    rereadable(*filter(None, [*systems, options.source, *(options.reference or ())]))
    info = first_description(systems)
    languages = languages_of(languages_from(options), info)
    test_sets = test_sets_from(options, languages)
    for model in filter(is_model, systems):
        require_sources(model, test_sets[0])
    outputs = {system: _outputs(system, test_sets) for system in systems if not is_model(system)}
    # The files may differ in their blank lines at the end.
    sizes = [min(one.size for one in column) for column in zip(test_sets, *outputs.values(), strict=True)]
    scorings = [
        one.scoring(options.tokenize, info.decode.bleu_tokenize if info else None, languages[1]) for one in test_sets
    ]

    def matches_of(system: Path) -> list["Matches"]:
        by_set = [test_set.pairs() for test_set in outputs.get(system, test_sets)]
        if system not in outputs:
            named = languages_from(options) if first_description([system]) else languages
            translator = open_translator(options, system, languages=named)
            by_set = [translated(translator, pairs) for pairs in by_set]
        return [
            count_matches(islice(pairs, size), *how) for pairs, size, how in zip(by_set, sizes, scorings, strict=True)
        ]

    return test_sets, {system: matches_of(system) for system in dict.fromkeys(systems)}


def _outputs(system: Path, test_sets: list["TestSet"]) -> list["TestSet"]:
    files = [system] if len(test_sets) == 1 else [path(name) for name in str(system).split(",")]
    if len(files) != len(test_sets):
        raise UserError(f"{system} is no model, so it must be {len(test_sets)} files, with commas between them.")
    return [test_set.with_output(file) for test_set, file in zip(test_sets, files, strict=True)]


def _print_verdict(first: "Matches", second: "Matches", in_json: bool) -> None:
    from nmt.evaluation.significance import compare
    from nmt.evaluation.tables import METRIC_NAMES

    results, signatures = compare(first, second), first.scores().signatures
    if in_json:
        print(as_json({key: asdict(one) for key, one in results.items()} | {"signatures": signatures}))
        return
    for key, one in results.items():
        verdict = "within chance" if one.p >= 0.05 else f"the {'second' if one.gain > 0 else 'first'} is better"
        print(
            f"{METRIC_NAMES[key]} {one.first:.2f} to {one.second:.2f}: {one.gain:+.2f} (95%: {one.interval[0]:+.2f} to "
            f"{one.interval[1]:+.2f}), p = {one.p:.3f}, {verdict}  {signatures[key]}"
        )
