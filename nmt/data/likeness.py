"""How much each training pair is like the dev set, so that training can favor the kind of text that is wanted.

The training sources are sorted into a few topics. A topic that has more of the dev set's tokens than of the corpus's is
wanted more. Those few shares are all that is taken from the dev set, so no sentence of it can be learned.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.epoch_shards import Shard
from nmt.data.ragged import Ragged
from nmt.data.store import TokenStore

LIKENESS_FILE = "likeness.npy"
_TOPICS = 24
_ROUNDS = 20
_SAMPLE = 120_000  # pairs that the topics are learned from
_CHUNK = 100_000  # pairs that are judged at a time
_DOUBT = 50  # so many dev sentences are imagined that are just like the corpus, so that a small dev set counts less


class _Topics:
    """A mixture of unigram language models, fitted by expectation-maximization."""

    def __init__(self, sentences: Ragged, vocabulary: int) -> None:
        tokens = torch.from_numpy(sentences.tokens).long()
        owners = torch.from_numpy(sentences.sentence_at(np.arange(len(tokens))))
        frequencies = torch.bincount(tokens, minlength=vocabulary).double() + 1
        prior = vocabulary * frequencies[:, None] / frequencies.sum()  # keeps each topic near the whole corpus
        # The sentences that each token is in, so that a topic's counts are one sum for each token.
        owners, firsts = owners[tokens.argsort(stable=True)], (frequencies - 1).cumsum(0) - (frequencies - 1)

        memberships = torch.from_numpy(np.random.RandomState(0).dirichlet(np.ones(_TOPICS), len(sentences.lengths)))
        for _ in range(_ROUNDS):
            counts = F.embedding_bag(owners, memberships, firsts.long(), mode="sum") + prior
            self._token_scores = (counts / counts.sum(dim=0)).log()
            self._topic_scores = memberships.mean(dim=0).log()
            memberships = self.memberships(sentences)

    def memberships(self, sentences: Ragged) -> Tensor:
        """(sentences, topics): the chance that each sentence is of each topic."""
        tokens, starts = torch.from_numpy(sentences.tokens).long(), torch.from_numpy(sentences.starts)
        return (F.embedding_bag(tokens, self._token_scores, starts, mode="sum") + self._topic_scores).softmax(dim=1)

    def shares(self, sentences: Ragged) -> Tensor:
        """Each topic's share of these sentences' tokens."""
        lengths = torch.from_numpy(sentences.lengths).double()
        return lengths @ self.memberships(sentences) / lengths.sum()


def likeness_to_dev(train: TokenStore, dev: TokenStore, vocabulary: int) -> np.ndarray:
    """For each pair, how many times as common its topic is in the dev set as in the corpus."""
    sample, _ = train.gather(np.sort(train.shuffled(_SAMPLE)))
    topics = _Topics(sample, vocabulary)
    ratios = topics.shares(dev.ragged(0, len(dev))[0]) / topics.shares(sample).clamp(min=1 / _SAMPLE)
    ratios = (len(dev) * ratios + _DOUBT) / (len(dev) + _DOUBT)
    chunks = (train.ragged(first, first + _CHUNK)[0] for first in range(0, len(train), _CHUNK))
    return np.concatenate([(topics.memberships(chunk) @ ratios).numpy().astype("<f2") for chunk in chunks])


def resampled(shard: Shard, likeness: np.ndarray, power: float, seed: int) -> Shard:
    """About as many pairs, each in proportion to its likeness to this power. A weight of 1.3 is once, or twice."""
    rng = np.random.RandomState([seed, shard.number, 0, 2])
    weights = [likeness[own].astype(np.float64) ** power for own in shard.pairs]
    mean = np.concatenate(weights).mean()
    counts = [(own / mean + rng.random_sample(len(own))).astype(np.int64) for own in weights]
    return replace(shard, pairs=[np.repeat(own, count) for own, count in zip(shard.pairs, counts, strict=True)])
