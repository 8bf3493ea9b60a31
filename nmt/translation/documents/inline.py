"""A stretch of a document's text, with marks in place of the markup within it."""

from collections.abc import Callable

from nmt.text.marks import DOCUMENT_MARKS, MARK, in_order, mark_number, pair_tags, well_nested

# Gives one translation for each text, with each of that text's marks exactly once.
Translate = Callable[[list[str]], list[str]]


class Inline:
    """Built from left to right. `text` goes to the translator, and `render` turns the answer into markup again."""

    def __init__(self) -> None:
        self.text = ""
        self.markup: dict[str, str] = {}  # by mark, as it is written in the document

    def add_markup(self, written: str) -> str:
        """Add what must come back exactly. Returns its mark."""
        mark = mark_number(DOCUMENT_MARKS, len(self.markup))
        self.markup[mark] = written
        self.text += mark
        return mark

    def add_text(self, text: str) -> None:
        """Add text to translate. Should it hold a character that is used as a mark, that is kept as markup is."""
        position = 0
        for match in MARK.finditer(text):
            self.text += text[position : match.start()]
            self.add_markup(match[0])
            position = match.end()
        self.text += text[position:]

    @property
    def has_words(self) -> bool:
        """Whether there is anything to translate."""
        return any(map(str.isalpha, self.text))

    def nested(self, translation: str) -> str:
        """The translation, with its elements nested as the source's are."""
        opener_of = pair_tags(self.markup)
        paired = {*opener_of, *opener_of.values()}
        # A tag whose partner lies outside this stretch must keep its place among the others.
        tags = [mark for mark, written in self.markup.items() if written.startswith("<")]
        if any(self.markup[mark].startswith("</") and mark not in paired for mark in tags):
            return in_order(translation, tags)
        return well_nested(translation, tags, opener_of)

    def render(self, translation: str, escape: Callable[[str], str]) -> str:
        """The translation as it is written in the document: escaped, and with the markup in place of its marks."""
        return MARK.sub(lambda mark: self.markup[mark[0]], escape(translation))


def with_edges_of(source: str, translation: str) -> str:
    """The translation, between the white space that the source begins and ends with."""
    start = len(source) - len(source.lstrip())
    return source[:start] + translation.strip() + source[len(source.rstrip()) :]
