"""From lines of text to what the model was trained on: single sentences, tagged, and not too long."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nmt.checkpoints.info import ModelInfo
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.errors import UserError
from nmt.text.languages import base_code
from nmt.text.sentences import split_sentences
from nmt.text.tags import marker, split_tag
from nmt.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Part:
    """What is translated as one: a sentence, or a stretch of one that is too long."""

    line: int
    tokens: list[int]
    cut: bool  # it is not a whole sentence


def tag_of(line: str, given: str, info: ModelInfo) -> tuple[str, str]:
    """A normalized line's own tag, or else the given one; and its text."""
    written, text = split_tag(line, info.tags)
    if (tag := written or given) not in (info.tags or [""]) and (tag or text):
        known = ", ".join(filter(None, info.tags))
        fault = f"has no tag {tag}" if tag else "was trained with a tag on every sentence"
        raise UserError(f"this model {fault}. " + (f"Give --tag one of: {known}." if known else "Leave out --tag."))
    return tag, text


def split_lines(lines: Sequence[str], tag: str, info: ModelInfo, tokenizer: Tokenizer) -> Iterator[Part]:
    """Cut lines into sentences, and encode each with its tag."""
    prefixes = {known: tokenizer.encode([marker(known)])[0] for known in info.tags if known}
    sentences = []
    for number, line in enumerate(lines):
        line_tag, text = tag_of(line, tag, info)
        texts = split_sentences(text, base_code(info.source_lang)) if info.decode.split_sentences else [text]
        sentences += [(number, prefixes.get(line_tag, []), sentence) for sentence in texts]
    for (number, prefix, _), tokens in zip(sentences, tokenizer.encode([text for *_, text in sentences]), strict=True):
        for part in _even_parts(tokens, max(1, info.max_source_length - len(prefix)), tokenizer):
            yield Part(number, prefix + part, len(part) < len(tokens))


def _even_parts(tokens: list[int], longest: int, tokenizer: Tokenizer) -> Iterator[list[int]]:
    """Cut between words, where there are any."""
    start = 0
    while (left := len(tokens) - start) > longest:
        parts = ceil_div(left, longest)
        size = ceil_div(left, parts)
        end = next((end for end in range(start + size, start, -1) if tokenizer.starts_word(tokens[end])), start + size)
        yield tokens[start:end]
        start = end
    if tokens:
        yield tokens[start:]
