"""The codes that a program fills in a message. An entry's flag, such as c-format, gives their syntax."""

from collections.abc import Iterable
from dataclasses import dataclass

import regex

_ARGUMENT = r"\*(?:\d+\$)?"
_PRINTF = (
    r"%%|%(?:\([^()]*\)|\d+\$|\[\d+\]|<(?!PRI)(?:\w+>)?)?"  # which value
    rf"(?:'[^\w\s](?=\d)|[-+#0 ',I])*+(?:{_ARGUMENT}|\d+)?(?:\.(?:{_ARGUMENT}|\d*))?"  # flags, width and precision
    r"(?:<PRI\w+>|<\w+>[-+#0 \d.]*[A-Za-z]|\{\w+\}|(?:hh|ll|[hlLqjzZtTv])?[A-Za-z@%])|%"
)
_BRACES = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"  # nested up to three deep
CHOICE = rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal|choice)\s*,(?:[^{{}}]++|{_BRACES})*+\}}"  # of Java or ICU
_IN_BRACES = rf"\{{\{{|\}}\}}|{_BRACES}|[{{}}]"
_TAKES_NO_VALUE = regex.compile(r"%[-+#. \d]*%|%m|%|%[<>']|%<.*%>|~[%&~|\n]")
_NAMES_ITS_VALUE = regex.compile(r"%(?:[({\[]|<(?!PRI)\w|\d+\$|\d+%$|\|\d+\$|L?\d+$|\d+:)|\$|\{+\s*[\w%]")


@dataclass(frozen=True)
class Syntax:
    """How codes are written. `unsafe` finds what the model's own text must not hold."""

    codes: str
    unsafe: str
    doubles: bool = True  # whether such a sign stands for itself when it is written twice

    def escape(self, text: str) -> str:
        """The text, with nothing that could be taken for a code. A sign that has no escape gets its wide form."""
        return regex.sub(self.unsafe, lambda sign: sign[0] * 2 if self.doubles else chr(ord(sign[0]) + 0xFEE0), text)


_QT = Syntax(r"%L?(?:\d+|n)", r"%(?=L?[\dn])", doubles=False)
_SYNTAXES = {
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), Syntax(_IN_BRACES, "[{}]")),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), _QT),
    **dict.fromkeys(("lisp", "scheme"), Syntax(r"~(?:[-+\d,:@#vV]|'.)*+(?:/[^/]*/|.|\n)?", "~")),
    **dict.fromkeys(("smalltalk", "ycp"), Syntax(r"%[\d%]", "%")),
    "perl-brace": Syntax(r"\{\w+\}", "[{}]", doubles=False),
    "java": Syntax(rf"(?<!')'[^']+'(?!')|{_BRACES}", "[{}]", doubles=False),
    "sh": Syntax(r"\$\{[^{}]*\}|\$\w*", r"\$", doubles=False),
    "boost": Syntax(rf"%\d+%|%\|[^|]*\||{_PRINTF}", "%"),
    "object-pascal": Syntax(r"%%|%(?:(?:\d*|\*):)?-?(?:\d+|\*)?(?:\.(?:\d+|\*))?[A-Za-z]", "%"),
    "gcc-internal": Syntax(rf"%<[^%]*%>|%[<>']|%(?:\d+\$)?[qlw+#]*+(?:\.\*?\d*\$?)?[A-Za-z]|{_PRINTF}", "%"),
}
_CAN_BE_NUMBERED = {"c", "objc", "php", "awk", "perl", "tcl"}


def formats_in(flags: Iterable[str]) -> list[str]:
    """The languages that an entry's flags name: c, for c-format."""
    return [match[1] for flag in flags if (match := regex.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag))]


def syntax_of(name: str) -> Syntax:
    """Most languages follow C's printf."""
    return _SYNTAXES.get(name, Syntax(_PRINTF, "%"))


def goes_by_position(code: str) -> bool:
    """Whether a code takes the next value, as %s and {} do."""
    takes_one = code.startswith(("%", "~")) or regex.fullmatch(r"\{(?:[:!].*)?\}", code)
    return bool(takes_one and not _TAKES_NO_VALUE.fullmatch(code) and not _NAMES_ITS_VALUE.match(code))


def can_be_numbered(codes: list[str], formats: list[str]) -> bool:
    """Whether %s and %d may be written %1$s and %2$d, and so stand in any order."""
    plain = all(regex.fullmatch(r"%[^*$]*", code) for code in codes if goes_by_position(code) or "%" in code)
    return len(formats) == 1 and formats[0] in _CAN_BE_NUMBERED and plain
