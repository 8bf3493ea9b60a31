"""Finding numbers in any script, reading them as one language writes them, and writing them as another does."""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import regex

from nmt.text.marks import MARK
from nmt.text.number_formats import NumberFormat

MINUS_SIGNS = ("-", "−", "–")
_VULGAR = "¼-¾⅐-⅞"  # ½ and its kind
_SPACES = " \xa0\u2009\u202f"
_SIGN = r"(?:(?<![^\s(\[=:])[-−–])?"  # not the hyphen of COVID-19 or of 10-20
_EXPONENT = r"[eE][-+]?\d{1,2}\b"
NUMBER = re.compile(
    rf"{_SIGN}(?:(?<![\d/])\d[/⁄]\d(?![\d/])"  # 1/2
    rf"|\d{{1,3}}(?:[{_SPACES}'’]\d{{3}}(?!\d|-[^\W\d]))+(?:[.,]\d+)?"  # 1 500, but not 2 500-page books
    rf"|(?:(?<![^\s(\[=$€£₹−–-])\.)?\d+(?:[.,:٫٬]\d+)*(?:[{_VULGAR}]|{_EXPONENT})?"  # 1,500.5, 10:30, .5, 1½, 1e-3
    rf"|[{_VULGAR}])"
)
_PARTS = re.compile(rf"([-−–]?)(.*?)([{_VULGAR}]|{_EXPONENT})?")  # the sign, the digits and their ending
_LONGEST = 100  # characters; a longer number is compared as text
_CONTEXT = 30  # characters on each side that tell an amount from a name

# What stands around a number such as 3.11 tells whether it is an amount, or names a version, a section or a time.
_CURRENCY = regex.compile(r"(?:\p{Sc}|\b(?:Rs|USD|EUR|GBP|INR|NPR|CHF|रु|रू)\.?) ?$")
_UNIT = regex.compile(
    r" ?(?:[%‰°\p{Sc}]|(?:[kcmµ]?[gmlL]|[kKMGT](?:B|Hz|Wh?)|per ?cent|(?:kilo|centi|milli)?(?:gram|met|lit)\w*"
    r"|(?:time|hour|minute|second|day|year|mile|cup|point|degree|dollar|euro|rupee)s)\b)"
)
_LABEL = regex.compile(
    r"(?i)(?:§|\b(?:v|version|release|section|chapter|clause|article|figure|fig|table|step|rule"
    r"|संस्करण|धारा|दफा|खंड|अध्याय|अनुच्छेद|चित्र|तालिका)s?\.?) ?$"
)
_OPENER = "A|An|The|About|Around|Almost|Nearly|Only|Just|Over|Under|Some|Add|Use|Take|For|From|With|Of"
_NAME_BEFORE = regex.compile(rf"(?:\p{{Latin}}[-_]?|\b(?!(?:{_OPENER}) )\p{{Ll}}?\p{{Lu}}\p{{L}}* )$")
_NAME_AFTER = regex.compile(r"\.\p{Latin}|\p{Latin}+\d")  # 2.0.x, 3.11rc1
_HEADING = regex.compile(r"\.? \p{Lu}")  # 2.1 Results
_CLOCK = regex.compile(r"(?:[01]?[0-9]|2[0-4])\.[0-5][0-9]")
_CLOCK_BEFORE = regex.compile(r"(?i)\b(?:at|until|till|before|after|on) $")
CLOCK_AFTER = regex.compile(r"(?i) ?(?:[ap]\.?m\b|o['’]clock|h\b|hrs\b|heures?\b|Uhr\b|बजे)")
_JOINING = regex.compile(r" ?[-–] ?|,? (?:to|and|or|bis|und|oder|à|et|ou|से|और|या|देखि|र|वा) |देखि ")


