"""From a line of text to what the model was trained on: single sentences in ordinary case, tagged, and not too long."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import regex

from nmt.checkpoints.info import ModelInfo
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.errors import UserError
from nmt.text.casing import is_in_capitals, truecase
from nmt.text.glossary import Glossary
from nmt.text.languages import base_code
from nmt.text.marks import MARK, PLACEHOLDERS
from nmt.text.normalize import normalize
from nmt.text.protocols import TokenizerLike, TokenizersLike
from nmt.text.sentences import split_sentences, with_dandas
from nmt.text.spans import Protected, protect
from nmt.text.tags import marker, split_tag

_CLOSER_OF = dict(zip("\"'“‘„«([{「『（", "\"'”’“»)]}」』）", strict=True))
_BULLET = regex.compile(r"(?:[-–—*•·>#♪]+ )+")
_MOST_PEELED = 40
_WORD_OR_MARK = r"[\p{L}\p{M}\p{N}\U000f0000-\U0010ffff]"


@dataclass(frozen=True)
class Sentence:
    """A sentence with marks in place of its spans. `before` and `after` are copied, and the model never sees them."""

    before: str
    text: str
    after: str
    parts: list[list[int]]  # what the model reads; several if it is too long, and none if it has no words
    marks: list[str]  # the mark that each placeholder stands for
    in_capitals: bool


@dataclass(frozen=True)
class Line:
    """A line, ready for the model."""

    indent: str
    source: str  # normalized, and without its tag
    languages: tuple[str, str]  # the source's and the target's
    protected: Protected
    sentences: list[Sentence]
    cut: bool  # a sentence was too long, or had more spans than there are placeholders

    @property
    def target_lang(self) -> str:
        """The language that the line is translated into."""
        return self.languages[1]


def parts_of(lines: Iterable[Line]) -> list[list[int]]:
    """All that the model must translate for these lines, in order."""
    return [part for line in lines for sentence in line.sentences for part in sentence.parts]


def by_sentence(line: Line) -> list[Line]:
    """A line for each sentence, so that each gets warnings and alternatives of its own."""
    lines = []
    for sentence in line.sentences:
        text = sentence.before + sentence.text + sentence.after
        protected = Protected(text, {mark: line.protected.spans[mark] for mark in MARK.findall(text)})
        lines.append(replace(line, indent="", protected=protected, sentences=[sentence], cut=len(sentence.parts) > 1))
    return lines


def tag_of(line: str, given: str, info: ModelInfo) -> tuple[str, str]:
    """A normalized line's own tag, or else the given one; and its text."""
    written, text = split_tag(line, info.tags)
    tag = written or given
    if tag not in (info.tags or [""]) and (tag or text):
        known = ", ".join(filter(None, info.tags))
        problem = f"has no tag {tag}" if tag else "was trained with a tag on every sentence"
        raise UserError(f"this model {problem}. " + (f"Give --tag one of: {known}." if known else "Leave out --tag."))
    return tag, text


def prepare_line(line: str, tag: str, glossary: Glossary | None, info: ModelInfo, tokenizers: TokenizersLike) -> Line:
    """Protect a line's spans, cut it into sentences, and encode each with its tag."""
    tag, source = tag_of(normalize(line), tag, info)
    prefix = tokenizers.source.encode_one(marker(tag)) if tag else []
    longest = max(1, info.max_source_length - len(prefix))
    protected = protect(with_dandas(source), glossary)
    markup, emoji = protected.marks_of("markup", "document"), protected.marks_of("emoji")
    texts = [protected.text]
    if info.decode.split_sentences:
        texts = split_sentences(protected.text, base_code(info.source_lang), markup | emoji)

    sentences, cut = [], False
    for whole in texts:
        stretches = list(_within_placeholders(whole)) if tokenizers.have_placeholders else [whole]
        for stretch in stretches:
            before, text, after = _peel(stretch, markup, emoji)
            marks = MARK.findall(text) if tokenizers.have_placeholders else []
            tokens = _encode(text, marks, protected, tokenizers.source) if _has_words(text) else []
            parts = [prefix + part for part in _even_parts(tokens, longest, tokenizers.source)]
            sentences.append(Sentence(before, text, after, parts, marks, is_in_capitals(text)))
            cut = cut or len(parts) > 1 or (len(stretches) > 1 and bool(parts))
    indent = line[: len(line) - len(line.lstrip(" \t\u3000"))]
    return Line(indent, source, (info.source_lang, info.target_of(tag)), protected, sentences, cut)


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _encode(text: str, marks: list[str], protected: Protected, tokenizer: TokenizerLike) -> list[int]:
    """Each of `marks` becomes a placeholder. Any other span is given as text, but a document's markup is left out."""
    placeholder_of = dict(zip(marks, PLACEHOLDERS, strict=False))

    def for_model(match: regex.Match) -> str:
        span = protected.spans[match[0]]
        if match[0] not in placeholder_of:
            return "" if span.kind == "document" else span.source
        if span.kind == "number":  # it may have an ending, as in 20th
            return placeholder_of[match[0]]
        before = " " if regex.match(_WORD_OR_MARK, match.string[: match.start()][-1:]) else ""
        after = " " if regex.match(_WORD_OR_MARK, match.string[match.end() :][:1]) else ""
        return before + placeholder_of[match[0]] + after

    return tokenizer.encode_one(normalize(MARK.sub(for_model, truecase(text, tokenizer))))


def _peel(sentence: str, markup: frozenset[str], emoji: frozenset[str]) -> tuple[str, str, str]:
    """Take off what only surrounds the sentence: bullets, emoji, and quotes or markup with no partner within it."""
    start, end = 0, len(sentence)
    inner = sentence.strip("".join(markup | emoji) + " ")
    loose = emoji | {" "} | (markup if markup.isdisjoint(inner) else frozenset())
    for _ in range(_MOST_PEELED):
        text = sentence[start:end]
        if not text:
            break
        if text[0] in loose:
            start += 1
        elif text[-1] in loose:
            end -= 1
        elif bullet := _BULLET.match(text):
            start += bullet.end()
        elif text[0] in _CLOSER_OF and _CLOSER_OF[text[0]] not in text[1:-1]:
            start += 1
        elif _ends_with_lone_closer(text, opener=sentence[:start][-1:]):
            end -= 1
        else:
            break
    return sentence[:start], sentence[start:end], sentence[end:]


def _ends_with_lone_closer(text: str, opener: str) -> bool:
    """It must close `opener` or follow the sentence's end, so that the mark in 15" or boys' stays."""
    openers = [candidate for candidate, closer in _CLOSER_OF.items() if closer == text[-1]]
    if not openers or any(candidate in text[:-1] for candidate in openers):
        return False
    return opener in openers or bool(regex.match(r"\p{Sentence_Terminal}", text[-2:-1]))


def _within_placeholders(sentence: str) -> Iterator[str]:
    """Cut a sentence that has more spans than there are placeholders, between words if it can be."""
    starts = [match.start() for match in MARK.finditer(sentence)]
    position = 0
    for index in range(len(PLACEHOLDERS), len(starts), len(PLACEHOLDERS)):
        space = sentence.rfind(" ", starts[index - 1], starts[index])
        end = space if space > 0 else starts[index]
        yield sentence[position:end].strip()
        position = end
    yield sentence[position:].strip()


def _even_parts(tokens: list[int], longest: int, tokenizer: TokenizerLike) -> Iterator[list[int]]:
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
