"""A page's attributes: those that a reader sees, those that say how it is written, and those that a form submits."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

import regex

from nmt.text.languages import script_name
from nmt.translation.documents.encodings import CHARSET
from nmt.translation.documents.html_pieces import CODE, INLINE, Piece
from nmt.translation.documents.inline import has_words

_SEEN = ("alt", "title", "placeholder", "aria-label", "aria-description", "aria-placeholder", "aria-roledescription")
_SEEN_ON = {"optgroup": "label", "option": "label", "track": "label", "th": "abbr", "table": "summary"}
_SEEN_META = regex.compile(r"(?i)(?:og:|twitter:)?(?:description|title|image:alt)|keywords")
_RIGHT_TO_LEFT = {"Arab", "Aran", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg", "Mand", "Samr"}
_NAME = regex.compile(r"<[^\s/>]*", regex.ASCII)
_ATTRIBUTE = regex.compile(r"""([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"[^"]*"|'[^']*'|[^\s>]*))?""", regex.ASCII)


def seen_attributes(piece: Piece) -> dict[str, str]:
    """Those of a tag's attributes that are to be translated."""
    if piece.context.excluded or piece.context.drawn or piece.tag in ("link", "style"):
        return {}
    names = [*_SEEN, _SEEN_ON.get(piece.tag)]
    if piece.tag == "meta" and any(_SEEN_META.fullmatch(piece.attributes.get(key, "")) for key in ("name", "property")):
        names.append("content")
    if _button_type(piece) in ("button", "reset", "submit") and not _submits_label(piece):
        names.append("value")
    # A template's code may hold quotes, which must not be escaped.
    return {
        name: value
        for name, value in piece.attributes.items()
        if name in names and not regex.search("{[{%]|<[?]", value)
    }


def untranslated_buttons(pieces: list[Piece]) -> list[str]:
    """A warning for each button whose label is also the value that it submits."""
    return [
        f"line {piece.line}: the form submits the label '{piece.attributes['value'][:40]}', so it stays as it is. "
        "The label of a <button> can be translated"
        for piece in pieces
        if _submits_label(piece) and has_words(piece.attributes.get("value", "")) and not piece.frozen
    ]


def for_language(pieces: list[Piece], languages: tuple[str, str]) -> Iterator[Piece]:
    """The pieces of a page that says its new language, direction and encoding, and whose forms submit what they did."""
    has_root = any(piece.tag == "html" for piece in pieces)
    for index, piece in enumerate(pieces):
        if piece.kind == "start":
            changes = _language_changes(piece, languages) | _encoding_changes(piece) | _option_value(pieces, index)
            piece = replace(piece, written=with_attributes(piece, changes), attributes=piece.attributes | changes)
        elif piece.kind in ("other", "comment") and piece.written.startswith("<?xml "):
            piece = replace(piece, written=CHARSET.sub(_utf8, piece.written))
        yield piece
        if piece.kind == "doctype" and not has_root:
            root, has_root = Piece("start", "<html>", piece.line, tag="html"), True
            yield replace(root, written=with_attributes(root, _language_changes(root, languages)))


def with_attributes(piece: Piece, values: Mapping[str, str]) -> str:
    """The tag as it was written, but for these attributes."""
    wanted = {name: value for name, value in values.items() if piece.attributes.get(name) != value}
    if not wanted:
        return piece.written

    def changed(attribute: regex.Match) -> str:
        value = wanted.pop(attribute[1].lower(), None)
        return attribute[0] if value is None else f'{attribute[1]}="{html.escape(value)}"'

    start = _NAME.match(piece.written)[0]
    rest = _ATTRIBUTE.sub(changed, piece.written[len(start) :])
    return start + "".join(f' {name}="{html.escape(value)}"' for name, value in wanted.items()) + rest


def _button_type(piece: Piece) -> str:
    return piece.attributes.get("type", "").lower() if piece.tag == "input" else ""


def _submits_label(piece: Piece) -> bool:
    return _button_type(piece) == "submit" and bool(piece.attributes.get("name"))


def _language_changes(piece: Piece, languages: tuple[str, str]) -> dict[str, str]:
    """A browser does not take the direction from the language."""
    old, new = ("rtl" if script_name(code) in _RIGHT_TO_LEFT else "ltr" for code in languages)
    given = piece.attributes.get("dir", "").lower()
    if piece.frozen:
        return {"dir": "ltr"} if piece.tag in CODE and new == "rtl" and not given else {}
    code = languages[1].replace("_", "-")
    changes = {name: code for name in ("lang", "xml:lang") if piece.attributes.get(name)}
    if piece.attributes.get("http-equiv", "").lower() == "content-language":
        changes["content"] = code
    if piece.tag == "html":
        return changes | {"lang": code} | ({"dir": new} if given or new == "rtl" else {})
    # On a span or a field, it is there for a telephone number or the like.
    return changes | ({"dir": new} if given == old and piece.tag not in INLINE and piece.tag != "input" else {})


def _encoding_changes(piece: Piece) -> dict[str, str]:
    """The page is written in UTF-8."""
    if piece.tag == "meta" and piece.attributes.get("charset", "utf-8").lower() != "utf-8":
        return {"charset": "utf-8"}
    if piece.attributes.get("http-equiv", "").lower() == "content-type" and "content" in piece.attributes:
        return {"content": CHARSET.sub(_utf8, piece.attributes["content"])}
    return {}


def _utf8(name: regex.Match) -> str:
    return name[0] if name[0].lower() == "utf-8" else "utf-8"


def _option_value(pieces: list[Piece], index: int) -> dict[str, str]:
    """An option without a value submits its text."""
    option = pieces[index]
    if option.tag != "option" or "value" in option.attributes or option.frozen:
        return {}
    following = (pieces[later] for later in range(index + 1, len(pieces)))
    within = takewhile(lambda piece: piece.tag not in ("option", "optgroup", "select", "datalist"), following)
    text = "".join(piece.text for piece in within)
    return {"value": regex.sub(r"[ \t\n\f]+", " ", text).strip(" ")} if has_words(text) else {}
