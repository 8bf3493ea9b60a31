"""The one normalization, used in training, translating and scoring."""

import re
import unicodedata

_BYTE_ORDER_MARK = re.compile("\ufeff")
# That; then the soft hyphen, the zero-width space, the word joiner, and the marks of direction.
_INVISIBLE = re.compile("[\ufeff\xad\u200b\u2060\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")


def normalize(text: str, remove_invisible: bool = True) -> str:
    """NFC, with single spaces and without invisible characters. Only a run with `data.cleaning=1` keeps those.

    NFKC is avoided because it rewrites characters such as the ellipsis. The joiners (U+200C, U+200D) stay, because
    they change how Devanagari is spelt. Every kind of line break becomes a space, so one line stays one line.
    """
    if text.isascii():  # a shortcut, which gives the same
        return " ".join(text.split())
    unwanted = _INVISIBLE if remove_invisible else _BYTE_ORDER_MARK
    return " ".join(unicodedata.normalize("NFC", unwanted.sub("", text)).split())
