"""Cutting a page into its tags and texts, as a browser does, and telling which must not be translated."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import regex
from turbohtml import Token, TokenType, tokenize, unescape

from nmt.text.languages import base_code

# These stand within a sentence. Any other tag ends one.
INLINE = {
    *("a", "abbr", "acronym", "b", "bdi", "bdo", "big", "br", "cite", "code", "data", "del", "dfn", "em", "font", "i"),
    *("img", "ins", "kbd", "mark", "math", "nobr", "q", "s", "samp", "small", "span", "strike", "strong", "sub"),
    *("sup", "svg", "time", "tt", "u", "var", "wbr"),
}
VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "track", "wbr"}
CODE = {"pre", "code", "kbd", "samp", "var"}
_RAW = {"script", "style", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}  # hold text, never tags
_DRAWN = {"svg", "math"}
_FORMATTING = INLINE - _DRAWN
# A start tag ends these open elements, whose end tags may be left out.
_ENDS = {
    **dict.fromkeys(("p", "div", "ul", "ol", "dl", "table", "form", "section", "blockquote", "pre", "hr"), ("p",)),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "header", "footer", "nav", "article", "aside"), ("p",)),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    "li": ("p", "li"),
    "tr": ("p", "td", "th", "tr"),
    "option": ("option",),
    "optgroup": ("option", "optgroup"),
}
_UNFINISHED_TAG = regex.compile(r"</?[A-Za-z]")


@dataclass(frozen=True)
class Context:
    """What an element passes on to all within it."""

    verbatim: bool = False  # code, a script or a drawing
    excluded: bool = False  # by translate="no", or by being in another language
    drawn: bool = False
    in_menu: bool = False


@dataclass(frozen=True)
class Piece:
    """A page is the `written` of its pieces, in order. A tag has the context of its own element."""

    kind: Literal["text", "start", "end", "comment", "doctype", "other"]
    written: str
    line: int
    context: Context = Context()
    tag: str = ""
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """What a reader sees of it."""
        return unescape(self.written.replace("</>", "")) if self.kind == "text" else ""

    @property
    def frozen(self) -> bool:
        """Whether text here stays as it is."""
        return self.context.verbatim or self.context.excluded

    @property
    def is_inline(self) -> bool:
        """Whether a sentence may go on past it."""
        return self.kind in ("text", "comment") or self.tag in INLINE or self.context.drawn


def cut_page(page: str, language: str) -> tuple[list[Piece], list[str]]:
    """The pieces of a page in this language, and a warning if its end is swallowed by something left open."""
    line_starts = [0, *(match.end() for match in regex.finditer("\n", page))]
    elements = _OpenElements(language)
    pieces: list[Piece] = []
    position, text = 0, None  # where the last tag ended, and the token of the text since
    for token in tokenize(_for_tokenizer(page), capture_source=True):
        if token.type is TokenType.TEXT:
            text = text or token
            continue
        start = line_starts[token.line - 1] + token.col
        if start > position:
            pieces.append(_between_tags(page[position:start], text, elements.context))
        position, text = start + len(token.source or ""), None
        pieces.append(elements.piece_for(token, page[start:position]))
    pieces += _after_last_tag(_between_tags(page[position:], text, elements.context), elements, len(line_starts))
    return pieces, list(_left_open(pieces))


def _for_tokenizer(page: str) -> str:
    """A copy of the same length, without what would make the tokenizer take markup for text, or code for markup."""
    page = regex.sub(r"(?i)(?<=</?)noscript", "n-script", page)
    page = regex.sub(r"(?s)(?<=<\?)(?:(?!<\?|\?>).)*+(?=\?>)", lambda code: code[0].replace(">", " "), page)
    if "xmlns" in page:  # in XHTML and SVG, <script/> is empty
        page = regex.sub(r"(?i)(?<=<)(script|style|title|textarea|iframe)(?=[^<>]*+(?<=/)>)", _disguised, page)
    return page


def _disguised(name: regex.Match) -> str:
    return name[0][:-1] + "-"


def _between_tags(written: str, text: Token | None, context: Context) -> Piece:
    return Piece("text", written, text.line, context) if text else Piece("other", written, 0, context)


def _after_last_tag(rest: Piece, elements: "_OpenElements", lines: int) -> Iterator[Piece]:
    """The tokenizer passes over a tag that is never finished."""
    unfinished = None if elements.innermost in _RAW else _UNFINISHED_TAG.search(rest.written)
    cut = unfinished.start() if unfinished else len(rest.written)
    if cut:
        yield replace(rest, written=rest.written[:cut])
    if unfinished:
        yield Piece("other", rest.written[cut:], lines - rest.written.count("\n", cut), rest.context)


def _left_open(pieces: list[Piece]) -> Iterator[str]:
    for last in pieces[-1:]:
        if last.kind == "other" and last.written.startswith("<!") and not last.written.endswith("--!>"):
            yield f"line {last.line}: a comment is never closed, so all after it stays as it is"
        elif last.kind == "other" and last.line and _UNFINISHED_TAG.match(last.written):
            yield f"line {last.line}: a tag is never finished, so all after it stays as it is"
        elif last.kind == "text" and len(pieces) > 1 and pieces[-2].kind == "start" and pieces[-2].tag in _RAW:
            yield f"line {pieces[-2].line}: <{pieces[-2].tag}> is never closed, so all after it stays as it is"


@dataclass(frozen=True)
class _Element:
    tag: str
    context: Context
    block: int  # the depth of the nearest element that is not inline, which may be this one


class _OpenElements:
    """Each tag takes a constant time, however many are left open."""

    def __init__(self, language: str) -> None:
        self._languages = {"", base_code(language)}
        self._stack = [_Element("", Context(), 0)]
        self._depths: dict[str, list[int]] = defaultdict(list)

    @property
    def context(self) -> Context:
        return self._stack[-1].context

    @property
    def innermost(self) -> str:
        return self._stack[-1].tag

    def piece_for(self, token: Token, written: str) -> Piece:
        tag = token.tag or ""
        if token.type is TokenType.START_TAG:
            attributes = dict(token.attrs or ())
            context = self._open(tag, attributes, token.self_closing)
            return Piece("start", written, token.line, context, tag, attributes)
        if token.type is TokenType.END_TAG:
            return Piece("end", written, token.line, self._close(tag), tag)
        if token.type is TokenType.COMMENT and written.endswith("-->" if written.startswith("<!--") else ">"):
            return Piece("comment", written, token.line, self.context)
        return Piece("doctype" if token.type is TokenType.DOCTYPE else "other", written, token.line, self.context)

    def _open(self, tag: str, attributes: dict[str, str], self_closing: bool) -> Context:
        while self._stack[block := self._stack[-1].block].tag in _ENDS.get(tag, ()):
            self._close_from(block)
        context = self._context_of(tag, attributes)
        if tag not in VOID and (not self_closing or tag in _RAW or tag == "title"):
            self._depths[tag].append(len(self._stack))
            self._stack.append(_Element(tag, context, block if tag in _FORMATTING else len(self._stack)))
        return context

    def _context_of(self, tag: str, attributes: dict[str, str]) -> Context:
        outer, wish = self.context, attributes.get("translate", "").lower()
        language = base_code(attributes.get("lang", ""))
        if tag in ("html", "body"):  # often left over from a template, so the user's word counts for more
            self._languages.add(language)
        refused = wish == "no" or "notranslate" in attributes.get("class", "").split()
        return Context(
            verbatim=outer.verbatim or tag in CODE or tag in _RAW or tag in _DRAWN,
            excluded=refused or language not in self._languages or (outer.excluded and wish != "yes"),
            drawn=outer.drawn or tag in _DRAWN,
            in_menu=outer.in_menu or tag in ("nav", "menu") or attributes.get("role") in ("navigation", "menu"),
        )

    def _close(self, tag: str) -> Context:
        depth = self._depths[tag][-1] if self._depths[tag] else 0
        if not depth or (tag in _FORMATTING and depth < self._stack[-1].block):  # </b> does not end a <pre>
            return self.context
        context = self._stack[depth].context
        self._close_from(depth)
        return context

    def _close_from(self, depth: int) -> None:
        for element in self._stack[depth:]:
            self._depths[element.tag].pop()
        del self._stack[depth:]
