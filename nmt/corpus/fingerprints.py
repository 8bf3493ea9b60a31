"""Knowing a sentence again, whatever its case, punctuation and spacing, without keeping its text."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from nmt.corpus.corpus import Pair
from nmt.runtime.lines import in_groups
from nmt.text.tags import split_tag

_GROUP = 2000
_TABLE = 0x10000  # code points; the rare ones past it all count


def fingerprints(texts: Iterable[str]) -> np.ndarray:
    """A 64-bit hash of each normalized text's letters and digits or, if it has none, of its signs."""
    digests = bytearray()
    for group in in_groups(texts, _GROUP):
        codes = np.frombuffer("\n".join(group).casefold().encode("utf-32-le"), "<u4")
        keys = codes[_counts().take(codes, mode="clip")].tobytes().decode("utf-32-le").split("\n")
        for key, text in zip(keys, group, strict=True):
            digests += hashlib.blake2b((key or text.replace(" ", "")).encode(), digest_size=8).digest()
    return np.frombuffer(digests, "<u8")


def pair_fingerprints(pairs: Sequence[Pair], tags: Sequence[str]) -> np.ndarray:
    """A row for each pair: its source's, without the tag, and its target's."""
    sources = (split_tag(source, tags)[1] if tags else source for source, _ in pairs)
    return np.stack([fingerprints(sources), fingerprints(target for _, target in pairs)], axis=1)


def count_distinct(prints: np.ndarray) -> int:
    """How many different fingerprints these are. For millions, `np.unique` takes several times the memory."""
    ordered = np.sort(prints, axis=None)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def are_among(prints: np.ndarray, few: np.ndarray) -> np.ndarray:
    """As `np.isin`, which would sort a copy of all of `prints`, and so take several times the memory."""
    ordered = np.sort(few, axis=None)
    if not len(ordered):
        return np.zeros(prints.shape, bool)
    parts = np.array_split(prints, 1 + len(prints) // 100_000)
    return np.concatenate([ordered.take(np.searchsorted(ordered, part), mode="clip") == part for part in parts])


@cache
def _counts() -> np.ndarray:
    """For each code point, whether it is part of a fingerprint. The line feed is, since it parts the texts."""
    categories = map(unicodedata.category, map(chr, range(_TABLE)))
    counts = np.array([category[0] in "LMN" or category in ("Cn", "Co") for category in categories])
    counts[ord("\n")] = True
    return counts
