"""Finding a glossary's terms in text."""

from collections.abc import Iterable
from typing import NamedTuple

import regex

from nmt.runtime.errors import UserError

# A character of a script that has no spaces; a word; or any other sign.
_UNIT = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[[\w\u200c\u200d]--[\p{Han}\p{Hiragana}\p{Katakana}]]+|\S", regex.V1
)
MOST_TERM_WORDS = 30


class TermMatch(NamedTuple):
    """Where a term stands, and how it must be translated."""

    start: int
    end: int
    translation: str


class Glossary:
    """Terms, each with its required translation. They match whole words, whatever their case.

    A term with several translations is `ambiguous`, and is left to the model, which sees its sentence.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]], name: str = "the glossary") -> None:
        self._translations: dict[tuple[str, ...], str] = {}
        ambiguous: dict[tuple[str, ...], str] = {}
        for term, translation in pairs:
            key = _key(_UNIT.findall(term))
            if len(key) > MOST_TERM_WORDS:
                raise UserError(f"{name}: '{term[:60]}' is over the limit of {MOST_TERM_WORDS} words for a term.")
            if self._translations.setdefault(key, translation).casefold() != translation.casefold():
                ambiguous.setdefault(key, term)
        self.ambiguous = list(ambiguous.values())
        self._translations = {key: text for key, text in self._translations.items() if key not in ambiguous}
        self._sizes = sorted({len(key) for key in self._translations})

    def __len__(self) -> int:
        return len(self._translations)

    def find(self, text: str) -> list[TermMatch]:
        """The terms in the text, from left to right. Of two that overlap, the longer counts."""
        units = list(_UNIT.finditer(text))
        keys = _key(unit[0] for unit in units)
        candidates = [
            TermMatch(units[first].start(), units[first + size - 1].end(), translation)
            for size in self._sizes
            for first in range(len(units) - size + 1)
            if (translation := self._translations.get(keys[first : first + size]))
        ]
        taken: set[int] = set()
        matches = []
        for match in sorted(candidates, key=lambda match: (match.start - match.end, match.start)):
            if taken.isdisjoint(range(match.start, match.end)):
                taken.update(range(match.start, match.end))
                matches.append(match)
        return sorted(matches)


def _key(units: Iterable[str]) -> tuple[str, ...]:
    return tuple(unit.casefold().replace("’", "'") for unit in units)
