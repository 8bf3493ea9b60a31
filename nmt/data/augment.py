"""An epoch's text: the stored pairs joined, with placeholders, noise and subword dropout, drawn anew from the seed."""

from collections.abc import Callable

import numpy as np
import regex
import torch

from nmt.config import Config
from nmt.data.epoch_shards import Shard
from nmt.data.joining import Joiner
from nmt.data.placeholders import PlaceholderNoise
from nmt.data.prepare import Prepared
from nmt.data.ragged import Ragged, ranges
from nmt.data.store import TokenStore
from nmt.text.tokenizer import Tokenizer

_CHUNK = 20_000  # pairs at a time; it is a part of what an epoch's text depends on
_SPLIT_ROUNDS = 3
_LONG_WORD = regex.compile(r"[\p{L}\p{M}]{4,}\p{P}?")
_FINAL_PUNCTUATION = regex.compile(r"▁?[\p{Sentence_Terminal}|]")
_NOTHING = np.zeros(0, dtype=np.int64)


class Augmenter:
    """Makes each shard's pairs. They depend only on the corpus, the settings, the seed and the shard's number."""

    def __init__(self, config: Config, data: Prepared) -> None:
        self._settings = config.augment
        self._subword_dropout = config.tokenizer.dropout
        self._seed = config.run.seed
        self._data = data
        source, target = data.tokenizers.source, data.tokenizers.target
        special_tokens = data.tokenizers.add_source_special_tokens([]), data.tokenizers.add_target_special_tokens([])
        self._longest = [len(added) + config.data.max_length for added in special_tokens]
        self._stops = (_final_punctuation(source), _final_punctuation(target)) if self._settings.unpunctuated else ()
        self._joiner = Joiner(config, data.tokenizers, self._longest) if self._settings.joined else None
        self._halves = (_halves(source), _halves(target)) if self._subword_dropout else None
        self._placeholders = None
        if self._settings.placeholders and data.has_links:
            self._placeholders = PlaceholderNoise(data.tokenizers, self._settings.placeholders)

    def pairs_of(self, shard: Shard, check: Callable[[], None] = lambda: None) -> TokenStore:
        """A shard's pairs, corpus by corpus. `check` is called often, and may raise to stop the work."""
        pairs = np.concatenate(shard.pairs)
        corpus = np.repeat(np.arange(len(shard.pairs)), [len(own) for own in shard.pairs])
        columns: list[list[np.ndarray]] = [[], [], [], [], []]
        for first in range(0, len(pairs), _CHUNK):
            check()
            chunk, rng = slice(first, first + _CHUNK), np.random.RandomState([self._seed, shard.number, first, 1])
            source, target, corpora = self._chunk(pairs[chunk], corpus[chunk], rng)
            arrays = source.tokens, source.lengths, target.tokens, target.lengths, corpora
            for column, array in zip(columns, arrays, strict=True):
                column.append(array.astype(np.int32))
        *sides, corpus = map(np.concatenate, columns)
        return TokenStore.of([*map(torch.from_numpy, sides)], np.bincount(corpus, minlength=len(shard.pairs)).tolist())

    def _chunk(
        self, pairs: np.ndarray, corpus: np.ndarray, rng: np.random.RandomState
    ) -> tuple[Ragged, Ragged, np.ndarray]:
        if self._joiner:  # each pair gets a random neighbor from its own corpus
            pairs = pairs[np.lexsort((rng.random_sample(len(pairs)), corpus))]
        source, target, links = self._data.read(pairs)
        if self._joiner:
            source, target, links, corpus = self._joiner(source, target, links, corpus, rng)
        stored = source, target
        if self._placeholders:  # before the other changes, while the links still fit
            source, target = self._placeholders(source, target, links, rng)
        if self._settings.unpunctuated:
            source, target = self._without_final_punctuation(source, target, rng)
        if self._settings.typos:
            source = with_typos(source, self._data.tokenizers.source, self._settings.typos, rng)
        if self._halves:
            source = split_subwords(source, self._halves[0], self._subword_dropout, rng)
            target = split_subwords(target, self._halves[1], self._subword_dropout, rng)
        too_long = (source.lengths > self._longest[0]) | (target.lengths > self._longest[1])
        return source.where(too_long, stored[0]), target.where(too_long, stored[1]), corpus

    def _without_final_punctuation(
        self, source: Ragged, target: Ragged, rng: np.random.RandomState
    ) -> tuple[Ragged, Ragged]:
        chosen = rng.random_sample(len(source.lengths)) < self._settings.unpunctuated
        for side, stops in zip((source, target), self._stops, strict=True):
            chosen &= stops[side.tokens[side.ends - 2]] & (side.lengths > 3)  # the last is the end token
        return (
            source.edited(source.ends[chosen] - 2, _NOTHING, _NOTHING),
            target.edited(target.ends[chosen] - 2, _NOTHING, _NOTHING),
        )


