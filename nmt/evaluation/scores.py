"""BLEU and chrF++ from sacreBLEU, on normalized text."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from nmt.checkpoints.info import Scores
from nmt.runtime import compat
from nmt.runtime.lines import in_groups_of_text
from nmt.text.normalize import normalize

T = TypeVar("T")
_LINES_AT_ONCE, _CHARACTERS_AT_ONCE = 500, 50_000  # sacreBLEU takes some 300 bytes a character while it counts


def metrics(tokenize: str) -> dict[str, Any]:
    """sacreBLEU's BLEU and chrF++, by the names that their scores have."""
    return {"bleu": BLEU(tokenize=tokenize, force=True), "chrf": CHRF(word_order=2)}


@dataclass(frozen=True)
class Matches:
    """What each metric has counted in each sentence. Any set of the sentences can be scored from the counts' sum."""

    metrics: dict[str, Any]
    counts: dict[str, np.ndarray]  # (sentences, statistics)

    def scores(self) -> Scores:
        """The scores of all the sentences together."""
        values = {name: self.score_of(name, counts.sum(axis=0)) for name, counts in self.counts.items()}
        signatures = {name: str(metric.get_signature()) for name, metric in self.metrics.items()}
        return Scores(values["bleu"], values["chrf"], signatures, len(self.counts["bleu"]))

    def score_of(self, name: str, total: np.ndarray) -> float:
        """The score that a sum of one metric's counts stands for."""
        return compat.score_of_statistics(self.metrics[name], total.tolist())


def count_matches(pairs: Iterable[tuple[str, str]], tokenize: str) -> Matches:
    """Compare translations with their references, both normalized as training text is. No text is kept."""
    by_name = metrics(tokenize)
    parts: dict[str, list[np.ndarray]] = {name: [] for name in by_name}
    for group in in_groups_of_text(pairs, lambda pair: max(map(len, pair)), _LINES_AT_ONCE, _CHARACTERS_AT_ONCE):
        translations = [normalize(translation) for translation, _ in group]
        references = [normalize(reference) for _, reference in group]
        for name, metric in by_name.items():
            parts[name].append(np.array(compat.sentence_statistics(metric, translations, references), np.int32))
        compat.forget_tokenized_lines(by_name["bleu"])
    return Matches(by_name, {name: np.concatenate(arrays) for name, arrays in parts.items()})


def score(translations: Sequence[str], references: Sequence[str], tokenize: str) -> Scores:
    """Corpus BLEU and chrF++."""
    return count_matches(zip(translations, references, strict=True), tokenize).scores()


def sample(items: Sequence[T], size: int | None, seed: int = 1) -> list[T]:
    """The same `size` items each time, in their own order; all of them if `size` is None."""
    if size is None or size >= len(items):
        return list(items)
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), size))]
