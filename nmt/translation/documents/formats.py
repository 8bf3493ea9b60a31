"""Which format a file is in, and reading a document in it."""

from dataclasses import replace
from pathlib import Path

import regex

from nmt.runtime.files import File
from nmt.text.marks import MARK
from nmt.translation.documents.document import Document, TranslatedDocument, Translations
from nmt.translation.documents.refusals import require_text_file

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


def format_of(path: Path) -> str:
    """The format that a file's extension stands for."""
    require_text_file(path)
    return BY_SUFFIX.get(File(path).plain_name.suffix.lower(), "text")


def parse_document(text: str, kind: str, languages: tuple[str, str]) -> Document:
    """A document to translate between these languages. It keeps its line endings and its byte-order mark."""
    from nmt.translation.documents.catalogs import parse_po
    from nmt.translation.documents.subtitles import parse_subtitles
    from nmt.translation.documents.web_pages import parse_page

    if kind == "html":
        document = parse_page(with_line_feeds(text), languages)
    elif kind == "po":
        document = parse_po(with_line_feeds(text), languages)
    else:
        document = parse_subtitles(with_line_feeds(text), kind, languages[1])
    mark = "\ufeff" if text.startswith("\ufeff") and kind != "po" else ""  # gettext refuses one
    line_end = "\r\n" if "\r\n" in text else "\n"

    def write(translations: Translations) -> TranslatedDocument:
        written = document.write(translations)
        return replace(written, text=mark + written.text.replace("\n", line_end))

    return replace(document, write=write)


def texts_of(text: str, kind: str, language: str) -> list[str]:
    """A document's running text, in order and without markup: what would be translated, or a catalog's messages."""
    from nmt.translation.documents.catalogs import messages_of

    if kind == "po":
        return messages_of(with_line_feeds(text))
    units = parse_document(text, kind, (language, language)).units
    return [" ".join(MARK.sub("", unit.text).split()) for unit in units if not unit.is_attribute]


def with_line_feeds(text: str) -> str:
    """The text without a byte-order mark, and with one kind of line ending."""
    return regex.sub(r"\r{1,2}\n|\r", "\n", text.removeprefix("\ufeff"))  # Windows may have doubled a return
