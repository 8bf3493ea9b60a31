"""HTML. The page is cut into its tags and texts, and all but the texts are written back exactly as they were."""

import html
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import groupby
from typing import Literal

import regex

from nmt.translation.documents.inline import Inline, Translate, with_edges_of

# These stand within a sentence. Any other tag ends one.
_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "img", "ins"),
    *("kbd", "mark", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "time", "tt", "u"),
    *("var", "wbr"),
}
_NOT_TRANSLATED = {"script", "style", "pre", "code", "kbd", "samp", "var", "textarea", "svg", "math", "xmp", "iframe"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_CLOSED_BY_ITS_LIKE = {"p", "li", "dt", "dd", "tr", "td", "th", "option"}
_ATTRIBUTES = frozenset(("alt", "title", "placeholder", "aria-label"))
_ATTRIBUTE = regex.compile(r"""([^\s"'<>/=]++)(\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""")


@dataclass
class _Piece:
    """A `frozen` piece lies within an element that is not translated."""

    kind: Literal["text", "inline", "block"]
    start: int
    frozen: bool
    tag: str = ""  # of a start tag
    written: str = ""


def translate_html(page: str, translate: Translate, language: str) -> str:
    """The page, with its text and the attributes that a reader sees translated."""
    pieces = _Cutter().cut(page)
    _translate_attributes([piece for piece in pieces if piece.tag and not piece.frozen], translate, language)
    runs = [list(run) for _, run in groupby(pieces, key=lambda piece: piece.kind == "block")]
    inlines = [_inline(run) if run[0].kind != "block" else Inline() for run in runs]
    translations = iter(translate([inline.text for inline in inlines if inline.has_words]))
    written = []
    for run, inline in zip(runs, inlines, strict=True):
        translation = with_edges_of(inline.text, next(translations)) if inline.has_words else inline.text
        if translation == inline.text:
            written += [piece.written for piece in run]
        else:
            written.append(inline.render(inline.nested(translation), lambda text: html.escape(text, quote=False)))
    return "".join(written)


def _inline(run: list[_Piece]) -> Inline:
    inline = Inline()
    for frozen, pieces in groupby(run, key=lambda piece: piece.frozen):
        if frozen:
            inline.add_markup("".join(piece.written for piece in pieces))
            continue
        for piece in pieces:
            if piece.kind == "text":
                inline.add_text(html.unescape(piece.written))
            else:
                inline.add_markup(piece.written)
    return inline


def _translate_attributes(tags: list[_Piece], translate: Translate, language: str) -> None:
    def value_of(attribute: regex.Match) -> str:
        return html.unescape(attribute[3][1:-1] if attribute[3][0] in "\"'" else attribute[3])

    def is_text(piece: _Piece, attribute: regex.Match) -> bool:
        name = attribute[1].lower()
        if piece.tag == "meta":
            return name == "content" and bool(regex.search(r"(?i)name\W+description\b", piece.written))
        return name in _ATTRIBUTES and piece.tag != "link"

    values = [value_of(one) for piece in tags for one in _ATTRIBUTE.finditer(piece.written) if is_text(piece, one)]
    translations = dict(zip(values, translate(values), strict=True))
    for piece in tags:

        def changed(attribute: regex.Match, piece: _Piece = piece) -> str:
            old = new = value_of(attribute)
            if is_text(piece, attribute):
                new = translations[old]
            elif piece.tag == "html" and attribute[1].lower() in ("lang", "xml:lang"):
                new = language
            return attribute[0] if new == old else f'{attribute[1]}{attribute[2]}"{html.escape(new)}"'

        piece.written = _ATTRIBUTE.sub(changed, piece.written)
        if piece.tag == "meta":  # the page is written in UTF-8
            piece.written = regex.sub(r"""(?i)(charset\s*=\s*["']?)(?!utf-8)[\w-]+""", r"\1utf-8", piece.written)


class _Cutter(HTMLParser):
    """Notes where each piece of a page begins."""

    def cut(self, page: str) -> list[_Piece]:
        self._line_starts = [0, *(match.end() for match in regex.finditer("\n", page))]
        self._pieces = [_Piece("block", 0, frozen=False)]
        self._open: list[tuple[str, bool]] = []  # each open element, and whether it is frozen
        self.feed(page)
        self.close()
        ends = [*(piece.start for piece in self._pieces[1:]), len(page)]
        for piece, end in zip(self._pieces, ends, strict=True):
            piece.written = page[piece.start : end]
        return self._pieces

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open and self._open[-1][0] in _CLOSED_BY_ITS_LIKE and tag == self._open[-1][0]:
            self._open.pop()
        attributes = dict(attrs)
        refused = attributes.get("translate") == "no" or "notranslate" in (attributes.get("class") or "").split()
        frozen = self._frozen or refused or tag in _NOT_TRANSLATED
        self._add("inline" if tag in _INLINE else "block", frozen, tag)
        if tag not in _VOID:
            self._open.append((tag, frozen))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        if tag not in _VOID:
            self._open.pop()

    def handle_endtag(self, tag: str) -> None:
        depth = next((depth for depth in reversed(range(len(self._open))) if self._open[depth][0] == tag), None)
        self._add("inline" if tag in _INLINE else "block", self._frozen if depth is None else self._open[depth][1])
        if depth is not None:
            del self._open[depth:]

    def handle_data(self, data: str) -> None:
        self._add("text", self._frozen)

    def handle_comment(self, data: str) -> None:
        self._add("inline", frozen=True)

    def handle_decl(self, decl: str) -> None:
        self._add("block", frozen=True)

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]

    @property
    def _frozen(self) -> bool:
        return bool(self._open and self._open[-1][1])

    def _add(self, kind: Literal["text", "inline", "block"], frozen: bool, tag: str = "") -> None:
        line, column = self.getpos()
        self._pieces.append(_Piece(kind, self._line_starts[line - 1] + column, frozen, tag))
