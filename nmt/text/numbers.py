"""Finding numbers in any script, and comparing them by value."""

import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import cache

from babel import localedata
from babel.numbers import get_decimal_symbol

from nmt.text.languages import base_code

_VULGAR = "¼-¾⅐-⅞"  # ½ and its kind
_SIGN = r"(?:(?<![^\s(\[=:])[-−–])?"  # not the hyphen of COVID-19 or of 10-20
NUMBER = re.compile(rf"{_SIGN}(?:(?<![\d/])\d[/⁄]\d(?![\d/])|\d+(?:[.,:]\d+)*[{_VULGAR}]?|[{_VULGAR}])")
_LONGEST = 100  # digits; a longer number is compared as text


def compare_numbers(source: str, translation: str, languages: tuple[str, str]) -> tuple[list[str], list[str]]:
    """The numbers that the translation lacks, and those that it adds. Each must come as often as in the source.

    Two are the same if they have the same digits and signs, or the same value by each language's decimal mark.
    """
    lacking, added = NUMBER.findall(source), NUMBER.findall(translation)
    lacking, added = _unmatched(lacking, [*map(_in_ascii, lacking)], added, [*map(_in_ascii, added)])
    source_values = [_value(number, languages[0]) for number in lacking]
    return _unmatched(lacking, source_values, added, [_value(number, languages[1]) for number in added])


def _unmatched(first: list[str], first_keys: list, second: list[str], second_keys: list) -> tuple[list[str], list[str]]:
    def left_over(numbers: list[str], keys: list, others: Counter) -> list[str]:
        left = []
        for number, key in zip(numbers, keys, strict=True):
            others[key] -= 1
            if others[key] < 0:
                left.append(number)
        return left

    return left_over(first, first_keys, Counter(second_keys)), left_over(second, second_keys, Counter(first_keys))


def _in_ascii(number: str) -> str:
    signs = {"−": "-", "–": "-", "⁄": "/"}
    return "".join(str(int(sign)) if sign.isdecimal() else signs.get(sign, sign) for sign in number)


def _value(number: str, language: str) -> Fraction | str:
    """A time, a date or a version has no value, and is given as text."""
    text = _in_ascii(number)
    if len(text) > _LONGEST:
        return text
    sign, digits = (-1, text[1:]) if text.startswith("-") else (1, text)
    if re.fullmatch(r"\d/[1-9]", digits):
        return sign * Fraction(digits)
    vulgar = Fraction(0)
    if not digits[-1].isdecimal():
        digits, vulgar = digits[:-1] or "0", Fraction(unicodedata.numeric(digits[-1])).limit_denominator(10)
    point, comma = (",", ".") if _decimal_mark(language) == "," else (".", ",")
    # Groups have three digits, or in India two before the last.
    if not re.fullmatch(rf"(\d+|\d{{1,3}}([{comma}]\d{{2,3}})*[{comma}]\d{{3}})([{point}]\d+)?", digits):
        return text
    return sign * (Fraction(digits.replace(comma, "").replace(point, ".")) + vulgar)


@cache
def _decimal_mark(language: str) -> str:
    code = base_code(language)
    return get_decimal_symbol(code) if localedata.exists(code) else "."
