"""From lines of text to what the model was trained on: single sentences, tagged, and not too long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nmt.checkpoints.info import ModelInfo
from nmt.errors import UserError
from nmt.text.languages import base_code
from nmt.text.sentences import split_sentences
from nmt.text.tags import marker, split_tag
from nmt.text.tokeniser import Tokeniser


@dataclass(frozen=True)
class Part:
    line: int
    tokens: list[int]
    cut: bool  # it is not a whole sentence


def tag_of(line: str, given: str, info: ModelInfo) -> tuple[str, str]:
    """A normalised line's own tag, or else the given one; and its text."""
    own, text = split_tag(line, info.tags)
    if (tag := own or given) not in (info.tags or [""]) and (tag or text):
        known = ", ".join(filter(None, info.tags))
        fault = f"has no tag {tag}" if tag else "was trained with a tag on every sentence"
        raise UserError(f"this model {fault}. " + (f"Give --tag one of: {known}." if known else "Leave out --tag."))
    return tag, text


def split_lines(lines: Sequence[str], tag: str, info: ModelInfo, tokeniser: Tokeniser) -> Iterator[Part]:
    prefixes = {own: tokeniser.encode([marker(own)])[0] for own in info.tags if own}
    sentences = []
    for number, line in enumerate(lines):
        own, text = tag_of(line, tag, info)
        texts = split_sentences(text, base_code(info.source_lang)) if info.decode.split_sentences else [text]
        sentences += [(number, prefixes.get(own, []), sentence) for sentence in texts]
    for (number, prefix, _), tokens in zip(sentences, tokeniser.encode([text for *_, text in sentences]), strict=True):
        for part in _even_parts(tokens, max(1, info.max_source_length - len(prefix)), tokeniser):
            yield Part(number, prefix + part, len(part) < len(tokens))


def _even_parts(tokens: list[int], longest: int, tokeniser: Tokeniser) -> Iterator[list[int]]:
    """Cut between words, where there are any."""
    start = 0
    while (left := len(tokens) - start) > longest:
        size = -(-left // -(-left // longest))
        end = next((end for end in range(start + size, start, -1) if tokeniser.starts_word(tokens[end])), start + size)
        yield tokens[start:end]
        start = end
    if tokens:
        yield tokens[start:]
