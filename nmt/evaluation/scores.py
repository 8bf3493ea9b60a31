"""BLEU and chrF++ from sacreBLEU, on normalized text."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from nmt.checkpoints.info import Scores
from nmt.corpus.references import references_of
from nmt.evaluation.indic import INDIC, indic_tokenizer
from nmt.runtime import compat
from nmt.runtime.errors import UserError, require_extra
from nmt.runtime.lines import in_groups_of_text
from nmt.text.normalize import normalize

T = TypeVar("T")
_LINES_AT_ONCE, _CHARACTERS_AT_ONCE = 500, 50_000  # sacreBLEU takes some 300 bytes a character while it counts


def metrics(tokenize: str) -> dict[str, Any]:
    """sacreBLEU's BLEU and chrF++, by the names that their scores have."""
    if tokenize == "ja-mecab":
        require_extra("japanese", "MeCab", "ipadic", packages="'sacrebleu[ja]'")
    try:
        bleu = BLEU(tokenize={INDIC: "none", "auto": "intl"}.get(tokenize, tokenize), force=True)
    except (RuntimeError, ImportError, OSError, SystemExit) as error:  # it exits if a download fails
        raise UserError(
            f"sacreBLEU cannot set up its tokenizer {tokenize} ({' '.join(str(error).split())[:200]}). "
            "The spBLEU tokenizers download their model on first use, and ko-mecab needs pip install 'sacrebleu[ko]'."
        ) from error
    return {"bleu": bleu, "chrf": CHRF(word_order=2)}


@dataclass(frozen=True)
class Matches:
    """What each metric has counted in each sentence. Any set of the sentences can be scored from the counts' sum."""

    metrics: dict[str, Any]
    counts: dict[str, np.ndarray]  # (sentences, statistics)
    preparation: str = ""  # what was done to the text first, as the signatures should end

    def scores(self) -> Scores:
        """The scores of all the sentences together."""
        values = {name: self.score_of(name, counts.sum(axis=0)) for name, counts in self.counts.items()}
        signatures = {name: f"{metric.get_signature()}{self.preparation}" for name, metric in self.metrics.items()}
        return Scores(values["bleu"], values["chrf"], signatures, len(self.counts["bleu"]))

    def score_of(self, name: str, total: np.ndarray) -> float:
        """The score that a sum of one metric's counts stands for."""
        return compat.score_of_statistics(self.metrics[name], total.tolist())

    def by_sentence(self, name: str) -> list[float]:
        """Each sentence's own score, as sacreBLEU's `sentence_bleu` and `sentence_chrf` compute it."""
        metric = BLEU(tokenize="none", effective_order=True) if name == "bleu" else self.metrics[name]
        return [compat.score_of_statistics(metric, counts) for counts in self.counts[name].tolist()]

    def only(self, sentences: Sequence[int]) -> "Matches":
        """The matches of the sentences with these indices."""
        return replace(self, counts={name: counts[list(sentences)] for name, counts in self.counts.items()})

    @property
    def lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """The words in each translation, and in the reference that is nearest to it in length."""
        return self.counts["bleu"][:, 0], self.counts["bleu"][:, 1]


def count_matches(pairs: Iterable[tuple[str, str]], tokenize: str, language: str = "") -> Matches:
    """Compare translations with their references, both normalized as training text is. No text is kept.

    A pair's second member may be `References`. Only IndicNLP's tokenizer needs the `language`.
    """
    by_name, reference_counts = metrics(tokenize), set[int]()
    prepare, preparation = _preparation(tokenize, language)
    parts: dict[str, list[np.ndarray]] = {name: [] for name in by_name}
    for group in in_groups_of_text(pairs, _characters, _LINES_AT_ONCE, _CHARACTERS_AT_ONCE):
        translations = [prepare(translation) for translation, _ in group]
        references = [[*map(prepare, references_of(target))] for _, target in group]
        reference_counts.update(map(len, references))
        streams = list(zip_longest(*references))
        for name, metric in by_name.items():
            parts[name].append(np.array(compat.sentence_statistics(metric, translations, streams), np.int32))
        compat.forget_tokenized_lines(by_name["bleu"])
    for metric in by_name.values():  # for the signature, which would tell of the last group alone
        metric.num_refs = min(reference_counts) if len(reference_counts) == 1 else -1
    return Matches(by_name, {name: np.concatenate(arrays) for name, arrays in parts.items()}, preparation)


def word_splitter(tokenize: str, language: str = "") -> Callable[[str], list[str]]:
    """What cuts a text into the words that BLEU counts."""
    tokenizer, (prepare, _) = metrics(tokenize)["bleu"].tokenizer, _preparation(tokenize, language)
    return lambda text: tokenizer(prepare(text)).split()


def _preparation(tokenize: str, language: str) -> tuple[Callable[[str], str], str]:
    return indic_tokenizer(language) if tokenize == INDIC else (normalize, "")


def _characters(pair: tuple[str, str]) -> int:
    return max(len(pair[0]), sum(map(len, references_of(pair[1]))))


def score(translations: Sequence[str], references: Sequence[str], tokenize: str) -> Scores:
    """Corpus BLEU and chrF++."""
    return count_matches(zip(translations, references, strict=True), tokenize).scores()


def sample(items: Sequence[T], size: int | None, seed: int = 1) -> list[T]:
    """The same `size` items each time, in their own order; all of them if `size` is None."""
    if size is None or size >= len(items):
        return list(items)
    return [items[index] for index in sorted(random.Random(seed).sample(range(len(items)), size))]
