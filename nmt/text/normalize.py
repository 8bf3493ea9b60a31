"""The one normalization, used in training, translating and scoring."""

import unicodedata


def normalize(text: str) -> str:
    """NFC, with single spaces and no byte-order marks.

    NFKC is avoided because it rewrites characters such as the ellipsis. The joiners (U+200C, U+200D) stay, because
    they change how Devanagari is spelt. Every kind of line break becomes a space, so one line stays one line.
    """
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())
