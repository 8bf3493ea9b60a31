"""Translate text: line n out answers line n in."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.cli.inputs import CHARACTERS_AT_ONCE, LINES_AT_ONCE, open_engine
from nmt.cli.options import add_models, add_search, add_seed, add_tag, between, decoding_from, path
from nmt.cli.output import as_json, output_to, require_other_file, require_replaceable
from nmt.runtime.errors import UserError
from nmt.runtime.files import COMPRESSED
from nmt.runtime.lines import in_groups_of_text, read_lines, stream_lines
from nmt.runtime.logging import log
from nmt.runtime.pipes import is_pipe

if TYPE_CHECKING:
    from nmt.translation.engine import Translation

_MOST_FLAGGED = 100  # lines warned of one by one; a weak model on a large file would flood a notebook


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("-i", "--input", type=path, metavar="FILE", help="default: standard input")
    parser.add_argument("-o", "--output", type=path, metavar="FILE", help="default: standard output")
    parser.add_argument("--jsonl", action="store_true", help="a JSON object a line, with its score and warnings")
    parser.add_argument("--n-best", type=between(1, 64), metavar="N", help="the same, with the N best translations")
    parser.add_argument("--sampling", type=between(1, 10**6), metavar="K", help="draw from the K likeliest pieces")
    add_seed(parser)
    add_search(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    source = None if options.input == Path("-") else options.input
    target = None if options.output == Path("-") else options.output
    if source and not source.exists():
        raise UserError(f"there is no file {source}. Check the path.")
    if options.sampling and (options.beam or options.n_best):
        raise UserError("--sampling draws one translation and does not search. Leave out --beam and --n-best.")
    require_other_file(target, source)
    if target:
        require_replaceable(target)
    engine = open_engine(*options.models)
    lines = _read_once(source) if source else stream_lines(sys.stdin.buffer, "standard input")
    typed = not source and sys.stdin.isatty()
    number = flagged = 0
    with output_to(target) as output:
        for group in in_groups_of_text(lines, len, 1 if typed else LINES_AT_ONCE, CHARACTERS_AT_ONCE):
            for translation in engine.translate(group, decoding_from(options)):
                number += 1
                if options.jsonl or options.n_best:
                    print(as_json(_record(number, translation, bool(options.n_best))), file=output)
                else:
                    print(translation.text, file=output)
                warnings = translation.warnings()
                flagged += bool(warnings)
                if flagged <= _MOST_FLAGGED or typed:
                    for warning in warnings:
                        log.warning(f"line {number}: {warning}")
            output.flush()
    if flagged > _MOST_FLAGGED and not typed:
        log.warning(
            f"{flagged:,} of {number:,} lines were flagged, the first {_MOST_FLAGGED} above. --jsonl marks all."
        )


def _read_once(path: Path) -> Iterator[str]:
    """A pipe is translated as it comes, and needs no copy."""
    if is_pipe(path) and path.suffix.lower() not in COMPRESSED:
        with path.open("rb") as pipe:
            yield from stream_lines(pipe, str(path))
    else:
        yield from read_lines(path)


def _record(number: int, translation: "Translation", n_best: bool) -> dict[str, Any]:
    record: dict[str, Any] = {
        "line": number,
        "source": translation.source,
        "translation": translation.text,
        "score": translation.score,
        "warnings": translation.warnings(),
    }
    if n_best:
        record["n_best"] = [{"translation": one.text, "score": one.score} for one in translation.candidates]
    return record
