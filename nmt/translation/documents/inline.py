"""A stretch of a document's text, with marks in place of the markup within it."""

from collections.abc import Callable
from typing import Literal

import regex

from nmt.text.marks import DOCUMENT_MARKS, MARK, in_order, mark_number, pair_tags, well_nested
from nmt.translation.documents.document import Translations
from nmt.translation.documents.wrapping import deal

# The model moves an `inline` mark with its words. It never sees a `wrap`, which breaks a line within a sentence, nor
# a `stop`, on each side of which the text is translated separately.
Role = Literal["inline", "wrap", "stop"]
_WORD = r"[\p{L}\p{M}\p{N}]++"
_EMPTY_ELEMENT = regex.compile(
    rf"(?P<before>(?:\b{_WORD} *)?)(?P<opener>{MARK.pattern}) *(?P<closer>{MARK.pattern})(?P<after>(?: *{_WORD})?)"
)


class Inline:
    """Built from left to right. `texts` go to the model, and `translated` puts the answers together."""

    def __init__(self) -> None:
        self.markup: dict[str, str] = {}  # by mark, as it is written in the document
        self.tags: dict[str, str] = {}  # of the marks that must nest as they did, such as <b> and </b>
        self.keeps_order = False  # whether no tag may pass another
        self._passages: list[list[list[str]]] = [[[]]]  # between stops, the lines; of each line, its texts and marks
        self._wraps: list[str] = []
        self._stops: list[str] = []

    def add_markup(self, written: str, role: Role = "inline", tag: str = "") -> str:
        """Add what must come back exactly. Returns its mark."""
        mark = mark_number(DOCUMENT_MARKS, len(self.markup))
        self.markup[mark] = written
        if tag:
            self.tags[mark] = tag
        if role == "stop":
            self._stops.append(mark)
            self._passages.append([[]])
        elif role == "wrap":
            self._wraps.append(mark)
            self._passages[-1].append([])
        else:
            self._passages[-1][-1].append(mark)
        return mark

    def add_text(self, text: str) -> None:
        """Add text to translate. Should it hold a character that is used as a mark, that is kept as markup is."""
        position = 0
        for match in MARK.finditer(text):
            self._passages[-1][-1].append(text[position : match.start()])
            self.add_markup(match[0])
            position = match.end()
        self._passages[-1][-1].append(text[position:])

    @property
    def texts(self) -> list[str]:
        """What there is to translate."""
        return [text for lines in self.lines() if needs_translating(text := joined(lines))]

    def is_changed_by(self, translations: Translations) -> bool:
        """Whether it must be written anew."""
        return any(translations[text] != text for text in self.texts)

    def translated(self, translations: Translations) -> str:
        """The translation with every mark in it, broken into as many lines, and nested as the source is."""
        wraps, parts = iter(self._wraps), []
        for lines, stop in zip(self.lines(), [*self._stops, ""], strict=True):
            if needs_translating(text := joined(lines)) and translations[text] != text:
                shares = deal(translations[text], [joined([line]) for line in lines])
                lines = [_with_edges_of(line, share) for line, share in zip(lines, shares, strict=True)]
            parts.append(lines[0])
            for line, wrap in zip(lines[1:], wraps, strict=False):
                if line.strip() or wrap in self.tags:  # a short translation needs fewer lines
                    parts += [wrap, line]
            parts.append(stop)
        return self._refilled(self._nested("".join(parts)))

    def render(self, translation: str, escape: Callable[[str], str]) -> str:
        """The translation as it is written in the document: escaped, and with the markup in place of its marks."""
        return MARK.sub(lambda mark: self.markup[mark[0]], escape(translation))

    def lines(self) -> list[list[str]]:
        """The lines of each passage between stops."""
        return [["".join(line) for line in passage] for passage in self._passages]

    def _nested(self, translation: str) -> str:
        opener_of = pair_tags(self.tags)
        # An end tag whose partner lies outside this stretch must keep its place among the others.
        if self.keeps_order or any(tag.startswith("</") and mark not in opener_of for mark, tag in self.tags.items()):
            return in_order(translation, list(self.tags))
        return well_nested(translation, list(self.tags), opener_of)

    def _refilled(self, translation: str) -> str:
        """An element that lost its words takes a neighbour, or its old ones. An empty link could not be followed."""
        opener_of = pair_tags(self.tags)
        source = "".join(line for lines in self.lines() for line in lines)

        def filled(match: regex.Match) -> str:
            opener, closer = match["opener"], match["closer"]
            old = source.partition(opener)[2].partition(closer)[0]
            if opener_of.get(closer) != opener or not has_words(old):
                return match[0]
            if match["after"]:
                return f"{match['before']}{opener}{match['after'].lstrip()}{closer}"
            return opener + (match["before"].rstrip() or MARK.sub("", old)) + closer

        return _EMPTY_ELEMENT.sub(filled, translation) if opener_of else translation


def has_words(text: str) -> bool:
    """Whether it has any letter."""
    return any(map(str.isalpha, text))


def needs_translating(text: str) -> bool:
    """Whether it has words, or a number that another language may write in another way, as a table's cell does."""
    return has_words(text) or bool(regex.search(r"\d[.,]\d|\d\s\d{3}", text))


def joined(lines: list[str]) -> str:
    """The lines as one, with single spaces."""
    return " ".join(filter(None, " ".join(lines).replace("\n", " ").replace("\t", " ").split(" "))).strip()


def _with_edges_of(source: str, translation: str) -> str:
    """The translation, between the white space that the source begins and ends with."""
    start = len(source) - len(source.lstrip())
    return source[:start] + translation + source[max(start, len(source.rstrip())) :]
