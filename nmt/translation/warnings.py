"""Signs that a translation has gone wrong."""

import re
from collections import Counter

from nmt.text.marks import MARK
from nmt.text.numbers import compare_numbers
from nmt.text.spans import protect
from nmt.translation.assembly import Draft
from nmt.translation.parts import Line, parts_of

_LOOP = r"(\S.{0,%d}?)(?: ?\1){3,}"  # four in a row: doubling a word is ordinary Hindi and Nepali
_LONG_SOURCE, _FAR_SHORTER = 12, 3  # a source of so many tokens should not come back so many times shorter


def line_warnings(line: Line, draft: Draft, limits: list[int], languages: tuple[str, str]) -> list[str]:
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
        found.append(f"the place of {', '.join(names)} is a guess: the model lost or doubled it")
    wanted = Counter(span.translation for span in spans.values() if span.kind not in ("number", "document"))
    if lost := [text for text, count in wanted.items() if draft.text.count(text) < count]:
        found.append(f"the translation lacks {', '.join(lost)}")
    with_terms = MARK.sub(lambda mark: spans[mark[0]].translation, line.protected.text)
    return found + faults(with_terms, draft.text, languages)


def faults(source: str, translation: str, languages: tuple[str, str] = ("en", "en")) -> list[str]:
    """The signs of a bad translation that can be seen in the two texts alone."""
    found = []
    if _loops(translation) and not _loops(source):
        found.append("the translation repeats itself")
    lacking, added = compare_numbers(_numbers_in(source), _numbers_in(translation), languages)
    if lacking:
        found.append(f"the translation lacks the number {', '.join(lacking)}")
    if added:
        found.append(f"the translation adds the number {', '.join(added)}")
    return found


def _numbers_in(text: str) -> str:
    """Not those within an address or a code."""
    return " ".join(span.source for span in protect(text).spans.values() if span.kind == "number")


def _loops(text: str) -> bool:
    text = text.casefold()
    # Looking for a long phrase is slow, and needless unless some six characters occur again.
    repeats = len(text) - len({text[start : start + 6] for start in range(len(text))})
    matches = re.finditer(_LOOP % (60 if repeats >= 3 else 4), text)
    return any(re.search(r"[^\W\d]", match[1]) or len(match[0]) > 20 for match in matches)
