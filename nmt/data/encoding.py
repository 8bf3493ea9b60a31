"""Encoding pairs into a token store, on every core."""

import struct
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

import numpy as np

from nmt.corpus.corpus import Pair
from nmt.data.store import TOKEN_FILES, write_index
from nmt.runtime.workers import parallel_map
from nmt.text.tokenizer import Tokenizer, Tokenizers

_GROUP = 10_000  # pairs
_MOST_WORDS = 400_000  # words that a process caches for each side, in about 70 MB
_TOKEN_BYTES = 4


def write_store(
    folder: Path, read: Callable[[np.ndarray], Iterable[Pair]], chosen: np.ndarray, tokenizers: Tokenizers, longest: int
) -> np.ndarray:
    """Store the `chosen` pairs that have 1 to `longest` tokens on each side. Returns whether each pair was stored.

    `read` gives the pairs that have some indices.
    """
    sides = (
        _Side(tokenizers.source, tokenizers.add_source_special_tokens),
        _Side(tokenizers.target, tokenizers.add_target_special_tokens),
    )

    def encode(first: int) -> tuple[np.ndarray, list[bytes]]:
        indices = first + np.flatnonzero(chosen[first : first + _GROUP])
        pairs = list(read(indices))
        encoded = [side.encode([pair[index] for pair in pairs]) for index, side in enumerate(sides)]
        lengths = np.array([[len(sentence) // _TOKEN_BYTES for sentence in side] for side in encoded], int)
        fits = ((lengths > 0) & (lengths <= longest)).sum(axis=0) == 2
        source, target = (list(compress(side, fits)) for side in encoded)
        return indices[fits], [*sides[0].as_stored(source), *sides[1].as_stored(target)]

    folder.mkdir()
    stored = np.zeros_like(chosen)
    with ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in TOKEN_FILES]
        for indices, parts in parallel_map(encode, range(0, len(chosen), _GROUP)):
            stored[indices] = True
            for file, part in zip(files, parts, strict=True):
                file.write(part)
    write_index(folder)
    return stored


class _Side:
    """Turns one side's sentences into the bytes of their tokens."""

    def __init__(self, tokenizer: Tokenizer, add_special_tokens: Callable[[list[int]], list[int]]) -> None:
        self._tokenizer, self._words = tokenizer, _Words(tokenizer)
        marked = add_special_tokens([-1])
        self._start, self._end = _as_bytes(marked[: marked.index(-1)]), _as_bytes(marked[marked.index(-1) + 1 :])

    def encode(self, sentences: list[str]) -> list[bytes]:
        return [self._encode(sentence) for sentence in sentences]

    def as_stored(self, encoded: list[bytes]) -> tuple[bytes, bytes]:
        """The sentences end to end, with their special tokens, and their lengths."""
        sentences = [self._start + sentence + self._end for sentence in encoded]
        return b"".join(sentences), _as_bytes([len(sentence) // _TOKEN_BYTES for sentence in sentences])

    def _encode(self, sentence: str) -> bytes:
        if self._tokenizer.encodes_words_apart and "▁" not in sentence:  # SentencePiece takes that sign for a space
            return b"".join(map(self._words.__getitem__, sentence.split(" ")))
        return _as_bytes(self._tokenizer.encode_one(sentence))


class _Words(dict[str, bytes]):
    """Each word's tokens. Most words have been met before, and looking one up is far quicker than encoding it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _MOST_WORDS:
            self.clear()
        tokens = self[word] = _as_bytes(self._tokenizer.encode_one(word))
        return tokens


def _as_bytes(numbers: list[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)
