"""A file is read in the encoding that it declares, or that the user names, or else as UTF-8. Nothing is guessed."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, Any, cast

import regex
import webencodings
from turbohtml import tokenize

from nmt.runtime.errors import UserError
from nmt.runtime.lines import MAX_DOCUMENT, read_document, stream_lines
from nmt.translation.documents.refusals import require_plain_beginning

CHARSET = regex.compile(r"""(?i)\b(?:charset|encoding)\s*=\s*["']?\s*\K[\w.:-]+""")
# These codecs keep the mark, as U+FEFF. UTF-32's must be tried before UTF-16's, with which it begins.
_BY_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_REMEDY = "Save it as UTF-8, or give nmt translate its --encoding, such as cp1252 or utf-16-le."
_HEAD = 2**16  # bytes, within which a declaration is looked for


def check_encoding(name: str) -> None:
    """Refuse a name that is not that of a text encoding."""
    try:
        b"a".decode(name, "replace")
    except (LookupError, ValueError) as error:
        raise UserError(f"{name!r:.40} is not an encoding. Try utf-8, utf-16 or cp1252.") from error


def decode_lines(stream: IO[bytes], name: str, encoding: str | None = None, known_plain: bool = True) -> Iterator[str]:
    """The lines of plain text. Unless it is `known_plain`, text that begins as JSON or the like is refused."""
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(cast(io.FileIO, stream))
    head = buffered.peek(_HEAD)
    encoding = _declared_by_mark(head) or encoding
    if not known_plain:
        require_plain_beginning(head.decode(encoding or "utf-8", "replace"), name)
    try:
        yield from stream_lines(buffered, name, encoding, _REMEDY)
    finally:
        if buffered is not stream and not stream.closed:
            buffered.detach()  # the stream is the caller's to close


def decode_document(stream: IO[bytes], name: str, kind: str, encoding: str | None = None) -> str:
    """All of a document's text. `name` is for error messages."""
    content = stream.read(4 * MAX_DOCUMENT + 8)  # if there is more, this is over the limit in any encoding
    head = content[:_HEAD].decode("latin-1")
    label = _declared_by_page(head) if kind == "html" else _declared_by_catalog(head) if kind == "po" else None
    encoding = _declared_by_mark(content) or encoding or (label and _codec_for(label, content, name, kind))
    text = read_document(io.BytesIO(content), name, encoding, _REMEDY)
    # A page that declares no encoding gets a byte-order mark, or a browser would misread its translation.
    needs_mark = kind == "html" and not label and regex.search(r"(?i)<!doctype|<html", text[:_HEAD])
    return "\ufeff" + text.removeprefix("\ufeff") if needs_mark else text


def _declared_by_mark(head: bytes) -> str | None:
    return next((encoding for mark, encoding in _BY_MARK.items() if head.startswith(mark)), None)


def _declared_by_page(head: str) -> str | None:
    """The first <meta> that names an encoding counts, and else the XML declaration."""
    for token in tokenize(head):
        if token.tag == "meta" and (charset := token.attr("charset")):
            return charset
        is_type = token.tag == "meta" and (token.attr("http-equiv") or "").lower() == "content-type"
        if is_type and (label := CHARSET.search(token.attr("content") or "")):
            return label[0]
    label = CHARSET.search(head.partition(">")[0]) if head.startswith("<?xml ") else None
    return label and label[0]


def _declared_by_catalog(head: str) -> str | None:
    header = regex.search(r'(?m)(?:^|^msgstr |\\n)"?Content-Type:.*', regex.sub(r'"\r?\n"', "", head))
    label = header and CHARSET.search(header[0])
    return label[0] if label and label[0] != "CHARSET" else None  # a template has yet to name one


def _codec_for(label: str, content: bytes, name: str, kind: str) -> str:
    """A browser knows other names than Python, and reads ISO-8859-1 as Windows-1252."""
    known = webencodings.lookup(label) if kind == "html" else None
    try:
        check_encoding(codec := known.codec_info.name if known else label)
    except UserError as error:
        raise UserError(f"{name} declares the encoding {label!r:.40}, which is unknown. {_REMEDY}") from error
    codec = codecs.lookup(codec).name
    if codec.startswith("utf"):  # had it been UTF-16, the declaration could not have been read
        return "utf-8"
    if not content.isascii() and content.decode("utf-8", "ignore").encode() == content:
        raise UserError(
            f"{name} declares the encoding {label}, but is also valid UTF-8, in which it reads differently. "
            f"Correct the declaration, or give nmt translate --encoding utf-8 or --encoding {codec}."
        )
    return codec
