"""Which format a file is in, and translating a whole document in it."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO

from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import read_document
from nmt.runtime.logging import log
from nmt.text.marks import MARK
from nmt.translation.documents.document import Document, Unit
from nmt.translation.documents.inline import Translate

FORMATS = ("text", "srt", "vtt", "po", "html")
BY_SUFFIX = {
    ".srt": "srt",
    ".vtt": "vtt",
    ".po": "po",
    ".pot": "po",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
}

_PANDOC = "Go through HTML: pandoc {name} -o page.html, translate page.html, and convert it back with pandoc."
_COLUMN = "Save the column to translate as a text file, with a cell on each line."
_CATALOG = "Convert it to a .po catalog, as the Translate Toolkit does, and translate that."
_SUBTITLES = "Convert it to .srt, as ffmpeg does, and translate that."
_READ_AS_LINES = {
    **dict.fromkeys((".md", ".markdown", ".rst", ".tex", ".adoc", ".org", ".rtf"), _PANDOC),
    **dict.fromkeys((".csv", ".tsv", ".jsonl"), _COLUMN),
    **dict.fromkeys((".xlf", ".xliff", ".json", ".xml", ".tmx", ".yaml", ".yml", ".properties", ".strings"), _CATALOG),
    **dict.fromkeys((".sgm", ".sgml"), "nmt evaluate and training read its sentences."),
    **dict.fromkeys((".ass", ".ssa", ".sub", ".sbv", ".ttml"), _SUBTITLES),
}
_REFUSED = {
    **dict.fromkeys((".docx", ".odt"), ("a Word or Writer file", _PANDOC)),
    ".doc": ("a Word file", "Save it as a web page, and translate that."),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("a workbook", _COLUMN)),
    **dict.fromkeys((".pdf", ".pptx", ".epub"), ("not a text file", "Save its text as HTML or as plain text.")),
}


def format_of(path: Path) -> str:
    """The format that a file's extension stands for. Structure that will not be understood is warned of."""
    suffix = File(path).plain_name.suffix.lower()
    if suffix in _REFUSED:
        kind, advice = _REFUSED[suffix]
        raise UserError(f"{path} is {kind}, which cannot be translated as it is. {advice.format(name=path.name)}")
    if suffix in _READ_AS_LINES:
        log.warning(
            f"{path} is read as plain lines, so its structure may not survive. "
            f"{_READ_AS_LINES[suffix].format(name=path.name)} --format text turns this warning off."
        )
    return BY_SUFFIX.get(suffix, "text")


def decode_document(stream: IO[bytes], name: str, kind: str) -> str:
    """All of a document's text. `name` is for error messages."""
    return read_document(stream, name)


def parse_document(text: str, kind: str, languages: tuple[str, str]) -> Document:
    """The document, ready to be translated from the first language into the second."""
    wanted: dict[str, None] = {}

    def collect(texts: list[str]) -> list[str]:
        wanted.update(dict.fromkeys(texts))
        return texts

    def write(translations: Mapping[str, str]) -> str:
        return translate_document(text, kind, lambda texts: [translations[one] for one in texts], languages)

    translate_document(text, kind, collect, languages)
    return Document([Unit(one, repr(MARK.sub("", one)[:40])) for one in wanted], write)


def translate_document(text: str, kind: str, translate: Translate, languages: tuple[str, str]) -> str:
    """The document in the target language, with the line endings and the byte-order mark that it came with."""
    from nmt.translation.documents.catalogs import translate_po
    from nmt.translation.documents.subtitles import translate_srt, translate_vtt
    from nmt.translation.documents.web_pages import translate_html

    mark = "\ufeff" if text.startswith("\ufeff") and kind != "po" else ""  # gettext refuses one
    plain = _plain(text)
    if kind == "html":
        translated = translate_html(plain, translate, languages[1])
    elif kind == "po":
        translated = translate_po(plain, translate, languages)
    else:
        translated = (translate_srt if kind == "srt" else translate_vtt)(plain, translate)
    return mark + (translated.replace("\n", "\r\n") if "\r\n" in text else translated)


def texts_of(text: str, kind: str, language: str) -> list[str]:
    """A document's running text, in order and without markup: what would be translated, or a catalog's messages."""
    from nmt.corpus.readers.catalog import parse_catalog

    if kind == "po":
        entries = [entry for entry in parse_catalog(_plain(text)) if not entry.obsolete]
        translations = [text for one in entries if not one.fuzzy for text in (one.msgstr, *one.msgstr_plural.values())]
        sources = [text for one in entries for text in (one.msgid, one.msgid_plural)]
        return [*filter(None, translations)] or [*filter(None, sources)]
    passes: list[list[str]] = [[]]

    def collect(texts: list[str]) -> list[str]:
        passes.append(texts)
        return texts

    translate_document(text, kind, collect, (language, language))
    return [MARK.sub("", one) for one in passes[-1]]  # a page's attributes come in an earlier pass


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
