"""The one normalization, used in training, translating and scoring."""

import re
import unicodedata

# The byte-order mark; then the soft hyphen, the zero-width space, the word joiner, and the marks of direction.
_INVISIBLE = {
    1: re.compile("\ufeff"),
    2: re.compile("[\ufeff\xad\u200b\u2060\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"),
}


def normalize(text: str, edition: int = 2) -> str:
    """NFC, with single spaces and without invisible characters. `edition` is a stored run's `data.cleaning`.

    NFKC is avoided because it rewrites characters such as the ellipsis. The joiners (U+200C, U+200D) stay, because
    they change how Devanagari is spelt. Every kind of line break becomes a space, so one line stays one line.
    """
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE[edition].sub("", text)).split())
