"""gettext catalogs, read by polib."""

import gettext
import re
from collections.abc import Iterator

import polib

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.readers.table import checked_cell, is_reversed
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_document

_LINE = re.compile(r'|#.*|(?:msg\w+(?:\[\d+\])?\s*)?".*"')


def read_catalog(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """The pairs of a catalog, with one for each plural form. Fuzzy, obsolete and empty entries are left out."""
    with file.open() as stream:
        text = read_document(stream, str(file), data.encoding)
    try:
        catalog = parse_catalog(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
        singular = singular_form(*plural_rule(catalog) or (2, "n != 1"))
    except UserError as error:
        raise UserError(f"{file}: {error}. Check it with msgfmt.") from error
    turn = is_reversed(str(file), "", catalog.metadata.get("Language", ""), data)
    for entry in catalog:
        if entry.fuzzy or entry.obsolete:
            continue
        forms = sorted(entry.msgstr_plural.items())
        pairs = [(entry.msgid if form == singular else entry.msgid_plural, text) for form, text in forms]
        for pair in pairs or [(entry.msgid, entry.msgstr)]:
            source, target = (checked_cell(side, str(file), "line", entry.linenum) for side in pair)
            if target:
                yield (entry.linenum, target, source) if turn else (entry.linenum, source, target)


def parse_catalog(text: str) -> polib.POFile:
    """A catalog, from text whose lines end in line feeds."""
    for number, line in enumerate(text.split("\n"), 1):
        if not _LINE.fullmatch(line.strip()):  # polib would read it somehow, as something else
            raise UserError(f"not a valid gettext catalog: line {number} is neither a comment nor a quoted string")
    try:
        return polib.pofile(text + "\n", encoding="utf-8")
    except (OSError, ValueError) as error:
        raise UserError(f"not a valid gettext catalog: {str(error)[:200]}") from error


def plural_rule(catalog: polib.POFile) -> tuple[int, str] | None:
    """The number of plural forms, and the expression that chooses one, if the header gives them."""
    rule = re.search(r"nplurals *= *([1-9]) *; *plural *= *([^;]+)", catalog.metadata.get("Plural-Forms", ""))
    return (int(rule[1]), rule[2]) if rule else None


def singular_form(count: int, expression: str) -> int | None:
    """Which form is for one thing; None if one form serves for any number."""
    try:
        return gettext.c2py(expression)(1) if count > 1 else None
    except (ValueError, ArithmeticError) as error:
        raise UserError(f"its Plural-Forms cannot be read: {error}") from error
