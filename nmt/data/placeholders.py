"""Putting placeholders into training pairs, so that the model learns to carry them from source to target."""

import numpy as np
import regex

from nmt.data.ragged import Ragged, ranges
from nmt.text.marks import PLACEHOLDERS
from nmt.text.tokenizer import Tokenizer, Tokenizers

_PREFIX = regex.compile(r"<s>|▁<[\w-]+>")  # the start token, or a tag
_NUMBERS = 0.85  # of linked numbers, in any pair; the rest keep a model able to read digits, as its exports must
# In a pair that is chosen: the share of links that are replaced, or wrapped as by markup, or get one before them.
_REPLACED, _WRAPPED, _PRECEDED = 0.35, 0.08, 0.1
_AT_START, _AT_END = 0.1, 0.25  # how often such a pair gets one at its edges

# One placeholder. On each side it goes before token `start` of the sentence, in place of `length` tokens.
_EDIT = np.dtype([(name, "<i8") for name in ("pair", "source_start", "source_length", "target_start", "target_length")])


class PlaceholderNoise:
    """Replaces both ends of some links with a placeholder, and inserts others on both sides."""

    def __init__(self, tokenizers: Tokenizers, share: float) -> None:
        self._share = share
        self._source, self._target = _Side(tokenizers.source, "source"), _Side(tokenizers.target, "target")

    def __call__(
        self, source: Ragged, target: Ragged, links: np.ndarray, rng: np.random.RandomState
    ) -> tuple[Ragged, Ragged]:
        """The pairs, with placeholders. The links count pairs from the first of these."""
        chosen = rng.random_sample(len(source.lengths)) < self._share
        edits = np.concatenate(
            [self._at_links(source, target, links, chosen, rng), self._at_edges(source, target, chosen, rng)]
        )
        edits = edits[np.lexsort((edits["source_length"], edits["source_start"], edits["pair"]))]
        # A pair's placeholders follow each other in the source's order, as in translating, but start anywhere.
        rank = np.arange(len(edits)) - np.searchsorted(edits["pair"], edits["pair"])
        first = rng.randint(len(PLACEHOLDERS), size=len(chosen))
        edits, rank = edits[rank < len(PLACEHOLDERS)], rank[rank < len(PLACEHOLDERS)]
        numbers = (first[edits["pair"]] + rank) % len(PLACEHOLDERS)
        return self._source.apply(source, edits, numbers), self._target.apply(target, edits, numbers)

    def _at_links(
        self, source: Ragged, target: Ragged, links: np.ndarray, chosen: np.ndarray, rng: np.random.RandomState
    ) -> np.ndarray:
        draw = rng.random_sample(len(links))
        edits = links[list(_EDIT.names or ())].astype(_EDIT)
        is_word = chosen[links["pair"]] & ~links["is_number"]
        replaced = np.where(links["is_number"], draw < _NUMBERS, is_word & (draw < _REPLACED))
        spaced = is_word & ~replaced & self._source.after_space(source, edits) & self._target.after_space(target, edits)
        wrapped = spaced & (draw < _REPLACED + _WRAPPED)
        preceded = spaced & (draw < _REPLACED + _WRAPPED + _PRECEDED)  # the wrapped ones too

        before, after = edits[preceded], edits[wrapped]
        for side in ("source", "target"):
            after[f"{side}_start"] += after[f"{side}_length"]
            before[f"{side}_length"] = after[f"{side}_length"] = 0
        return np.concatenate([edits[replaced], after, before])

    def _at_edges(self, source: Ragged, target: Ragged, chosen: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        at_start, at_end = np.zeros((2, len(chosen)), _EDIT)
        at_start["pair"] = at_end["pair"] = np.arange(len(chosen))
        at_start["source_start"] = self._source.first_word(source)
        at_start["target_start"] = self._target.first_word(target)
        at_end["source_start"], at_end["target_start"] = source.lengths - 1, target.lengths - 1
        draws = rng.random_sample((2, len(chosen)))
        return np.concatenate([at_start[chosen & (draws[0] < _AT_START)], at_end[chosen & (draws[1] < _AT_END)]])


class _Side:
    """What the source's or the target's subwords are."""

    def __init__(self, tokenizer: Tokenizer, name: str) -> None:
        subwords = tokenizer.subwords()
        self._name = name
        self._space = subwords.index("▁")
        self._placeholders = np.array(tokenizer.placeholders)
        self._after_space = np.array([subword.startswith("▁") for subword in subwords])
        self._is_prefix = np.array([bool(_PREFIX.fullmatch(subword)) for subword in subwords])

    def after_space(self, sentences: Ragged, edits: np.ndarray) -> np.ndarray:
        return self._after_space[sentences.tokens[self._places(sentences, edits)]]

    def first_word(self, sentences: Ragged) -> np.ndarray:
        """After the start token and the tag, if there are such."""
        first = self._is_prefix[sentences.tokens[sentences.starts]].astype(np.int64)
        return first + self._is_prefix[sentences.tokens[sentences.starts + first]]

    def apply(self, sentences: Ragged, edits: np.ndarray, numbers: np.ndarray) -> Ragged:
        """A placeholder token has no space, so one that begins a word needs a space token before it."""
        order = np.argsort(edits[f"{self._name}_length"] > 0, kind="stable")  # what is inserted comes before a word
        edits, numbers = edits[order], numbers[order]
        places, lengths = self._places(sentences, edits), edits[f"{self._name}_length"]
        needs_space = (lengths == 0) | self.after_space(sentences, edits)
        tokens = np.stack([np.full(len(edits), self._space), self._placeholders[numbers]], axis=1)
        used = np.stack([needs_space, np.ones(len(edits), dtype=bool)], axis=1)
        return sentences.edited(ranges(places, lengths), np.repeat(places, used.sum(axis=1)), tokens[used])

    def _places(self, sentences: Ragged, edits: np.ndarray) -> np.ndarray:
        return sentences.starts[edits["pair"]] + edits[f"{self._name}_start"]
