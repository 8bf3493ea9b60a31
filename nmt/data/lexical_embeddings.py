"""Initial embeddings computed from co-occurrence counts, in seconds: `model.init=lexical`.

Target tokens that are used alike start near each other, and each source token starts near its translations.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.lexical_table import LexicalTable
from nmt.data.store import TokenStore

_SAMPLE = 150_000  # pairs that neighbors are counted in
_MOST_DIMENSIONS = 256
_CONTEXT_SMOOTHING = 0.75  # as in word2vec; it keeps rare contexts from counting too much
# The cosine between an embedding and what was found for it. The rest stays random, so that like tokens still differ.
_TARGET_COSINE, _SOURCE_COSINE = 0.7, 0.9


@torch.no_grad()
def move_embeddings(source: Tensor, target: Tensor, store: TokenStore, table: LexicalTable) -> None:
    """Change random embeddings, whose rows have a length of about 1. The two matrices may be one."""
    translations = table.matrix(len(source), len(target))
    contexts = _contexts(store, translations)
    _move(target, _principal_directions(contexts, target.shape[1]), _TARGET_COSINE)
    _move(source, translations @ target, _SOURCE_COSINE)


def _move(embeddings: Tensor, directions: Tensor, cosine: float) -> None:
    known = directions.norm(dim=1) > 0
    embeddings[known] = cosine * F.normalize(directions[known], dim=1) + (1 - cosine**2) ** 0.5 * embeddings[known]


def _contexts(store: TokenStore, translations: Tensor) -> Tensor:
    """A sparse row for each target token: what follows it, what comes before it, and what it translates."""
    source_size, size = translations.shape
    source, target = store.gather(np.sort(np.random.RandomState(0).permutation(len(store))[:_SAMPLE]))
    bigrams, counts = np.unique(target.tokens[:-1].astype(np.int64) * size + target.tokens[1:], return_counts=True)
    following = _sparse(torch.from_numpy(np.stack(np.divmod(bigrams, size))), torch.from_numpy(counts), (size, size))

    frequencies = torch.from_numpy(np.bincount(source.tokens, minlength=source_size))
    places = translations.indices()
    translated = _sparse(places.flip(0), translations.values() * frequencies[places[0]], (size, source_size))
    return torch.cat([_positive_pmi(counts.coalesce()) for counts in (following, following.T, translated)], dim=1)


def _positive_pmi(counts: Tensor) -> Tensor:
    """The log of how much more often a token has a context than chance would give, in rows of length 1."""
    (rows, columns), values = counts.indices(), counts.values()
    height, width = counts.shape
    chance = torch.bincount(columns, values, width) ** _CONTEXT_SMOOTHING
    ratios = values / torch.bincount(rows, values, height)[rows] / (chance / chance.sum())[columns]
    positive = ratios > 1
    rows, pmi = rows[positive], ratios[positive].log()
    return _sparse(counts.indices()[:, positive], pmi / torch.bincount(rows, pmi**2)[rows].sqrt(), (height, width))


def _principal_directions(contexts: Tensor, width: int) -> Tensor:
    """Each row's place along the strongest directions, by a truncated SVD, turned at random into `width` dimensions."""
    rank = min(width, _MOST_DIMENSIONS, len(contexts) - 1)
    vectors, strengths, _ = torch.svd_lowrank(contexts, rank + 1, niter=3)
    places = (vectors * strengths.sqrt())[:, 1:]  # the very strongest is common to all tokens
    turn, _ = torch.linalg.qr(torch.randn(width, rank))
    is_seen = torch.bincount(contexts.coalesce().indices()[0], minlength=len(contexts)) > 0
    return places @ turn.T * is_seen[:, None]


def _sparse(places: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_coo_tensor(places, values.float(), shape, check_invariants=True).coalesce()
