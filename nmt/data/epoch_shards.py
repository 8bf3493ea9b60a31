"""Cutting an epoch into shards, so that memory holds only the pairs that are about to be trained on.

A shard is made of short stretches from all over the corpus, which a disk reads much faster than single pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.runtime.arithmetic import ceil_div

SHARD_PAIRS = 125_000
_STRETCH = 128  # pairs in a row, at most
_LEAST_STRETCHES = 16  # of each corpus in a shard; a small corpus has shorter ones


@dataclass(frozen=True)
class Shard:
    """A part of an epoch. Each list has an entry for each corpus."""

    number: int  # counted over all epochs; it seeds the shard's augmentation and order
    pairs: list[np.ndarray]  # their places in the token store
    weights: list[float]  # how often each of them is trained on within this shard


def count_shards(pairs: int) -> int:
    """The number of shards in an epoch of so many stored pairs."""
    return ceil_div(pairs, SHARD_PAIRS)


def draw_shard(sizes: Sequence[int], weights: Sequence[float], seed: int, number: int, shards: int) -> Shard:
    """One shard of corpora of these sizes. A corpus of weight 3 has each pair in three of an epoch's shards."""
    epoch, place = divmod(number, shards)
    rng = np.random.RandomState([seed, epoch, shards])  # the same for all of an epoch's shards
    place = rng.permutation(shards)[place]
    pairs, own_weights, first = [], [], 0
    for size, weight in zip(sizes, weights, strict=True):
        stretch = min(_STRETCH, max(1, size // (_LEAST_STRETCHES * shards)))
        copies = min(shards, max(1, int(weight)))
        is_here = (rng.permutation(ceil_div(size, stretch)) + place) % shards < copies
        pairs.append(first + np.repeat(is_here, stretch)[:size].nonzero()[0])
        own_weights.append(weight / copies)
        first += size
    return Shard(number, pairs, own_weights)
