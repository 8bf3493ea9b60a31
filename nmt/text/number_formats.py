"""How a language writes numbers: its separators and its words for millions, from Unicode's CLDR by way of Babel."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

import regex
from babel import Locale, localedata
from babel.numbers import get_decimal_symbol, get_group_symbol

from nmt.text.languages import base_code, script_name

_NUKTA = "\u093c"  # a dot under a Devanagari letter, which many writers leave out
_LOANS = {"मिलियन": 10**6, "बिलियन": 10**9, "ट्रिलियन": 10**12}
# For these languages, CLDR's words have been checked, and these are added. Its Nepali करोड is ten times too small.
_CHECKED_SCALES = {
    "en": {"lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7, "mn": 10**6, "bn": 10**9},
    "de": {"mio": 10**6, "mrd": 10**9},
    "fr": {"md": 10**9, "mds": 10**9},
    "hi": _LOANS,
    "ne": _LOANS | {"करोड": 10**7, "अर्ब": 10**9, "खर्ब": 10**11, "शंख": 10**17},
}
# The numbers that a translator may well spell out.
_OFTEN_SPELLED = (*range(13), 15, 20, 30, 40, 50, 100)
_SPELLED = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty "
    "hundred",
    "de": "null ein(?:e[mnrs]?|s)? zwei drei vier fünf sechs sieben acht neun zehn elf zwölf fünfzehn zwanzig dreißig "
    "vierzig fünfzig (?:ein)?hundert",
    "fr": "zéro une? deux trois quatre cinq six sept huit neuf dix onze douze quinze vingt trente quarante "
    "cinquante cent",
    "hi": "शून्य एक दो तीन चार पा[ँं]च छ[हः] सात आठ नौ दस ग्यारह बारह पंद्रह बीस तीस चालीस पचास सौ",
    "ne": "शून्य एक|एउटा दुई तीन चार पाँच छ सात आठ नौ द[सश] एघार बाह्र पन्ध्र बीस तीस चालीस पचास सय",
}


@dataclass(frozen=True, eq=False)
class NumberFormat:
    """One language's way of writing numbers."""

    language: str
    decimal: str
    group: str
    groups_read: str  # the separators that are understood between groups
    group_sizes: tuple[int, int]  # of the last group, and of each before it: 3 and 2 in India
    scales: Mapping[str, int]  # words such as "million", in lower case; none, if CLDR has none

    @property
    def has_checked_scales(self) -> bool:
        """Whether its `scales` are sure enough to change a number by."""
        return base_code(self.language) in _CHECKED_SCALES

    @cached_property
    def _scale_word(self) -> regex.Pattern:
        words = sorted(self.scales, key=len, reverse=True)
        spellings = "|".join(f"{_NUKTA}?".join(map(regex.escape, word)) for word in words)
        # Another script may join an ending to the word, as Nepali does.
        return regex.compile(rf"(?i)[\s-]?({spellings or '(?!)'}){_NUKTA}?(?!\p{{Latin}})")

    def scale_at(self, text: str, position: int) -> tuple[int, int]:
        """What the words at this position multiply a number by, as "million" does; and where they end."""
        scale = 1
        while scale < 10**15 and (match := self._scale_word.match(text, position)):
            scale, position = scale * self.scales.get(_plain(match[1]), 1), match.end()
        return scale, position

    def may_spell(self, value: object, text: str) -> bool:
        """Whether the text may have this number as a word. In a language whose words are not listed, it may."""
        if value not in _OFTEN_SPELLED:
            return False
        if not (words := _SPELLED.get(base_code(self.language))):
            return True
        word = words.split()[_OFTEN_SPELLED.index(value)]
        return bool(regex.search(rf"(?i)\b(?:{word})\b", text))

    def with_own_digits(self, number: str) -> str:
        """Everyone reads 0 to 9. Other digits stay only in their own script."""
        return number if number.isascii() else "".join(map(self._own_digit, number))

    def _own_digit(self, sign: str) -> str:
        if not sign.isdecimal():
            return sign
        try:
            is_own = regex.match(rf"\p{{Script_Extensions={script_name(self.language)}}}", sign)
        except regex.error:  # a mix of scripts, or a code of the user's own making
            is_own = None
        return sign if is_own else str(int(sign))


@cache
def number_formats(languages: tuple[str, str]) -> tuple[NumberFormat, NumberFormat]:
    """The source's format and the target's. A language that CLDR lacks is taken to write numbers as the other does."""
    source, target = map(_format_of, languages)
    known = source or target or NumberFormat("", ".", ",", ",", (3, 3), {})
    source = source or replace(known, language=languages[0], scales={})
    target = target or replace(known, language=languages[1], scales={})
    # Some French writers put 1.500 for 1 500. We understand that, but do not leave it in a translation.
    return replace(source, groups_read=source.groups_read + ".,".replace(source.decimal, "")), target


def _format_of(code: str) -> NumberFormat | None:
    language = base_code(code)
    regions = [subtag.upper() for subtag in regex.split("[-_]", code)[1:] if len(subtag) < 4]
    names = [f"{language}_{region}" for region in regions] + [language]
    if not (name := next(filter(localedata.exists, names), None)):
        return None
    locale = Locale.parse(name)
    scales = _scales_in(locale) | _CHECKED_SCALES.get(language, {})
    sizes = locale.decimal_formats[None].grouping
    decimal, group = get_decimal_symbol(locale), get_group_symbol(locale)
    return NumberFormat(code, decimal, group, " '’" + group * (group in ".,"), sizes, scales)


def _scales_in(locale: Locale) -> dict[str, int]:
    """CLDR writes ten million as "00 million". A word that comes before its number is not looked for."""
    scales = {}
    for by_size in locale.compact_decimal_formats["long"].values():
        for size, pattern in by_size.items():
            match = regex.fullmatch(r"(0+)\s?([\p{L}\p{M} ]+)", pattern.pattern)
            if match and not regex.fullmatch("[A-Za-z]", match[2]):  # M could be metres
                scales[_plain(match[2])] = int(size) // 10 ** (len(match[1]) - 1)
    return scales


def _plain(word: str) -> str:
    return unicodedata.normalize("NFC", word).replace(_NUKTA, "").lower()
