"""Marks: single characters that stand for something taken out of a text, until it is put back.

They are from Unicode's private-use planes. A model never sees one: it gets a placeholder, which is a reserved subword.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import regex

from nmt.runtime.errors import UserError

SPAN_MARKS, DOCUMENT_MARKS = 0xF0000, 0x100000  # where the engine's begin, and those of a document's markup
MOST_MARKS = 65_000  # in one line or paragraph
MARK = regex.compile("[\U000f0000-\U0010ffff]")
PLACEHOLDERS = "".join(chr(0xFDD0 + index) for index in range(12))  # noncharacters, which Unicode keeps for such use


def mark_number(first: int, index: int) -> str:
    """The mark for the `index`th thing taken out of a text."""
    if index >= MOST_MARKS:
        raise UserError(f"a line has over {MOST_MARKS:,} numbers, addresses and tags. Break it into shorter ones.")
    return chr(first + index)


def with_each_once(translation: str, source: str) -> tuple[str, list[str]]:
    """The translation with each of the source's marks exactly once, and the marks that had to be put right.

    A second copy is removed. A lost mark is put between two words, about as far along as it stood in the source.
    """
    places = {match[0]: match.start() for match in MARK.finditer(source)}
    seen: set[str] = set()
    repaired = []

    def first_copy(match: regex.Match) -> str:
        if match[0] in places and match[0] not in seen:
            seen.add(match[0])
            return match[0]
        if match[0] in places:
            repaired.append(match[0])
        return ""

    words = MARK.sub(first_copy, translation).split()
    lost = [mark for mark in places if mark not in seen]
    before_word: list[list[str]] = [[] for _ in range(len(words) + 1)]
    letters_before = [0, *accumulate(map(str.isalpha, source))]
    for mark in lost:
        share = letters_before[places[mark]] / max(1, letters_before[-1])
        before_word[round(share * len(words))].append(mark)
    text = " ".join(part for marks, word in zip(before_word, [*words, ""], strict=True) for part in (*marks, word))
    return text.strip(), list(dict.fromkeys(repaired + lost))


def in_order(translation: str, marks: Sequence[str]) -> str:
    """Give the places that these marks have in the translation to the same marks in this order."""
    following, among = iter(marks), set(marks)
    return MARK.sub(lambda match: next(following) if match[0] in among else match[0], translation)


def well_nested(translation: str, tags: Sequence[str], opener_of: Mapping[str, str]) -> str:
    """Elements may change places in a translation. If they no longer nest as they did, the tags go back in order.

    `tags` has the marks of the source's tags, in order. `opener_of` maps each end tag's mark to its start tag's.
    """
    among = set(tags)
    found = [mark for mark in MARK.findall(translation) if mark in among]
    return translation if _parents(found, opener_of) == _parents(tags, opener_of) else in_order(translation, tags)


def _parents(tags: Sequence[str], opener_of: Mapping[str, str]) -> dict[str, str | None]:
    """The innermost element that is open where each tag stands."""
    openers = set(opener_of.values())
    parents = {}
    open_now: list[str] = []
    for tag in tags:
        parents[tag] = open_now[-1] if open_now else None
        if tag in openers:
            open_now.append(tag)
        elif tag in opener_of and open_now:
            open_now.pop()
    return parents


def pair_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """From the text of each mark, in order: for each end tag's mark, that of its start tag."""
    open_by_name: dict[str, list[str]] = {}
    opener_of = {}
    for mark, text in tags.items():
        if match := regex.fullmatch(r"<(/?)([\w:-]+)[^<>]*>", text):
            waiting = open_by_name.setdefault(match[2].lower(), [])
            if not match[1]:
                waiting.append(mark)
            elif waiting:
                opener_of[mark] = waiting.pop()
    return opener_of
