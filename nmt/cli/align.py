"""Make a corpus from two documents that translate each other, or from two folders of them."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.cli.options import add_languages, add_overwrite, path
from nmt.cli.output import as_json
from nmt.config import LABSE
from nmt.runs.outputs import OutputFile, is_stream, require_other_file
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_document, read_lines
from nmt.runtime.logging import log
from nmt.text.normalize import normalize

if TYPE_CHECKING:
    from nmt.corpus.alignment.sentences import ScoredLink

# Two documents are taken to translate each other if so much of either one is in links that are so similar.
_LEAST_SHARE, _SURE = 0.4, 0.65


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument(
        "source",
        type=path,
        metavar="SOURCE",
        help="a text file, subtitles, a web page or a gettext catalog; or a folder of them",
    )
    parser.add_argument(
        "target",
        type=path,
        metavar="TARGET",
        help="its translation. In folders, files are matched by name, ignoring extensions and language codes or names. "
        "Both languages may be in one folder",
    )
    add_languages(parser, required=True)
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        required=True,
        metavar="FILE",
        help="the corpus to write, as FILE.jsonl, with source, target, similarity, files and sentences on each line",
    )
    add_overwrite(parser)
    parser.add_argument(
        "--lines", action="store_true", help="treat each line of plain text as a sentence, and not as a paragraph"
    )
    parser.add_argument(
        "--model",
        default=LABSE,
        metavar="NAME",
        help=f"the sentence-transformers model, on the Hub or in a folder (default: {LABSE})",
    )


@dataclass(frozen=True)
class _Document:
    path: Path
    language: str
    sentences: list[str]
    numbers: list[int]  # each sentence's place, from 1; with --lines, its line


def run(options: Namespace) -> None:
    """Run the command."""
    from nmt.corpus.alignment.documents import match_documents
    from nmt.corpus.alignment.sentences import align
    from nmt.corpus.embeddings import Embedder

    languages = options.source_lang, options.target_lang
    corpus = OutputFile(options.output, "align", [options.source, options.target], options.overwrite)
    corpus.check()
    if options.output.suffix != ".jsonl" and not is_stream(options.output):
        raise UserError(
            "the corpus is written as JSON lines, which training recognizes by the file's extension. End "
            f"{options.output} in .jsonl."
        )
    documents = [  # all are read first, so that a bad one does not show after hours
        [_read(file, language, options) for file, language in zip(files, languages, strict=True)]
        for files in match_documents(options.source, options.target, languages)
    ]
    embed, pairs = Embedder(options.model), 0
    embed.warn_of_unknown(languages)
    with corpus.open() as output:
        for number, (source, target) in enumerate(documents, 1):
            links = align(source.sentences, target.sentences, embed)
            if max(_shares([one for one in links if one.similarity >= _SURE], source, target)) < _LEAST_SHARE:
                log.warning(f"{source.path} and {target.path} do not seem to translate each other, and give no pairs")
                continue
            output.writelines(f"{as_json(_record(one, source, target))}\n" for one in links)
            pairs += len(links)
            left, right = _shares(links, source, target)
            log.info(
                f"{number} of {len(documents)}: {len(links):,} pairs, from {left:.0%} of {source.path} "
                f"and {right:.0%} of {target.path}"
            )
        if not pairs:
            raise UserError(f"no pairs were found, so {options.output} was not written. Check the two documents.")
    log.info(f"Wrote {pairs:,} pairs to {options.output}")


def _read(file: Path, language: str, options: Namespace) -> _Document:
    from nmt.corpus.alignment.documents import page_numbers, paragraphs_in, sentences_in
    from nmt.translation.documents.formats import format_of, texts_of

    kind = format_of(file)
    if file.is_file():
        require_other_file(options.output, file)
    with File(file).open() as stream:
        text = read_document(stream, str(file))
    if kind == "text" and options.lines:
        written = [normalize(line) for line in read_lines(file)]
        is_page_number = page_numbers(written)
        lines = {index + 1: line for index, line in enumerate(written) if line and not is_page_number[index]}
        return _Document(file, language, list(lines.values()), list(lines))
    try:
        paragraphs = paragraphs_in(text, language) if kind == "text" else texts_of(text, kind, language)
    except UserError as error:
        raise UserError(f"{file}, read as {kind}: {str(error).rstrip('.')}.") from error
    sentences = sentences_in(paragraphs, language)
    return _Document(file, language, sentences, list(range(1, len(sentences) + 1)))


def _shares(links: list["ScoredLink"], *documents: _Document) -> list[float]:
    """Of each document's sentences, the share that is in these links."""
    paired = (sum(len(one.link[side]) for one in links) for side in (0, 1))
    return [count / max(1, len(document.sentences)) for count, document in zip(paired, documents, strict=True)]


def _record(scored: "ScoredLink", *documents: _Document) -> dict[str, Any]:
    from nmt.text.sentences import sentence_separator

    sides = list(zip(documents, scored.link, strict=True))
    source, target = (sentence_separator(one.language).join(one.sentences[n] for n in place) for one, place in sides)
    return {
        "source": source,
        "target": target,
        "similarity": round(scored.similarity, 4),
        "files": [str(document.path) for document in documents],
        "sentences": [[document.numbers[index] for index in place] for document, place in sides],
    }
