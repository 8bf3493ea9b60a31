"""What a language code stands for: its names and its script, from Unicode's CLDR by way of Babel."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import regex
from babel import Locale, localedata
from babel.core import get_global

_MIXED_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hira", "Kana"], "Kore": ["Han", "Hang"]}


@dataclass(frozen=True)
class Script:
    """The letters that a language is written in."""

    native: regex.Pattern  # a run of its letters
    foreign: regex.Pattern  # a run of any other script's

    def share(self, text: str) -> float | None:
        """Of the text's letters, those in this script; None if it has no letters."""
        native, foreign = (sum(map(len, pattern.findall(text))) for pattern in (self.native, self.foreign))
        return native / (native + foreign) if native + foreign else None


@cache
def base_code(code: str) -> str:
    """`hi` for hi, HI, hin, hi-IN and hin_Deva."""
    first = regex.split("[-_]", code)[0].lower()
    return str(get_global("language_aliases").get(first, first)).partition("_")[0]


@cache
def script_name(code: str) -> str:
    """The script that a code names, as hi-Latn does, or else the usual one of its language and region."""
    subtags, usual = regex.split("[-_]", code)[1:], get_global("likely_subtags")
    in_region = [usual.get(f"{base_code(code)}_{subtag.upper()}", "") for subtag in subtags]
    likely = [part for full in (*in_region, usual.get(base_code(code), "")) for part in full.split("_")[1:]]
    return next((part.title() for part in (*subtags, *likely) if len(part) == 4), "none")


def matching_codes(code: str, codes: Iterable[str]) -> list[str]:
    """Those of `codes` that best stand for `code`: itself, else its language in its script, else its language.

    A code that asks for a script, as hi-Latn and zh-TW do, is never given another.
    """
    language = [other for other in codes if base_code(other) == base_code(code)]
    exact = [other for other in language if other.lower().replace("_", "-") == code.lower().replace("_", "-")]
    in_script = [other for other in language if script_name(other) == script_name(code)]
    script = script_name(code)
    asks_for_script = script.lower() in code.lower() or script != script_name(base_code(code))
    return exact or in_script or ([] if asks_for_script else language)


@cache
def script_of(code: str) -> Script | None:
    """The letters of the code's script."""
    name = script_name(code)
    letters = "".join(rf"\p{{Script_Extensions={script}}}" for script in _MIXED_SCRIPTS.get(name, [name]))
    try:
        native, foreign = rf"[[\p{{L}}\p{{M}}]&&[{letters}]]+", rf"[\p{{L}}--[{letters}\p{{Common}}]]+"
        return Script(regex.compile(native, regex.V1), regex.compile(foreign, regex.V1))
    except regex.error:  # a code of the user's own making
        return None


def phrases_in(code: str) -> set[str]:
    """Some text in the language and its script: CLDR's names of places, units, dates and so on. It may have none."""

    def texts(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            for member in value.values():
                yield from texts(member)

    locale = next(filter(localedata.exists, (f"{base_code(code)}_{script_name(code)}", base_code(code))), None)
    script = script_of(code)
    return set(filter(script.native.search, texts(localedata.load(locale)))) if locale and script else set()


def language_name(code: str) -> str:
    """The language's English name, or its code if it has none."""
    return Locale("en").languages.get(base_code(code), code)


def full_name(code: str) -> str:
    """The language's English name, with the script or the region that the code names."""
    english = Locale("en")
    subtags = regex.split("[-_]", code)[1:]
    details = [english.scripts.get(tag.title()) or english.territories.get(tag.upper()) or tag for tag in subtags]
    return language_name(code) + (f" ({', '.join(details)})" if details else "")


def words_of(label: str) -> list[str]:
    """`hindiSentence_2` gives hindi and sentence. The two usual spellings of a Devanagari nasal or nukta are one."""
    spaced = regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", label).replace("न्", "ं").replace("\u093c", "")
    return regex.findall(r"[\p{L}\p{M}]+", spaced.casefold())


def named_in(label: str, languages: tuple[str, str]) -> set[str]:
    """Which of the two codes a label names: by any code, or by a name in English or in either language."""
    words = words_of(label)
    joined, found = "".join(words), set()
    for code in languages:
        by_code = base_code(code) in map(base_code, words)
        if by_code or any(name in words or (len(name) > 4 and name in joined) for name in _names(code, languages)):
            found.add(code)
    return found


def any_language(word: str) -> str | None:
    """The language that a word is the English name or the two-letter code of."""
    return _all_languages().get(word)


@cache
def _names(code: str, languages: tuple[str, str]) -> list[str]:
    speakers = [Locale(speaker) for speaker in ("en", *map(base_code, languages)) if localedata.exists(speaker)]
    return ["".join(words_of(name)) for speaker in speakers if (name := speaker.languages.get(base_code(code)))]


@cache
def _all_languages() -> dict[str, str]:
    names = {code: name for code, name in Locale("en").languages.items() if len(code) == 2}
    numbering = {"id", "no"}  # as a label, far more often a row's number than Indonesian or Norwegian
    return {word: code for code, name in names.items() for word in (code, name.casefold()) if word not in numbering}