def _final_punctuation(tokenizer: Tokenizer) -> np.ndarray:
    """For each subword, whether it is a sign that ends a sentence."""
    return np.array([bool(_FINAL_PUNCTUATION.fullmatch(subword)) for subword in tokenizer.subwords()])


def with_typos(sentences: Ragged, tokenizer: Tokenizer, share: float, rng: np.random.RandomState) -> Ragged:
    """In a share of the sentences, one word has a letter dropped, doubled, or swapped with the next."""
    chosen = (rng.random_sample(len(sentences.lengths)) < share).nonzero()[0]
    removed: list[int] = []
    before: list[int] = []
    inserted: list[int] = []
    for start, end, draws in zip(
        sentences.starts[chosen], sentences.ends[chosen], rng.random_sample((len(chosen), 3)), strict=True
    ):
        tokens = sentences.tokens[start : end - 1].tolist()
        bounds = [*(index for index, token in enumerate(tokens) if tokenizer.starts_word(token)), len(tokens)]
        index = int(draws[0] * (len(bounds) - 1))
        first, last = bounds[index], bounds[min(index + 1, len(bounds) - 1)]
        word = tokenizer.decode(tokens[first:last])
        if misspelt := _misspelt(word, draws[1], draws[2]):
            subwords = tokenizer.encode_one(misspelt)
            removed += range(start + first, start + last)
            before += [start + first] * len(subwords)
            inserted += subwords
    return sentences.edited(*(np.array(values, dtype=np.int64) for values in (removed, before, inserted)))


def _misspelt(word: str, where: float, how: float) -> str | None:
    """None for a short word, or one with anything but letters before its last character."""
    if not _LONG_WORD.fullmatch(word):
        return None
    place = 1 + int(where * (len(word) - 3))
    head, letter, following, tail = word[:place], word[place], word[place + 1], word[place + 2 :]
    return head + (following, letter + letter + following, following + letter)[int(how * 3)] + tail


def split_subwords(sentences: Ragged, halves: np.ndarray, rate: float, rng: np.random.RandomState) -> Ragged:
    """Subword dropout (after Provilkov et al., 2020): undo a subword's last merge, and then perhaps its halves' own."""
    places = np.arange(len(sentences.tokens))
    for _ in range(_SPLIT_ROUNDS):
        places = places[(rng.random_sample(len(places)) < rate) & (halves[sentences.tokens[places], 0] >= 0)]
        sentences = sentences.edited(places, np.repeat(places, 2), halves[sentences.tokens[places]].ravel())
        places = ranges(places + np.arange(len(places)), np.full(len(places), 2))  # where the halves now are
    return sentences


def _halves(tokenizer: Tokenizer) -> np.ndarray:
    """For each subword, the two that it was merged from, or -1 twice. A tag or a special token is never split."""
    ids = {
        subword: token for token, subword in enumerate(tokenizer.subwords()) if not regex.fullmatch("▁?<.+>", subword)
    }
    special = set(tokenizer.never_generated)
    ids = {subword: token for subword, token in ids.items() if token not in special}
    halves = np.full((tokenizer.size, 2), -1)
    for subword, token in ids.items():
        ways = [
            (subword[:cut], subword[cut:])
            for cut in range(1, len(subword))
            if subword[:cut] in ids and subword[cut:] in ids
        ]
        if ways:  # BPE numbers its subwords in the order of their merges, but puts single characters last
            left, right = min(ways, key=lambda way: max(ids[half] if len(half) > 1 else 0 for half in way))
            halves[token] = ids[left], ids[right]
    return halves
