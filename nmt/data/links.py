"""Links: in each pair, the numbers and words of the source that can be pointed to in the target.

A number or a code links to its copy, and a word to the one that it most often comes with. Training replaces both ends
of a link with one placeholder, and so teaches the model to carry a placeholder to the right place.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import regex

from nmt.data.ragged import Ragged, ranges
from nmt.data.store import TokenStore
from nmt.runtime.arithmetic import ceil_div
from nmt.runtime.workers import parallel_map
from nmt.text.tokenizer import Tokenizer, Tokenizers

LINKS_FILE = "links.npy"
# The starts and lengths count tokens within each sentence.
LINK = np.dtype(
    [
        ("pair", "<i4"),
        ("source_start", "<i2"),
        ("source_length", "<i2"),
        ("target_start", "<i2"),
        ("target_length", "<i2"),
        ("is_number", "?"),
    ]
)

_OTHER, _LETTERS, _DIGITS, _SEPARATOR = range(4)  # the kinds of subword
_CHUNK, _STRETCH = 20_000, 1000  # pairs that are linked at a time, and that are sampled together
_LEXICON_PAIRS, _LEXICON_WORDS = 150_000, 60  # the sample that the lexicon is learned from, and a side's most words
_COMMONEST = 0.05  # of the pairs; a word in more of them is a function word, unless its partner is very sure
_LEAST_COUNT, _LEAST_DICE, _SURE_DICE = 3, 0.25, 0.9
_BASE = np.uint64(0x9E3779B97F4A7C15)  # for hashing, modulo 2**64


@dataclass(frozen=True)
class _Words:
    """The words and numbers of many sentences."""

    sentence: np.ndarray
    start: np.ndarray
    length: np.ndarray
    key: np.ndarray  # a hash of the text, in lower case and with ASCII digits
    is_number: np.ndarray


def write_links(path: Path, store_folder: Path, tokenizers: Tokenizers) -> None:
    """Save every pair's links as one array, in the order of the pairs and of the source's words."""
    finders = _WordFinder(tokenizers.source), _WordFinder(tokenizers.target)
    size = len(TokenStore.open(store_folder))

    def words(first: int, end: int) -> tuple[_Words, _Words]:
        source, target = TokenStore.open(store_folder).ragged(first, end)  # mapped anew, so its pages do not pile up
        return finders[0].words(source), finders[1].words(target)

    def link(first: int) -> np.ndarray:
        return _link(*words(first, first + _CHUNK), lexicon, first)

    # The sample is of short stretches from all over the corpus, which may be in order of its sources.
    stride = _STRETCH * ceil_div(size, _LEXICON_PAIRS)
    lexicon = _learn_lexicon([words(first, first + _STRETCH) for first in range(0, size, stride)])
    with path.open("wb") as file:
        header = np.lib.format.header_data_from_array_1_0(np.empty(0, LINK))
        np.lib.format.write_array_header_1_0(file, header)  # NumPy leaves room in it for any length
        written = sum(file.write(links.tobytes()) for links in parallel_map(link, range(0, size, _CHUNK)))
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header | {"shape": (written // LINK.itemsize,)})


def read_links(path: Path, pairs: np.ndarray) -> np.ndarray:
    """The stored links of these pairs, which are numbered anew from 0. There are none without the file."""
    links = np.load(path, mmap_mode="r") if path.exists() else np.zeros(0, LINK)
    starts, ends = _bisect(links["pair"], pairs), _bisect(links["pair"], pairs + 1)
    own = np.array(links[ranges(starts, ends - starts)])
    own["pair"] = np.repeat(np.arange(len(pairs)), ends - starts)
    return own


def _bisect(column: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`np.searchsorted`, which would first copy the whole of a column that is mapped from a file."""
    below = np.zeros(len(values), dtype=np.int64)  # how many entries are known to be less than each value
    for power in reversed(range(len(column).bit_length())):
        trial = np.minimum(below + 2**power, len(column))
        below = np.where(column[trial - 1] < values, trial, below)
    return below