@dataclass(frozen=True)
class Number:
    """A number in a text."""

    text: str
    start: int
    end: int
    value: Fraction | None  # a time, a date and the like have none
    is_name: bool = False  # it could be read as a value, but seems to be a version, a section or a time
    scale: int = 1  # a million, for the 5 in "5 million"
    scale_words: str = ""

    def __str__(self) -> str:
        return self.text + self.scale_words

    @property
    def is_negative(self) -> bool:
        """Whether it has a minus sign."""
        return self.text.startswith(MINUS_SIGNS)

    @property
    def digits(self) -> tuple[str, ...]:
        """Each run of its digits, in ASCII."""
        return tuple(re.findall("[0-9]+", _in_ascii(self.text)))


def read_numbers(text: str, style: NumberFormat) -> list[Number]:
    """A text's numbers, as its language means them."""
    numbers: list[Number] = []
    for match in NUMBER.finditer(text):
        start, end = match.span()
        is_telephone = text[start - 1 : start] == "+" and match[0].count(" ") > 1
        value = None if is_telephone else _value(match[0], style)
        scale, words_end = style.scale_at(text, end) if value else (1, end)
        is_name = scale == 1 and _is_name(match, numbers[-1] if numbers else None)
        numbers.append(Number(match[0], start, end, value, is_name, scale, text[end:words_end]))
    for index in range(len(numbers) - 1):  # in "5 to 6 million", both are millions
        low, high = numbers[index], numbers[index + 1]
        is_range = low.value and high.value and low.value < high.value and _JOINING.fullmatch(text, low.end, high.start)
        if is_range:
            numbers[index] = replace(low, scale=high.scale)
    return numbers


def write_number(number: Number, source: NumberFormat, target: NumberFormat) -> str:
    """The number as the target language writes it. A version, a date or a time keeps its separators."""
    if number.value is None or number.is_name:
        return target.with_own_digits(number.text)
    sign, digits, ending = _parts(number.text)
    whole, _, fraction = digits.partition(source.decimal)
    bare = re.sub(rf"[.,'’{_SPACES}]", "", whole)
    # Where spaces are not the usual separator, they may stand between two numbers.
    may_be_two = " " in whole and not source.group.isspace()
    is_alike = (source.group, source.group_sizes) == (target.group, target.group_sizes)
    if bare != whole and not may_be_two and not (is_alike and source.group in whole):
        whole = _in_groups(bare, target)
    if not whole and fraction and target.decimal != source.decimal:
        whole = "0"
    return target.with_own_digits(sign + whole + (target.decimal + fraction if fraction else "") + ending)


def write_value(value: Fraction, style: NumberFormat) -> str:
    """A value that has a finite number of decimals."""
    whole, _, fraction = f"{Decimal(abs(value.numerator)) / value.denominator:f}".partition(".")
    return "-" * (value < 0) + _in_groups(whole, style) + (style.decimal + fraction if fraction else "")


def unmatched(
    source: list[Number], translation: list[Number], styles: tuple[NumberFormat, NumberFormat]
) -> tuple[list[Number], list[Number]]:
    """The numbers that the translation lacks, and those that it adds. Each must come as often as in the source.

    Two are the same if they have the same value, each in its own language. What is no amount must have the same text.
    """
    lacking, added = _without_same(source, translation, _text_of_name, _text)
    both_have_scales = all(style.scales for style in styles)
    key = _amount if both_have_scales else lambda number: number.value
    lacking, added = _without_same(lacking, added, key, key)
    # In English, "12 500" is one number or two.
    apart = _without_same(_split_at_spaces(lacking, styles[0]), _split_at_spaces(added, styles[1]), key, key)
    return (lacking, added) if any(apart) else apart


def _without_same(
    first: list[Number],
    second: list[Number],
    first_key: Callable[[Number], Hashable],
    second_key: Callable[[Number], Hashable],
) -> tuple[list[Number], list[Number]]:
    """Both lists, less the pairs of numbers whose keys are equal and not None."""
    waiting: dict[Hashable, deque[Number]] = defaultdict(deque)
    for number in second:
        waiting[second_key(number)].append(number)
    left = []
    for number in first:
        if (key := first_key(number)) is not None and waiting[key]:
            waiting[key].popleft()
        else:
            left.append(number)
    return left, sorted((number for numbers in waiting.values() for number in numbers), key=lambda one: one.start)


