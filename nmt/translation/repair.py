"""Putting right what a model did to a sentence's numbers, addresses and tags.

Only what is known to be wrong is changed. "50 लाख" for "5 million" and "15 Uhr" for "3 pm" are right.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from difflib import SequenceMatcher

import regex

from nmt.text.marks import MARK, with_each_once
from nmt.text.number_formats import NumberFormat
from nmt.text.numbers import CLOCK_AFTER, MINUS_SIGNS, Number, read_numbers, unmatched, write_number, write_value
from nmt.text.spans import Span, protect

_MOST_SOUGHT = 12  # lost spans of one sentence that are looked for in a changed form, which is slow
# After a number that a translator may rightly give in another form: an ordinal, or a measure that is converted.
_ORDINAL = regex.compile(r"(?:st|nd|rd|th|er|re|e)\b|\. ")
_CENTURY = regex.compile(r"(?i)(?:st|th|e|\.)[ -](?:century|siècle|Jahrhundert)")
_IMPERIAL = regex.compile(r"(?i)[ -]?(?:miles?|mph|feet|foot|ft|inch|inches|yards?|pounds?|lbs?|acres?|° ?F)\b")

Styles = tuple[NumberFormat, NumberFormat]  # the source language's and the target's


def with_numbers(text: str, spans: Mapping[str, Span]) -> str:
    """The text with its numbers in place of their marks. Other marks stay, so a number within an address is hidden."""
    return MARK.sub(lambda mark: span.source if (span := spans[mark[0]]).kind == "number" else mark[0], text)


def find_spans(translation: str, source: str, spans: Mapping[str, Span]) -> tuple[str, list[str]]:
    """For a model without placeholders: the translation with each address, code, tag and emoji of `source` as a mark.

    Also gives the marks whose position had to be guessed.
    """
    marks = [mark for mark in MARK.findall(source) if spans[mark].kind != "number"]
    if not marks:
        return translation, []
    # An entity such as &apos; is part of a word, and a term may rightly be inflected.
    needed = {mark for mark in marks if spans[mark].kind != "term" and not spans[mark].source.startswith("&")}
    unseen: dict[str, deque[str]] = defaultdict(deque)
    for mark in marks:
        if mark in needed and spans[mark].kind != "document":
            unseen[spans[mark].source].append(mark)
    written = protect(translation)
    strays: list[Span] = []

    def as_source_mark(match: regex.Match) -> str:
        span = written.spans[match[0]]
        if unseen[span.source]:
            return unseen[span.source].popleft()
        strays.append(span)
        return span.source

    translation = MARK.sub(as_source_mark, written.text)
    guessed = []
    for mark in [mark for waiting in unseen.values() for mark in waiting][:_MOST_SOUGHT]:
        span = spans[mark]
        translation, found = _loosely(span).subn(mark, translation, count=1)
        if not found and (changed := _likest(span, strays)):
            translation = translation.replace(changed, mark, 1)
            guessed.append(mark)
    translation, lost = _with_marks(translation, source, needed)
    return translation, guessed + lost


def _with_marks(translation: str, source: str, needed: set[str]) -> tuple[str, list[str]]:
    """Put in those of the `needed` marks that are lacking, but not after the full stop; and say which they are."""
    if needed <= set(translation):
        return translation, []
    words = translation.rstrip(".!?।。")
    text, lost = with_each_once(words, MARK.sub(lambda mark: mark[0] if mark[0] in needed else "", source))
    return text + translation[len(words) :], lost


def _loosely(span: Span) -> regex.Pattern:
    """A span as a model may write it: as "HTTPS: // a. org", or as "b>" if its vocabulary has no <."""
    first, *others = map(regex.escape, span.source.replace(" ", ""))
    if span.kind == "markup":
        return regex.compile(rf"(?i)(?:< ?|(?<![\w/<])|(?=/)){' ?'.join(others)}")
    return regex.compile(rf"(?i){' ?'.join([first, *others])}(?![/.]?[A-Za-z0-9])")


def _likest(span: Span, strays: list[Span]) -> str | None:
    """Of the spans that the model made up, the one that seems to be this one, changed."""
    likeness = {one.source: _likeness(span.source, one.source) for one in strays[:100] if one.kind == span.kind}
    return max(likeness, key=likeness.__getitem__) if max(likeness.values(), default=0) >= 0.5 else None


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first[:200], second[:200]).ratio()


def restore_numbers(translation: str, source: str, spans: Mapping[str, Span], styles: Styles) -> tuple[str, list[str]]:
    """The translation with the source's numbers, as the target language writes them; and the marks of the guesses.

    `source` has a mark for each number. The translation has such marks, or the numbers that the model wrote.
    """
    marks = [mark for mark in MARK.findall(source) if spans[mark].kind == "number"]
    if not marks:
        return translation, []
    source_text = with_numbers(source, spans)
    mark_of = dict(zip(_numbers_at(marks, source_text, spans, styles[0]), marks, strict=True))
    written = {mark: write_number(number, *styles) for number, mark in mark_of.items()}
    is_complete = set(marks) <= set(translation)  # by placeholders, or since the sentence is copied
    translation = MARK.sub(lambda mark: written.get(mark[0], mark[0]), translation)

    theirs = read_numbers(translation, styles[1])
    were_copied = not is_complete and [one.text for one in theirs] == [one.text for one in mark_of]
    # Compared as sets, 1,500 and 1.500 could pass for each other.
    if were_copied and [one.value for one in theirs] != [one.value for one in mark_of]:
        translation = _edited(translation, dict(zip(theirs, written.values(), strict=True)))
        theirs = read_numbers(translation, styles[1])
    lacking, added = unmatched(list(mark_of), theirs, styles)
    if not lacking:
        return translation, []
    edits, lacking, added = _reformatted(lacking, _joined(added, translation), styles)
    if is_complete or any(number.scale > 1 for number in lacking + added):
        return _edited(translation, edits), []

    lost = [number for number in lacking if not _may_have_other_form(number, source_text, translation, added, styles)]
    # A number that the model added may be its form of one that is left alone, or of a word in the source.
    wrong = [one for one in added if len(lost) == len(lacking) and not styles[0].may_spell(one.value, source_text)]
    waiting = list(lost)
    for number in wrong[: min(len(lost), _MOST_SOUGHT)]:
        likeness = [_likeness(number.text, one.text) for one in waiting[:_MOST_SOUGHT]]
        edits[number] = written[mark_of[waiting.pop(likeness.index(max(likeness)))]]
    translation = _edited(translation, edits)
    needed = {mark_of[number] for number in waiting} | set(MARK.findall(translation))
    translation, _ = _with_marks(translation, source, needed)
    return MARK.sub(lambda mark: written.get(mark[0], mark[0]), translation), [mark_of[number] for number in lost]


def _numbers_at(marks: list[str], text: str, spans: Mapping[str, Span], style: NumberFormat) -> list[Number]:
    """The number that each mark stands for. Where a sentence was cut, its text could be read as other numbers."""
    numbers = read_numbers(text, style)
    if [number.text for number in numbers] == [spans[mark].source for mark in marks]:
        return numbers
    return [Number(spans[mark].source, index, index, None) for index, mark in enumerate(marks)]


def _joined(numbers: list[Number], text: str) -> list[Number]:
    """A model may write 2.5 as "2. 5"."""
    joined: list[Number] = []
    for number in numbers:
        if joined and regex.fullmatch(r" ?[.,] ?", text[joined[-1].end : number.start]):
            start = joined.pop().start
            number = Number(text[start : number.end], start, number.end, None, scale=number.scale)
        joined.append(number)
    return joined


def _reformatted(
    lacking: list[Number], added: list[Number], styles: Styles
) -> tuple[dict[Number, str], list[Number], list[Number]]:
    """Edits for the amounts that have the right digits, but the wrong separators or scale; and the numbers left."""
    by_digits: dict[str, deque[Number]] = defaultdict(deque)
    for number in added:
        by_digits[" ".join(number.digits)].append(number)
    edits, left = {}, []
    for number in lacking:
        alike = by_digits[" ".join(number.digits)]
        if not alike or not number.value or number.is_negative != alike[0].is_negative:
            left.append(number)
        elif number.scale == alike[0].scale and len(number.digits) > 1:
            edits[alike.popleft()] = write_number(number, *styles)
        elif 1 not in (number.scale, alike[0].scale) and all(style.has_checked_scales for style in styles):
            value = number.value * number.scale / alike[0].scale
            edits[alike.popleft()] = write_value(value, styles[1])
        else:
            left.append(number)
    return edits, left, [number for number in added if number not in edits]


def _may_have_other_form(number: Number, source: str, translation: str, added: list[Number], styles: Styles) -> bool:
    """Whether the translation may have the number in words, in other units, or as a date or a time in another form."""
    if styles[1].may_spell(number.value, translation):
        return True
    if number.value and 0 < number.value <= 12 and _ORDINAL.match(source, number.end):
        return True
    if _CENTURY.match(source, number.end):
        return True
    is_time = ":" in number.text or CLOCK_AFTER.match(source, number.end)
    if added and (is_time or _IMPERIAL.match(source, number.end)):
        return True
    is_amount = number.value is not None and not number.text.isdecimal()
    return not is_amount and set(number.digits) <= {run for one in added[:_MOST_SOUGHT] for run in one.digits}


def _edited(text: str, edits: Mapping[Number, str]) -> str:
    parts, position = [], 0
    for number in sorted(edits, key=lambda number: number.start):
        before = text[position : number.start]
        if edits[number].startswith(MINUS_SIGNS):  # the model may have written "- 5"
            before = before.removesuffix("- ")
        parts += [before, edits[number]]
        position = number.end
    return "".join([*parts, text[position:]])
