"""Signs that a translation has gone wrong."""

import re
import unicodedata

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_LOOP = r"(\S.{0,%d}?)(?: ?\1){3,}"  # four in a row: doubling a word is ordinary Hindi and Nepali


def faults(source: str, translation: str) -> list[str]:
    """The signs of a bad translation that can be seen without a reference."""
    found = []
    if _loops(translation) and not _loops(source):
        found.append("the translation repeats itself")
    kept = {_digits(number) for number in _NUMBER.findall(translation)}
    if missing := [number for number in dict.fromkeys(_NUMBER.findall(source)) if _digits(number) not in kept]:
        found.append(f"the translation lacks the number {', '.join(missing)}")
    return found


def _loops(text: str) -> bool:
    text = text.casefold()
    # Looking for a long phrase is slow, and needless unless some six characters occur again.
    repeats = len(text) - len({text[start : start + 6] for start in range(len(text))})
    matches = re.finditer(_LOOP % (60 if repeats >= 3 else 4), text)
    return any(re.search(r"[^\W\d]", match[1]) or len(match[0]) > 20 for match in matches)


def _digits(number: str) -> str:
    """The same for 1,00,000 and 100000 and १००००० alike."""
    return "".join(str(unicodedata.digit(character)) for character in number if character.isdigit())
