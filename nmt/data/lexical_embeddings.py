"""Initial embeddings computed from co-occurrence counts, in seconds: `model.init=lexical`.

Target tokens that are used alike start near each other, and each source token starts near its translations.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.data.store import TokenStore

CONTEXT_VECTORS_FILE = "context_vectors.npy"
_SAMPLE = 150_000  # pairs that neighbors are counted in
_MOST_DIMENSIONS = 256
_CONTEXT_SMOOTHING = 0.75  # as in word2vec; it keeps rare contexts from counting too much
# The cosine between an embedding and what was found for it. The rest stays random, so that like tokens still differ.
_TARGET_COSINE, _SOURCE_COSINE = 0.7, 0.9


def learn_context_vectors(store: TokenStore, translations: Tensor) -> np.ndarray:
    """For each target token, its place along the strongest directions of the contexts' truncated SVD; 0 if unseen."""
    contexts = _contexts(store, translations).coalesce()
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        vectors, strengths, _ = torch.svd_lowrank(contexts, min(_MOST_DIMENSIONS + 1, len(contexts)), niter=3)
    is_seen = torch.bincount(contexts.indices()[0], minlength=len(contexts)) > 0
    places = vectors * strengths.sqrt() * is_seen[:, None]
    return places[:, 1:].half().numpy()  # the very strongest direction is common to all tokens


@torch.no_grad()
def move_embeddings(source: Tensor, target: Tensor, context_vectors: np.ndarray, translations: Tensor) -> None:
    """Change random embeddings, whose rows have a length of about 1. The two matrices may be one."""
    width = target.shape[1]
    places = torch.from_numpy(context_vectors[:, :width]).float()
    rotation, _ = torch.linalg.qr(torch.randn(width, places.shape[1]))  # spreads them over all the dimensions
    _move(target, places @ rotation.T, _TARGET_COSINE)
    _move(source, translations @ target, _SOURCE_COSINE)


def _move(embeddings: Tensor, directions: Tensor, cosine: float) -> None:
    known = directions.norm(dim=1) > 0
    embeddings[known] = cosine * F.normalize(directions[known], dim=1) + (1 - cosine**2) ** 0.5 * embeddings[known]


def _contexts(store: TokenStore, translations: Tensor) -> Tensor:
    """A sparse row for each target token: what follows it, what comes before it, and what it translates."""
    source_size, size = translations.shape
    source, target = store.gather(np.sort(store.shuffled(_SAMPLE)))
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


def _sparse(places: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    return torch.sparse_coo_tensor(places, values.float(), shape, check_invariants=True).coalesce()
