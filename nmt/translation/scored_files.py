"""Reading a file that is to be scored: plain lines, the JSON lines of `nmt translate`, or a document."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from nmt.corpus.readers.parallel import read_sentences
from nmt.corpus.readers.wmt import SGML_SUFFIXES
from nmt.evaluation.test_sets import Lines, Role
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_lines
from nmt.runtime.logging import log
from nmt.translation.documents.encodings import decode_document
from nmt.translation.documents.formats import BY_SUFFIX, with_line_feeds
from nmt.translation.documents.refusals import structure_of

if TYPE_CHECKING:
    from nmt.translation.documents.segments import Segments

_BEGINNING = 2**16  # bytes
_OUR_RECORD = re.compile(r'\s*\{.*"translation"\s*:\s*"')  # as --jsonl and --n-best write
_DOCUMENTS = {"WebVTT": "vtt", "SubRip": "srt", "a gettext catalog": "po", "a web page": "html"}


class ScoredFiles:
    """The files of one test set. If its first reference is a document, every other file is matched to that one."""

    def __init__(self, reference: Path | None = None) -> None:
        self._reference, self._segments = reference, None
        if reference and (kind := _format_of(reference, "reference")) in _DOCUMENTS.values():
            with _reading(reference, kind):
                self._segments = _read_document(reference, kind)
                if not self._segments.texts():
                    raise UserError(
                        f"it has no {'translation, fuzzy ones aside,' if kind == 'po' else 'text'} to score against"
                    )

    def __call__(self, file: Path, role: Role) -> Lines:
        """What gives the file's text, a sentence or a segment at a time."""
        kind = _format_of(file, role)
        if kind == "text":
            return partial(read_sentences, file)
        if kind == "jsonl":
            return partial(_from_records, file, "source" if role == "source" else "translation")
        with _reading(file, kind):
            texts = self._matched(file, kind, role)
        return lambda: iter(texts)

    def _matched(self, file: Path, kind: str, role: Role) -> list[str]:
        if self._segments and file == self._reference and role == "reference":
            return self._segments.texts()
        other = _read_document(file, kind)
        if not self._segments or type(other) is not type(self._segments):
            raise UserError("its text can be matched only with a --reference in the same format. Give such a file")
        return self._segments.match(other, role == "source", lambda text: log.warning(f"{file}: {text}"))  # type: ignore[arg-type]


def _format_of(path: Path, role: Role) -> str:
    """By the file's name, or else by its beginning. A structure that cannot be scored is refused."""
    suffix = File(path).plain_name.suffix.lower()
    if suffix in BY_SUFFIX:
        return BY_SUFFIX[suffix]
    if suffix in SGML_SUFFIXES or (suffix == ".tsv" and role == "reference"):  # its columns are references
        return "text"
    with File(path).open() as stream:
        beginning = stream.read(_BEGINNING).decode("utf-8-sig", "replace")
    if _OUR_RECORD.match(beginning):
        return "jsonl"
    structure = structure_of(path, beginning)
    if structure and structure not in _DOCUMENTS:
        raise UserError(
            f"{path} is {structure}, which cannot be scored as lines. Save its text with a sentence on each line, "
            "under a name that ends in .txt. A file of pairs may be given as --corpus."
        )
    return _DOCUMENTS[structure] if structure else "text"


def _read_document(path: Path, kind: str) -> "Segments":
    from nmt.translation.documents.segments import read_segments

    with File(path).open() as stream:
        return read_segments(with_line_feeds(decode_document(stream, "it", kind)), kind)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}, read as {kind}: {str(error).rstrip('.')}.") from error


def _from_records(path: Path, key: str) -> Iterator[str]:
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip():
            continue
        try:
            text = json.loads(line)[key]
        except (ValueError, KeyError, TypeError, RecursionError):
            text = None
        if not isinstance(text, str):
            raise UserError(f'{path}, line {number}: is not a JSON object with a "{key}". Fix that line.')
        yield text
