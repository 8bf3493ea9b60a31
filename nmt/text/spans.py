"""Protected spans: what must come through translation unchanged, or as a glossary gives it."""

from dataclasses import dataclass
from typing import Literal

import regex

from nmt.text.glossary import Glossary
from nmt.text.marks import MARK, PLACEHOLDERS, SPAN_MARKS, mark_number, pair_tags, well_nested
from nmt.text.numbers import NUMBER

TAG = r"""</?[A-Za-z][\w:.-]{0,50}(?:\s(?:[^<>"']|"[^"]{0,2000}"|'[^']{0,2000}'){0,2000}+)?/?>"""
FORMAT_CODE = (
    r"%\([\w.-]+\)[-+#0]*\d*(?:\.\d+)?[A-Za-z]"  # %(name)s
    r"|%<PRI\w+>|%<\w+>[-+#0\d.]*[a-z]|%L\d+|(?<!\d)%(?:\d+\$)?'[\d.]*l{0,2}[dfiu]\b"  # %<count>d, %L1, %'d
    r"|%(?:\d+\$)?[-+#0]*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh?|ll?|[zjtL])?[A-Za-z@](?![A-Za-z]{2})|%%"  # %s, %1$d, %.2f
    r"|(?<!\d)%\d\b|\{\{[^{}]{0,100}\}\}|\{%[^{}]{0,100}%\}|[$%]?\{[^{}\s]{0,100}\}"  # %1, {{ name }}, {name}
)
_URL_PART = r"""(?:[^\s<>"“”()।\U000f0000-\U0010ffff]|\([^\s()]{0,200}\))"""
_DOMAIN = (
    r"(?<![\w.-])(?:[a-z\d-]{1,63}\.){1,5}(?:com|org|net|edu|gov|info|io|(?:co|ac|nic)\.[a-z]{2})(?:\.[a-z]{2})?\b"
)
URL = rf"(?:\b(?i:https?://|ftp://|www\.){_URL_PART}+|{_DOMAIN}(?:/{_URL_PART}*)?)(?<![.,;:!?'’\]])"
LONG_OPTION = (
    r"(?<![^\s(\[|'\"`‘“])--[A-Za-z][\w-]*+(?:\[?=[^\s,;'\"’”)\U000f0000-\U0010ffff]*(?<![.:]))?"  # --read=FILE
)
_EMAIL = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+"
_EMOJI = r"(?:(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)(?![©®™])\X)+"
_FIXED = regex.compile(
    rf"(?P<document>{MARK.pattern})|(?P<markup>{TAG})|(?P<emoji>{_EMOJI})"
    rf"|(?P<code>{_EMAIL}|{URL}|{LONG_OPTION}|{FORMAT_CODE}|`[^`\U000f0000-\U0010ffff]{{1,200}}`|&#?\w{{1,10}};|[{PLACEHOLDERS}])"
)
_WORDLIKE = regex.compile(r"[\p{L}\p{M}\p{N}\U000f0000-\U0010ffff]")

Kind = Literal["document", "markup", "emoji", "code", "term", "number"]


@dataclass(frozen=True)
class Span:
    """A stretch of the source. A `document` span is one of a document's own marks, which stands for its markup."""

    kind: Kind
    source: str
    translation: str


@dataclass(frozen=True)
class Protected:
    """A line with a mark in place of each span."""

    text: str
    spans: dict[str, Span]  # by mark

    def marks_of(self, *kinds: Kind) -> frozenset[str]:
        """The marks of the spans of these kinds."""
        return frozenset(mark for mark, span in self.spans.items() if span.kind in kinds)

    def restore(self, translation: str) -> str:
        """Put the spans back into a translation that has each mark at most once."""
        if not self.spans:
            return translation
        tags = {mark: span.source for mark, span in self.spans.items() if span.kind == "markup" and mark in translation}
        translation = well_nested(translation, list(tags), pair_tags(tags))
        opening, closing = self._markup_that_touches_words()
        parts = regex.split(f"({MARK.pattern})", translation)  # text and marks in turn
        for index in range(1, len(parts), 2):
            mark = parts[index]
            if mark in closing:
                parts[index - 1] = parts[index - 1].rstrip(" ")
            if mark in opening:
                parts[index + 1] = parts[index + 1].lstrip(" ")
            parts[index] = self.spans[mark].translation
        return "".join(parts)

    def _markup_that_touches_words(self) -> tuple[set[str], set[str]]:
        """A model sees markup as separate words. These touched the next word, or the last, and will again."""
        opening: set[str] = set()
        closing: set[str] = set()
        markup = self.marks_of("markup", "document")
        for run in regex.finditer("\0+", self.text.translate(dict.fromkeys(map(ord, markup), "\0"))):
            marks = self.text[run.start() : run.end()]
            before, after = self.text[max(0, run.start() - 1) : run.start()], self.text[run.end() : run.end() + 1]
            if regex.match(r"[^\s\p{Ps}\p{Pi}]", before) and not _WORDLIKE.match(after):
                closing.update(marks)
            elif after.strip() and not _WORDLIKE.match(before) and not regex.match(r"[.,;:!?\p{Pe}]", after):
                opening.update(marks)
        return opening, closing


def protect(line: str, glossary: Glossary | None = None) -> Protected:
    """Take out addresses, codes, markup and emoji; then terms, which may hold a number; and then numbers."""
    spans: dict[str, Span] = {}

    def mark_for(kind: Kind, source: str, translation: str | None = None) -> str:
        mark = mark_number(SPAN_MARKS, len(spans))
        spans[mark] = Span(kind, source, translation or source)
        return mark

    text = _FIXED.sub(lambda match: mark_for(match.lastgroup, match[0]), line)
    if glossary:
        parts, position = [], 0
        for start, end, translation in glossary.find(text):
            parts += [text[position:start], mark_for("term", text[start:end], translation)]
            position = end
        text = "".join([*parts, text[position:]])
    text = NUMBER.sub(lambda match: mark_for("number", match[0]), text)
    return Protected(text, spans)
