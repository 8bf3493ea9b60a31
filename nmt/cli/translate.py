"""Translate text, in which line n out answers line n in; or subtitles, a gettext catalog or a web page."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from nmt.cli.inputs import CHARACTERS_AT_ONCE, LINES_AT_ONCE, open_engine
from nmt.cli.options import add_glossary, add_models, add_search, add_seed, add_tag, between, decoding_from, path
from nmt.cli.output import as_json, output_to, require_other_file, require_replaceable
from nmt.runtime.errors import UserError
from nmt.runtime.files import COMPRESSED, File
from nmt.runtime.lines import in_groups_of_text, read_lines, stream_lines
from nmt.runtime.logging import log
from nmt.runtime.pipes import is_pipe
from nmt.text.marks import MARK
from nmt.translation.documents.formats import FORMATS, format_of, read_document, translate_document

if TYPE_CHECKING:
    from nmt.translation.engine import Engine, Options, Translation

_MOST_FLAGGED = 100  # lines warned of one by one; a weak model on a large file would flood a notebook


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument("-i", "--input", type=path, metavar="FILE", help="default: standard input")
    parser.add_argument("-o", "--output", type=path, metavar="FILE", help="default: standard output")
    parser.add_argument("--jsonl", action="store_true", help="a JSON object a line, with its score and warnings")
    parser.add_argument("--n-best", type=between(1, 64), metavar="N", help="the same, with the N best translations")
    parser.add_argument("--sampling", type=between(1, 10**6), metavar="K", help="draw from the K likeliest pieces")
    parser.add_argument("--format", choices=FORMATS, help="of the input (default: by its extension, or text)")
    add_glossary(parser)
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
    kind = options.format or (format_of(source) if source else "text")
    if kind != "text" and (options.jsonl or options.n_best):
        raise UserError(
            f"--jsonl and --n-best are for lines, and this is {kind}. Leave them out, or add --format text."
        )
    require_other_file(target, source)
    if target:
        if options.glossary_table and options.glossary_table.is_file():
            require_other_file(target, options.glossary_table)
        require_replaceable(target)

    engine = open_engine(*options.models)
    decoding = decoding_from(options, engine)
    flags = _Flags(limited=bool(source) or not sys.stdin.isatty())
    with output_to(target) as output:
        if kind == "text":
            _translate_lines(source, output, engine, decoding, flags, options)
        else:
            output.write(_translated_document(source, kind, engine, decoding, flags))
    flags.conclude()


@dataclass
class _Flags:
    """Shows the translations' warnings, and after many only counts them."""

    limited: bool  # False for someone who is typing
    seen: int = 0
    flagged: int = 0

    def show(self, place: str, warnings: list[str]) -> None:
        self.seen += 1
        self.flagged += bool(warnings)
        if self.flagged <= _MOST_FLAGGED or not self.limited:
            for warning in warnings:
                log.warning(f"{place}: {warning}")

    def conclude(self) -> None:
        if self.flagged > _MOST_FLAGGED and self.limited:
            log.warning(
                f"{self.flagged:,} of {self.seen:,} lines were flagged, the first {_MOST_FLAGGED} above. "
                "For plain text, --jsonl marks all."
            )


def _translate_lines(
    source: Path | None, output: TextIO, engine: "Engine", decoding: "Options", flags: _Flags, options: Namespace
) -> None:
    lines = _read_once(source) if source else stream_lines(sys.stdin.buffer, "standard input")
    for group in in_groups_of_text(lines, len, LINES_AT_ONCE if flags.limited else 1, CHARACTERS_AT_ONCE):
        for translation in engine.translate(group, decoding):
            number = flags.seen + 1
            if options.jsonl or options.n_best:
                print(as_json(_record(number, translation, bool(options.n_best))), file=output)
            else:
                print(translation.text, file=output)
            flags.show(f"line {number}", translation.warnings)
        output.flush()


def _translated_document(source: Path | None, kind: str, engine: "Engine", decoding: "Options", flags: _Flags) -> str:
    def translate(texts: list[str]) -> list[str]:
        translated = []
        for group in in_groups_of_text(texts, len, LINES_AT_ONCE, CHARACTERS_AT_ONCE):
            for translation in engine.translate(group, decoding):
                flags.show(repr(MARK.sub("", translation.source)[:40]), translation.warnings)
                translated.append(translation.text.strip())
        return translated

    name = str(source or "standard input")
    with File(source).open() if source else nullcontext(sys.stdin.buffer) as stream:
        text = read_document(stream, name)
    languages = engine.info.source_lang, engine.info.tags.get(decoding.tag, engine.info.target_lang)
    try:
        return translate_document(text, kind, translate, languages)
    except UserError as error:
        raise UserError(f"{name}, read as {kind}: {str(error).rstrip('.')}.") from error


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
        "warnings": translation.warnings,
    }
    if n_best:
        record["n_best"] = [{"translation": one.text, "score": one.score} for one in translation.candidates]
    return record
