"""Translate plain text line by line, or subtitles, a gettext catalog or a web page."""

import math
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.cli.inputs import open_translator
from nmt.cli.options import (
    add_glossary,
    add_languages,
    add_models,
    add_overwrite,
    add_search,
    add_seed,
    add_tag,
    between,
    languages_from,
    path,
)
from nmt.config import parse_duration
from nmt.runs.outputs import OutputFile, is_stream, require_other_file, require_replaceable
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.launcher import how_to_use_all, process_count
from nmt.runtime.logging import log
from nmt.translation.documents.encodings import check_encoding, decode_document
from nmt.translation.documents.formats import FORMATS, format_of, parse_document
from nmt.translation.documents.refusals import require_no_structure

if TYPE_CHECKING:
    from nmt.translation.translator import Translator

_MOST_WARNINGS = 100  # about one document


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    add_models(parser)
    parser.add_argument(
        "-i", "--input", type=path, metavar="FILE", help="the file to translate (default: standard input)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        metavar="FILE",
        help="where to write (default: standard output). Plain text from -i to -o is saved in parts, so the same "
        "command continues after a stop",
    )
    add_overwrite(parser)
    parser.add_argument(
        "--jsonl",
        action="store_true",
        help="write a JSON object for each line, with line, source, translation, score (the length-normalized "
        "log-probability) and warnings",
    )
    parser.add_argument(
        "--n-best",
        type=between(1, 64),
        metavar="N",
        help="like --jsonl, and add n_best: up to N different translations with their scores, best first. The beam is "
        "at least N",
    )
    parser.add_argument(
        "--pairs",
        action="store_true",
        help="write a corpus to train on, as FILE.jsonl, with the model's name and licence. Flagged, empty and copied "
        "lines are left out",
    )
    parser.add_argument(
        "--max-time",
        metavar="TIME",
        help="stop after this long, such as 11h; run the same command to continue. It needs -i and -o",
    )
    parser.add_argument(
        "--sampling",
        type=between(1, 10**6),
        metavar="K",
        help="sample each token from the K likeliest, instead of beam search",
    )
    parser.add_argument(
        "--format", choices=FORMATS, help="the input's format (default: by its extension, or else text)"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="the input's encoding (default: what the file declares, or else UTF-8)"
    )
    add_glossary(parser)
    add_seed(parser)
    add_search(parser)
    add_languages(parser)
    add_tag(parser)


def run(options: Namespace) -> None:
    """Run the command."""
    deadline = time.monotonic() + (parse_duration(options.max_time, "--max-time") if options.max_time else math.inf)
    source = None if options.input == Path("-") else options.input
    target = None if options.output == Path("-") else options.output
    if source and not source.exists():
        raise UserError(f"there is no file {source}. Check the path.")
    kind = options.format or _format_by_name(source)
    file_to_file = bool(kind == "text" and source and source.is_file() and target and not is_stream(target))
    _check_options(options, kind, file_to_file)
    require_other_file(target, source)
    if target:
        if options.glossary_table and options.glossary_table.is_file():
            require_other_file(target, options.glossary_table)
        require_replaceable(target)

    from nmt.cli.translate_lines import Flags, LineTranslator

    translator = open_translator(options, *options.models, languages=languages_from(options))
    translator = translator.using(options.glossary_table, scores=options.jsonl or bool(options.n_best))
    flags = Flags(limited=bool(source) or not sys.stdin.isatty())
    lines = LineTranslator(translator, options, flags)
    file = target and OutputFile(target, "translate", [source or "/dev/stdin"], options.overwrite)
    if file_to_file and source and file:
        _mention_other_gpus()
        lines.run_job(source, file, deadline)
    else:
        with file.open() if file else nullcontext(sys.stdout) as output:
            if kind == "text":
                lines.stream(source, output)
            else:
                output.write(_translated_document(source, kind, options.encoding, translator))
    flags.conclude()


def _check_options(options: Namespace, kind: str, file_to_file: bool) -> None:
    if options.encoding is not None:
        check_encoding(options.encoding)
    as_json = options.jsonl or options.n_best
    if options.sampling and (options.beam or options.n_best):
        raise UserError("--sampling draws one translation and does not search. Leave out --beam and --n-best.")
    if kind != "text" and (as_json or options.pairs):
        raise UserError(
            f"--jsonl, --n-best and --pairs are for lines, and this is {kind}. Leave them out, or add --format text."
        )
    if options.pairs and as_json:
        raise UserError("--pairs writes a corpus, with one translation for each line. Leave out --jsonl and --n-best.")
    if options.pairs and file_to_file and options.output.suffix != ".jsonl":
        raise UserError(
            f"--pairs writes JSON lines, which training recognizes by the file's extension. End {options.output} in "
            ".jsonl."
        )
    if (options.max_time or process_count() > 1) and not file_to_file:
        raise UserError("--max-time and several processes need plain text, from -i FILE to -o FILE. Give both files.")


def _mention_other_gpus() -> None:
    torch = sys.modules.get("torch")
    if torch and process_count() == 1 and (gpus := torch.cuda.device_count()) > 1:
        log.info(f"This uses 1 of {gpus} GPUs. {how_to_use_all(gpus)}")


def _format_by_name(source: Path | None) -> str:
    if not source:
        return "text"
    require_no_structure(source)
    return format_of(source)


def _translated_document(source: Path | None, kind: str, encoding: str | None, translator: "Translator") -> str:
    name = str(source or "standard input")
    with File(source).open() if source else nullcontext(sys.stdin.buffer) as stream:
        text = decode_document(stream, name, kind, encoding)
    try:
        document = parse_document(text, kind, (translator.source_lang, translator.target_lang))
        translated = document.translated(list(translator.ranked(document.texts)))
    except UserError as error:
        raise UserError(f"{name}, read as {kind}: {str(error).rstrip('.')}.") from error
    for warning in translated.warnings[:_MOST_WARNINGS]:
        log.warning(warning)
    if len(translated.warnings) > _MOST_WARNINGS:
        log.warning(f"there were {len(translated.warnings):,} warnings, the first {_MOST_WARNINGS} above")
    return translated.text
