"""Signs that a translation has gone wrong."""

import re
import unicodedata

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_LOOP = re.compile(r"(\S.{0,60}?)(?: ?\1){3,}")  # four in a row: doubling a word is ordinary Hindi and Nepali


def faults(source: str, translation: str) -> list[str]:
    found = []
    if _loops(translation) and not _loops(source):
        found.append("the translation repeats itself")
    kept = {_digits(number) for number in _NUMBER.findall(translation)}
    if missing := [number for number in dict.fromkeys(_NUMBER.findall(source)) if _digits(number) not in kept]:
        found.append(f"the translation lacks the number {', '.join(missing)}")
    return found


def _loops(text: str) -> bool:
    return any(re.search(r"[^\W\d]", match[1]) or len(match[0]) > 20 for match in _LOOP.finditer(text.casefold()))


def _digits(number: str) -> str:
    """The same for 1,00,000 and 100000 and १००००० alike."""
    return "".join(str(unicodedata.digit(character)) for character in number if character.isdigit())
