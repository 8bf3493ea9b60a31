"""Signs that a translation has gone wrong."""

import re
from collections import Counter

from nmt.text.marks import MARK
from nmt.text.number_formats import number_formats
from nmt.text.numbers import read_numbers, unmatched
from nmt.text.spans import protect
from nmt.translation.assembly import Draft
from nmt.translation.parts import Line, parts_of
from nmt.translation.repair import with_numbers

_LOOP = r"(\S.{0,%d}?)(?: ?\1){3,}"  # four in a row: doubling a word is ordinary Hindi and Nepali
_LONG_SOURCE, _FAR_SHORTER = 12, 3  # a source of so many tokens should not come back so many times shorter


def line_warnings(line: Line, draft: Draft, limits: list[int]) -> list[str]:
    """What may be wrong with a line's translation, in words for the user. `limits` has each part's length limit."""
    found = []
    sources = [len(part) for part in parts_of([line])]
    if line.cut:
        found.append("a long sentence was translated in parts")
    if any(length == limit for length, limit in zip(draft.lengths, limits, strict=True)):
        found.append("the translation stopped at the length limit")
    pairs = zip(sources, draft.lengths, strict=True)
    if any(source >= _LONG_SOURCE and length * _FAR_SHORTER < source for source, length in pairs):
        found.append("the translation is far shorter than its source")
    spans = line.protected.spans
    if draft.repaired:
        names = dict.fromkeys(
            "markup" if MARK.match(spans[mark].source) else spans[mark].translation for mark in draft.repaired
        )
        found.append(
            f"check the position of {_listed(list(names))}: the model lost, changed or doubled it, so nmt placed it"
        )
    wanted = Counter(span.translation for span in spans.values() if span.kind not in ("number", "document"))
    if lost := [text for text, count in wanted.items() if draft.text.count(text) < count]:
        found.append(f"the translation lacks {_listed(lost)}")
    without_terms = draft.text  # a term's translation may have numbers of its own
    for term in {span.translation for span in spans.values() if span.kind == "term"}:
        without_terms = without_terms.replace(term, " _ ")
    source = MARK.sub(lambda mark: "_" if (span := spans[mark[0]]).kind == "term" else span.source, line.protected.text)
    return found + translation_errors(source, without_terms, line.languages)


def translation_errors(source: str, translation: str, languages: tuple[str, str] = ("en", "en")) -> list[str]:
    """The signs of a bad translation that can be seen in the two texts alone."""
    found = []
    if _loops(translation) and not _loops(source):
        found.append("the translation repeats itself")
    for verb, numbers in zip(("lacks", "adds"), compare_numbers(source, translation, languages), strict=True):
        if numbers:
            found.append(f"the translation {verb} the number{'s' * (len(numbers) > 1)} {_listed(numbers)}")
    return found


def compare_numbers(source: str, translation: str, languages: tuple[str, str]) -> tuple[list[str], list[str]]:
    """The numbers that the translation lacks, and those that it adds; but not those within an address or a code."""
    styles = number_formats(languages)
    ours, theirs = (
        read_numbers(with_numbers(protected.text, protected.spans), style)
        for protected, style in zip(map(protect, (source, translation)), styles, strict=True)
    )
    lacking, added = unmatched(ours, theirs, styles)
    return [*map(str, lacking)], [*map(str, added)]


def _listed(names: list[str]) -> str:
    """Several are quoted, or 1, 200 and 300 would read as one number."""
    *others, last = (f"“{name}”" for name in names)
    return f"{', '.join(others)} and {last}" if others else names[0]


def _loops(text: str) -> bool:
    text = text.casefold()
    # Looking for a long phrase is slow, and needless unless some six characters occur again.
    repeats = len(text) - len({text[start : start + 6] for start in range(len(text))})
    matches = re.finditer(_LOOP % (60 if repeats >= 3 else 4), text)
    return any(re.search(r"[^\W\d]", match[1]) or len(match[0]) > 20 for match in matches)
