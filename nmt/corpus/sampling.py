"""A corpus's `sample`: some of its pairs, drawn from all of it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from nmt.corpus.corpus import Corpus, Entry, Log


def sampled(corpus: Corpus, size: int) -> Corpus:
    """Up to `size` pairs, in the corpus's order. It is read twice, first to count it, so no text is held."""

    def entries(log: Log) -> Iterator[Entry]:
        count = sum(1 for _ in corpus.entries(lambda note: None))
        # Not run.seed: runs that differ by their seed should share one corpus.
        chosen = np.random.RandomState(0).permutation(count) < size
        log(f"{corpus.name}: a sample of {min(size, count):,} of its {count:,} pairs")
        return compress(corpus.entries(log), chosen)

    return replace(corpus, entries=entries)
