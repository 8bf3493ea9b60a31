"""HTML. The page is cut into its tags and texts, and all but the texts are written back as they were."""

import html
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

import regex

from nmt.runtime.lines import in_groups
from nmt.text.marks import DOCUMENT_MARKS
from nmt.translation.documents.document import Document, TranslatedDocument, Translations, Unit
from nmt.translation.documents.html_attributes import (
    for_language,
    seen_attributes,
    untranslated_buttons,
    with_attributes,
)
from nmt.translation.documents.html_pieces import VOID, Piece, cut_page
from nmt.translation.documents.inline import Inline, Role, has_words
from nmt.translation.documents.wrapping import runs_on

_MOST_PIECES = 1000  # that are translated together, so that a page without paragraphs takes no longer than another
_TEMPLATE = regex.compile(r"(\{\{[^{}]*\}\}|\{%[^{}]*%\}|\{#[^{}]*#\}|<%(?:[^<%]|%(?!>))*+%>)")  # as of Jinja or ERB
_SEPARATOR = regex.compile(r"\s*[|·•»›]\s*")
# In a run's shape, ( and ) are a link's tags, w is text with words, and a full stop is other punctuation.
_LINK = r"\([^()]*+\)"
_ROW_OF_LINKS = regex.compile(rf"{_LINK}(?: *+{_LINK}){{2,}}|{_LINK} *+{_LINK} *+$")


def parse_page(page: str, languages: tuple[str, str]) -> Document:
    """The page, in which the text changes, and the attributes that a reader sees."""
    pieces, warnings = cut_page(page, languages[0])
    runs = list(_runs(list(for_language(pieces, languages))))
    units = []
    for run in runs:
        place = f"line {_first_line(run)}"
        units += [Unit(text, place) for text in _inline(run).texts]
        for piece in run:
            for name, inline in _attributes(piece).items():
                units += [Unit(text, f"line {piece.line}, {name}", is_attribute=True) for text in inline.texts]

    def write(translations: Translations) -> TranslatedDocument:
        return TranslatedDocument("".join(_written(run, translations) for run in runs), [])

    return Document(units, write, [*warnings, *untranslated_buttons(pieces)])


def _written(run: list[Piece], translations: Translations) -> str:
    run = [_with_translated_attributes(piece, translations) for piece in run]
    inline = _inline(run)
    if not inline.is_changed_by(translations):
        return "".join(piece.written for piece in run)
    return inline.render(inline.translated(translations), lambda text: html.escape(text, quote=False))


def _attributes(piece: Piece) -> dict[str, Inline]:
    inlines = {}
    for name, value in seen_attributes(piece).items() if piece.attributes else ():
        inlines[name] = Inline()
        inlines[name].add_text(value)
    return inlines


def _with_translated_attributes(piece: Piece, translations: Translations) -> Piece:
    values = {name: one.render(one.translated(translations), str) for name, one in _attributes(piece).items()}
    return replace(piece, written=with_attributes(piece, values)) if values else piece


def _first_line(run: list[Piece]) -> int:
    first = next((piece for piece in run if not piece.frozen and has_words(piece.text)), run[0])
    return first.line + first.written[: len(first.written) - len(first.written.lstrip())].count("\n")


def _runs(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Runs of text and inline tags, and between them the other tags."""
    for _, run in groupby(pieces, key=lambda piece: piece.is_inline):
        yield from map(_with_wordless_frozen, in_groups(run, _MOST_PIECES))


def _with_wordless_frozen(run: list[Piece]) -> list[Piece]:
    """An icon, an exponent or a footnote's number moves as a whole, and no word may get into it."""
    for start, piece in enumerate(run[:-1]):
        if piece.kind == "start" and piece.is_inline:
            end = start + 1 + (run[start + 1].kind == "text" and not has_words(run[start + 1].text))
            if end < len(run) and run[end].kind == "end" and run[end].tag == piece.tag:
                for index in range(start, end + 1):
                    run[index] = replace(run[index], context=replace(run[index].context, verbatim=True))
    return run


def _inline(run: list[Piece]) -> Inline:
    inline = Inline()
    if not any(piece.kind == "text" and not piece.frozen for piece in run):
        return inline
    inline.keeps_order = not _is_balanced(run)
    roles = _line_breaks(run)
    for index in _menu_items(run):
        roles[index] = "stop"
    for frozen, group in groupby(enumerate(run), key=lambda item: item[1].frozen):
        if frozen:
            inline.add_markup("".join(piece.written for _, piece in group), tag="<frozen>")
            continue
        for index, piece in group:
            if piece.kind == "text" and index not in roles:
                _add_text(inline, piece)
            else:
                tag = "" if piece.kind == "text" else f"<{'/' * (piece.kind == 'end')}{piece.tag or 'comment'}>"
                inline.add_markup(piece.written, roles.get(index, "inline"), tag)
    return inline


def _add_text(inline: Inline, piece: Piece) -> None:
    for index, part in enumerate(_TEMPLATE.split(piece.written)):
        if index % 2:
            inline.add_markup(part, "inline" if part.startswith(("{{", "<%=")) else "stop")
        else:
            inline.add_text(replace(piece, written=part).text)


def _is_balanced(run: list[Piece]) -> bool:
    """Whether its elements may change places. Two comments may be the ends of something, so they may not."""
    open_now: list[str] = []
    for piece in run:
        if piece.kind == "start" and piece.tag not in VOID and not piece.context.drawn:
            if piece.tag in ("a", "nobr") and piece.tag in open_now:  # a browser ends the first
                return False
            open_now.append(piece.tag)
        elif piece.kind == "end" and not piece.context.drawn and (not open_now or open_now.pop() != piece.tag):
            return False
    return not open_now and sum(piece.kind == "comment" for piece in run) < 2 and not run[-1].context.drawn


def _line_breaks(run: list[Piece]) -> dict[int, Role]:
    """For each <br>, whether a sentence goes on after it."""
    breaks = [index for index, piece in enumerate(run) if piece.tag == "br"]
    if not breaks:
        return {}
    lines = [_words_of(run[start + 1 : end]) for start, end in pairwise([-1, *breaks, len(run)])]
    return {index: "wrap" if runs_on(*pair) else "stop" for index, pair in zip(breaks, pairwise(lines), strict=True)}


def _words_of(pieces: list[Piece]) -> str:
    texts = (chr(DOCUMENT_MARKS) if piece.frozen and piece.text else piece.text for piece in pieces)
    return " ".join("".join(texts).split())


def _menu_items(run: list[Piece]) -> list[int]:
    """The tags of links that are no part of a sentence, and the signs between such items."""
    shape = "".join(map(_shape_of, run))
    stops = [index for index, sign in enumerate(shape) if sign == "|"]
    if shape.count("(") < 2:
        return stops
    shape = shape.replace("|", " ")
    is_menu = run[0].context.in_menu or "w" not in regex.sub(_LINK, "", shape)
    rows = [(0, len(shape))] if is_menu else [row.span() for row in _ROW_OF_LINKS.finditer(shape)]
    return stops + [index for row in rows for index in range(*row) if shape[index] in "()"]


def _shape_of(piece: Piece) -> str:
    if piece.tag == "a":
        return "(" if piece.kind == "start" else ")"
    text = "" if piece.frozen else piece.text
    if _SEPARATOR.fullmatch(text):
        return "|"
    return "w" if has_words(text) else "." if regex.search(r"[,;.!?]", text) else " "