class _WordFinder:
    """Finds words in tokens, from a table of what each subword is."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        subwords = tokenizer.subwords()
        texts = [
            regex.sub(r"\d", lambda digit: str(int(digit[0])), subword.lstrip("▁").lower()) for subword in subwords
        ]
        self.after_space = np.array([subword.startswith("▁") for subword in subwords])
        self.kind = np.array([_kind(text) for text in texts])
        self.size = np.array([len(text) for text in texts])
        self.hash = np.array([_hash(text) for text in texts], dtype=np.uint64)

    def words(self, sentences: Ragged) -> _Words:
        tokens = sentences.tokens
        kind, after_space = self.kind[tokens], self.after_space[tokens]
        digits = kind == _DIGITS
        within_number = (kind == _SEPARATOR) & ~after_space & np.roll(digits, 1) & np.roll(digits & ~after_space, -1)
        kind[within_number] = _DIGITS  # as in 2.5
        begins = after_space | (kind != np.roll(kind, 1))
        begins[sentences.starts] = True
        starts = begins.nonzero()[0]
        lengths = np.diff(starts, append=len(tokens))

        # A word's hash is the same however it is cut: each subword's is shifted by the characters before it.
        characters = self.size[tokens].cumsum() - self.size[tokens]
        shifts = (characters - np.repeat(characters[starts], lengths)).astype(np.uint64)
        keys = np.add.reduceat(self.hash[tokens] * _BASE**shifts, starts)
        is_word = np.isin(kind[starts], (_LETTERS, _DIGITS))
        starts, sentence = starts[is_word], sentences.sentence_at(starts[is_word])
        return _Words(
            sentence, starts - sentences.starts[sentence], lengths[is_word], keys[is_word], kind[starts] == _DIGITS
        )


def _kind(text: str) -> int:
    if regex.fullmatch(r"[\p{L}\p{M}\u200c\u200d]+|<0x[89a-f].>", text):  # such a byte is a part of a rare letter
        return _LETTERS
    if regex.fullmatch(r"[\d.,:]*\d", text):
        return _DIGITS
    return _SEPARATOR if text in (".", ",", ":") else _OTHER


def _hash(text: str) -> int:
    return sum(zlib.crc32(letter.encode()) * int(_BASE) ** place for place, letter in enumerate(text)) % 2**64


def _learn_lexicon(sample: list[tuple[_Words, _Words]]) -> tuple[np.ndarray, np.ndarray]:
    """Sorted source keys, and each one's target key: the words that are each other's best by the Dice coefficient."""
    source_sentence, source, source_keys, source_counts = _distinct_words([words for words, _ in sample])
    target_sentence, target, target_keys, target_counts = _distinct_words([words for _, words in sample])
    if not len(source) or not len(target):
        return source_keys[:0], target_keys[:0]
    # Every source word with every target word of its pair, if their counts are near enough for a high Dice.
    first = np.searchsorted(target_sentence, source_sentence, side="left")
    partners = np.minimum(np.searchsorted(target_sentence, source_sentence, side="right") - first, _LEXICON_WORDS)
    codes = []
    for part in np.array_split(np.arange(len(source)), ceil_div(len(source), 100_000)):
        left, right = np.repeat(source[part], partners[part]), target[ranges(first[part], partners[part])]
        counts = np.stack([source_counts[left], target_counts[right]])
        possible = 2 * counts.min(axis=0) >= _LEAST_DICE * counts.sum(axis=0)
        codes.append((left * len(target_keys) + right)[possible])
    code, together = np.unique(np.concatenate(codes), return_counts=True)
    left, right = np.divmod(code, len(target_keys))
    dice = 2 * together / (source_counts[left] + target_counts[right])

    best_left, best_right = np.zeros(len(source_keys)), np.zeros(len(target_keys))
    np.maximum.at(best_left, left, dice)
    np.maximum.at(best_right, right, dice)
    pairs = len(np.unique(source_sentence))
    least = np.where(source_counts[left] > _COMMONEST * pairs, _SURE_DICE, _LEAST_DICE)
    chosen = (dice == best_left[left]) & (dice == best_right[right]) & (dice >= least) & (together >= _LEAST_COUNT)
    left, firsts = np.unique(left[chosen], return_index=True)
    return source_keys[left], target_keys[right[chosen][firsts]]


def _distinct_words(sample: list[_Words]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each sentence's words, once each, as (sentence, word); then each word's key, and its number of sentences."""
    sentence = np.concatenate(
        [words.sentence[~words.is_number] + _STRETCH * index for index, words in enumerate(sample)]
    )
    keys, word = np.unique(np.concatenate([words.key[~words.is_number] for words in sample]), return_inverse=True)
    sentence, word = np.divmod(np.unique(sentence * len(keys) + word), max(1, len(keys)))
    counts = np.bincount(word, minlength=len(keys))
    known = counts[word] >= _LEAST_COUNT
    return sentence[known], word[known], keys, counts


def _link(source: _Words, target: _Words, lexicon: tuple[np.ndarray, np.ndarray], first_pair: int) -> np.ndarray:
    """Link each source word whose partner stands exactly once in the target, and is wanted by no other word."""
    wanted = source.key.copy()
    known = np.isin(source.key, lexicon[0])
    wanted[known] = lexicon[1][np.searchsorted(lexicon[0], source.key[known])]
    source_codes, source_words = _once_in_sentence(source.sentence, wanted)
    target_codes, target_words = _once_in_sentence(target.sentence, target.key)
    _, left, right = np.intersect1d(source_codes, target_codes, assume_unique=True, return_indices=True)
    order = np.argsort(source_words[left])
    left, right = source_words[left][order], target_words[right][order]
    same_pair = source.sentence[left] == target.sentence[right]  # hashes can collide
    left, right = left[same_pair], right[same_pair]

    links = np.empty(len(left), LINK)
    links["pair"] = source.sentence[left] + first_pair
    links["source_start"], links["source_length"] = source.start[left], source.length[left]
    links["target_start"], links["target_length"] = target.start[right], target.length[right]
    links["is_number"] = source.is_number[left]
    return links


def _once_in_sentence(sentence: np.ndarray, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each (sentence, key) that occurs once, and which word that is."""
    codes, words, counts = np.unique(key * _BASE + sentence.astype(np.uint64), return_index=True, return_counts=True)
    return codes[counts == 1], words[counts == 1]
