"""Joining two training pairs into one. A model that has seen only short sentences stops halfway through a long one."""

import numpy as np

from nmt.config import Config, corpus_specs
from nmt.data.ragged import Ragged, ranges
from nmt.text.tags import marker
from nmt.text.tokenizer import Tokenizers

_NOTHING = np.zeros(0, dtype=np.int64)


class Joiner:
    """Appends some pairs to the pair before them, if both are of one corpus and the result is not too long."""

    def __init__(self, config: Config, tokenizers: Tokenizers, longest: list[int]) -> None:
        """`longest` is the most tokens in a source and in a target, special tokens included."""
        self._share = config.augment.joined
        self._longest = longest
        # How many tokens come before the text. A source's tag counts, so there is a number for each corpus.
        tags = [
            tokenizers.source.encode_one(marker(one.tag)) if one.tag else [] for one in corpus_specs(config.data.train)
        ]
        self._source_prefixes = np.array([len(tokenizers.add_source_special_tokens(tag)) - 1 for tag in tags])
        self._target_prefix = len(tokenizers.target.start)

    def __call__(
        self, source: Ragged, target: Ragged, links: np.ndarray, corpus: np.ndarray, rng: np.random.RandomState
    ) -> tuple[Ragged, Ragged, np.ndarray, np.ndarray]:
        """The sources, targets, links and corpus numbers of the pairs that result."""
        prefixes = self._source_prefixes[corpus], np.full(len(corpus), self._target_prefix)
        appended = np.zeros(len(corpus), dtype=bool)
        appended[1::2] = rng.random_sample(len(corpus) // 2) < self._share
        appended &= corpus == np.roll(corpus, 1)

        # How far each sentence would move: past the one before it, less that one's end token and its own prefix.
        shifts = [
            np.roll(side.lengths, 1) - 1 - prefix for side, prefix in zip((source, target), prefixes, strict=True)
        ]
        for side, shift, longest in zip((source, target), shifts, self._longest, strict=True):
            appended &= side.lengths + shift <= longest

        links = links.copy()
        links["source_start"] += (shifts[0] * appended)[links["pair"]]
        links["target_start"] += (shifts[1] * appended)[links["pair"]]
        links["pair"] -= appended.cumsum()[links["pair"]]
        return _joined(source, appended, prefixes[0]), _joined(target, appended, prefixes[1]), links, corpus[~appended]


def _joined(sentences: Ragged, appended: np.ndarray, prefixes: np.ndarray) -> Ragged:
    """Remove the end token and the prefix that stand between two sentences, and count the two as one."""
    between = ranges(sentences.starts[appended] - 1, prefixes[appended] + 1)
    cut = sentences.edited(between, _NOTHING, _NOTHING)
    return Ragged(cut.tokens, np.add.reduceat(cut.lengths, (~appended).nonzero()[0]))