def _text(number: Number) -> str:
    return _in_ascii(number.text)


def _text_of_name(number: Number) -> str | None:
    return _text(number) if number.value is None or number.is_name else None


def _amount(number: Number) -> Fraction | None:
    return number.value and number.value * number.scale


def _split_at_spaces(numbers: list[Number], style: NumberFormat) -> list[Number]:
    if style.decimal != ".":
        return numbers
    return [replace(one, text=part, value=_value(part, style)) for one in numbers for part in one.text.split(" ")]


def _parts(number: str) -> tuple[str, ...]:
    return match.groups("") if (match := _PARTS.fullmatch(number)) else ("", number, "")


def _in_ascii(number: str) -> str:
    signs = {"−": "-", "–": "-", "⁄": "/"} | dict.fromkeys(_SPACES, " ")
    return "".join(str(int(sign)) if sign.isdecimal() else signs.get(sign, sign) for sign in number)


def _in_groups(digits: str, style: NumberFormat) -> str:
    last, others = style.group_sizes
    ends = [*reversed(range(len(digits) - last, 0, -others)), len(digits)]
    return style.group.join(digits[start:end] for start, end in zip([0, *ends], ends, strict=False))


def _value(number: str, style: NumberFormat) -> Fraction | None:
    """None for what this language does not write as an amount."""
    sign, digits, ending = _parts(_in_ascii(number))
    if len(number) > _LONGEST or _is_ip_address(digits):
        return None
    if re.fullmatch(r"\d/[1-9]", digits):
        return Fraction(sign + digits)
    point = style.decimal
    # Groups have three digits, or in India two before the last.
    in_india = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if "," in style.groups_read else ""
    grouped = rf"[1-9]\d{{0,2}}(?:[{style.groups_read}]\d{{3}})+{in_india}"
    if not (match := re.fullmatch(rf"(\d*|{grouped})(?:[{point}](\d+))?", digits)):
        return None
    if match[2] and re.match(r"0\d", match[1]):  # a date, such as 05.12
        return None
    value = Fraction(f"0{re.sub('[^0-9]', '', match[1])}.{match[2] or 0}")
    if ending[:1] in ("e", "E"):
        value *= Fraction(10) ** int(ending[1:])
    elif ending:
        value += Fraction(unicodedata.numeric(ending)).limit_denominator(10)
    return -value if sign else value


def _is_ip_address(digits: str) -> bool:
    parts = digits.split(".")
    return len(parts) == 4 and all(re.fullmatch("[1-9][0-9]{0,2}", part) and int(part) < 256 for part in parts)


def _is_name(match: re.Match[str], previous: Number | None) -> bool:
    """Whether a number with dots seems to be a version, a section or a time."""
    number, text = _in_ascii(match[0]), match.string
    if not re.fullmatch(r"\d+(\.\d+)+", number):
        return False
    before = MARK.sub("", text[max(0, match.start() - _CONTEXT) : match.start()])
    after = MARK.sub("", text[match.end() : match.end() + _CONTEXT])
    if _CURRENCY.search(before) or _UNIT.match(after):
        return False
    if _LABEL.search(before):
        return True
    if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", number):  # left as it is, it could be read a thousand times off
        return False
    gap = text[previous.end : match.start()] if previous and previous.is_name else ""
    return bool(
        _NAME_BEFORE.search(before)
        or _NAME_AFTER.match(after)
        or (not before and _HEADING.match(after))
        or (_CLOCK.fullmatch(number) and (_CLOCK_BEFORE.search(before) or CLOCK_AFTER.match(after)))
        or gap == ", "
        or _JOINING.fullmatch(gap)
    )
