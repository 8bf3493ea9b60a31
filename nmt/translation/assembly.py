"""From the hypotheses for a line's parts to its translation: choosing, repairing, restoring spans, and joining."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest

from nmt.decoding.hypothesis import Hypothesis
from nmt.text.marks import MARK, PLACEHOLDERS, with_each_once
from nmt.text.number_formats import number_formats
from nmt.text.protocols import TokenizersLike
from nmt.text.sentences import sentence_separator
from nmt.translation.parts import Line, Sentence
from nmt.translation.repair import find_spans, restore_numbers


@dataclass(frozen=True)
class Draft:
    """One translation of a part, of a sentence or of a line."""

    text: str = ""
    total_score: float = 0.0  # over its parts
    misplaced: int = 0  # placeholders that the model lost, doubled or made up
    repaired: tuple[str, ...] = ()  # the marks that were put right
    lengths: tuple[int, ...] = ()  # of each part's translation, in tokens


def assemble(line: Line, found: Iterator[list[Hypothesis]], tokenizers: TokenizersLike, count: int) -> list[Draft]:
    """Up to `count` translations of the line, best first. `found` gives the hypotheses for each part in turn."""
    separator = sentence_separator(line.target_lang)
    by_sentence = []
    for sentence in line.sentences:
        by_part = [_drafts(part, next(found), tokenizers, count) for part in sentence.parts]
        joined = _best_joined(by_part, separator, count) if by_part else [Draft(sentence.text)]
        by_sentence.append([_finish(draft, sentence, line) for draft in joined])
    drafts = _best_joined(by_sentence, separator, count)
    return [replace(draft, text=line.indent + line.protected.restore(draft.text)) for draft in drafts]


def _drafts(source: list[int], ranked: list[Hypothesis], tokenizers: TokenizersLike, count: int) -> list[Draft]:
    """A part's different translations. One that has the right placeholders comes before any that does not."""
    wanted = _placeholders_in(source, tokenizers.source.placeholders)

    def misplaced(hypothesis: Hypothesis) -> int:
        given = _placeholders_in(hypothesis.tokens, tokenizers.target.placeholders)
        return (wanted - given).total() + (given - wanted).total()

    drafts: dict[str, Draft] = {}  # different tokens can spell the same text
    for hypothesis in sorted(ranked, key=misplaced):
        if len(drafts) < count:
            text = tokenizers.target.decode(hypothesis.tokens)
            drafts.setdefault(text, Draft(text, hypothesis.score, misplaced(hypothesis), (), (len(hypothesis.tokens),)))
    return list(drafts.values())


def _placeholders_in(tokens: list[int], placeholders: list[int]) -> Counter[int]:
    return Counter(placeholders.index(token) for token in tokens if token in placeholders)


def _best_joined(choices: Sequence[list[Draft]], separator: str, count: int) -> list[Draft]:
    """The `count` best ways to take one draft from each list."""
    best = [Draft()]
    for drafts in choices:
        longer = (
            Draft(
                separator.join(filter(None, (start.text, draft.text))),
                start.total_score + draft.total_score,
                start.misplaced + draft.misplaced,
                start.repaired + draft.repaired,
                start.lengths + draft.lengths,
            )
            for start in best
            for draft in drafts
        )
        best = nsmallest(count, longer, key=lambda draft: (draft.misplaced, -draft.total_score))
    return best


def _finish(draft: Draft, sentence: Sentence, line: Line) -> Draft:
    """Give the translation each of the sentence's spans exactly once, and put back what surrounded the sentence."""
    spans = line.protected.spans
    text, guessed = sentence.text, list[str]()
    if sentence.parts:
        marks = dict.fromkeys(PLACEHOLDERS, "") | dict(zip(PLACEHOLDERS, sentence.marks, strict=False))
        text = MARK.sub("", draft.text).translate(str.maketrans(marks))  # bytes could spell a mark
        if sentence.marks:
            text, guessed = with_each_once(text, sentence.text)
        else:  # a model without placeholders has read the spans as text
            text, guessed = find_spans(" ".join(text.split()), sentence.text, spans)
        if sentence.in_capitals:
            text = text.upper()
    text, numbers = restore_numbers(text, sentence.text, spans, number_formats(line.languages))
    return replace(draft, text=sentence.before + text + sentence.after, repaired=(*guessed, *numbers))
