"""Pairs that a model wrote. Each names that model, so the credit survives any cutting or joining of files."""

import json
from pathlib import Path
from typing import Any

from nmt.config import CorpusSpec
from nmt.runtime.files import File
from nmt.runtime.lines import MAX_LINE

_TEACHER = "translated_by"
_MARKER = f'"{_TEACHER}":'.encode()
_LONGEST = 8 * MAX_LINE  # bytes of a record


def synthetic_pair(texts: dict[str, str], teacher: str, terms: str | None) -> dict[str, Any]:
    """A record of a corpus. `texts` are by their languages, so that it reads rightly in either direction."""
    return {**texts, _TEACHER: teacher, "licence": terms}


def is_synthetic(corpus: CorpusSpec) -> bool:
    """Whether a model wrote a corpus: it says so, the user does, or it has back-translation's usual tag."""
    return corpus.synthetic or corpus.tag == "bt" or _begins_with_a_credit(File(Path(corpus.path)))


def _begins_with_a_credit(file: File) -> bool:
    if not file.path.is_file() or file.plain_name.suffix.lower() != ".jsonl":
        return False
    with file.open() as stream:
        return _MARKER in stream.readline(_LONGEST)


def teachers_of(corpus: CorpusSpec) -> dict[str, str | None]:
    """The models that wrote a corpus's pairs, with their licences. A file whose first pair names none has none."""
    file = File(Path(corpus.path))
    teachers: dict[str, str | None] = {}
    if not _begins_with_a_credit(file):
        return teachers
    seen = set()
    with file.open() as stream:
        while line := stream.readline(_LONGEST):
            _, found, credit = line.rpartition(_MARKER)  # parsing millions of whole records would take long
            if found and credit not in seen:
                seen.add(credit)
                teachers |= _credit_in(line)
    return teachers


def _credit_in(line: bytes) -> dict[str, str | None]:
    try:
        record = json.loads(line)
        return {str(record[_TEACHER]): record.get("licence") and str(record["licence"])}
    except (ValueError, KeyError, TypeError, RecursionError):  # the reader says what is wrong with it
        return {}
