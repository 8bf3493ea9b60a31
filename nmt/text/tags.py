"""A tag is a word such as `<ne>` before a source. It tells the model which corpus the pair is from, or to follow."""

from collections.abc import Iterable


def marker(tag: str) -> str:
    """A tag as it is written in text."""
    return f"<{tag}>"


def with_tag(tag: str, text: str) -> str:
    """The text with its tag in front. An empty text stays empty."""
    return f"{marker(tag)} {text}" if tag and text else text


def split_tag(text: str, tags: Iterable[str]) -> tuple[str, str]:
    """Which of `tags` normalized text starts with, or "", and the rest."""
    first, _, rest = text.partition(" ")
    return next(((tag, rest) for tag in tags if tag and first == marker(tag)), ("", text))
