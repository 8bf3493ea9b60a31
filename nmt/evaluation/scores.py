"""BLEU and chrF++ from sacreBLEU, on normalized text."""

import random
from collections.abc import Sequence
from typing import Any, TypeVar

from sacrebleu.metrics import BLEU, CHRF

from nmt.checkpoints.info import Scores
from nmt.text.normalize import normalize

T = TypeVar("T")


def metrics(tokenize: str) -> dict[str, Any]:
    """sacreBLEU's BLEU and chrF++, by the names that their scores have."""
    return {"bleu": BLEU(tokenize=tokenize, force=True), "chrf": CHRF(word_order=2)}


def score(translations: Sequence[str], references: Sequence[str], tokenize: str) -> Scores:
    """Corpus BLEU and chrF++, after both sides are normalized as training text is."""
    # sacreBLEU itself scores lists of unequal length without complaint.
    pairs = [(normalize(mine), normalize(theirs)) for mine, theirs in zip(translations, references, strict=True)]
    hypotheses, streams = [mine for mine, _ in pairs], [[theirs for _, theirs in pairs]]
    bleu, chrf = metrics(tokenize).values()
    return Scores(
        bleu.corpus_score(hypotheses, streams).score,
        chrf.corpus_score(hypotheses, streams).score,
        {"bleu": str(bleu.get_signature()), "chrf": str(chrf.get_signature())},
        len(pairs),
    )


def sample(items: Sequence[T], size: int | None, seed: int = 1) -> list[T]:
    """The same `size` items each time, in their own order; all of them if `size` is None."""
    if size is None or size >= len(items):
        return list(items)
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), size))]
