"""In transfer, embeddings for the tokens that the parent lacks: `model.init=lexical` with `run.transfer_from`.

The corpus describes each token by its contexts and its translations. The tokens that the parent has show which
embedding goes with which description, and a linear regression carries that over to the new ones.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from nmt.model.transformer import Transformer

_RIDGE = 1.0  # the regression's L2 penalty
_RANDOM_SHARE = 0.3  # of a row's random start is kept, so that like tokens still differ


@torch.no_grad()
def predict_new_embeddings(
    model: Transformer, inherited: tuple[list[int], list[int]], context_vectors: np.ndarray, translations: Tensor
) -> None:
    """Change the random rows. `inherited` holds the source tokens and the target tokens whose rows are the parent's."""
    source_inherited = _mask(inherited[0], len(model.source_matrix))
    target_inherited = _mask(inherited[1], len(model.embedding))

    contexts = F.normalize(torch.from_numpy(context_vectors).float(), dim=1)
    meanings = F.normalize(translations.T @ (model.source_matrix * source_inherited[:, None]), dim=1)
    target_features = torch.cat([contexts, meanings], dim=1)
    _regress(model.embedding, target_inherited, target_features)
    if model.projection is not None:
        _regress(model.projection, target_inherited, target_features)

    source_features = F.normalize(translations @ model.embedding, dim=1)
    _regress(model.source_matrix, source_inherited, source_features)


def _mask(tokens: list[int], size: int) -> Tensor:
    mask = torch.zeros(size, dtype=torch.bool)
    mask[tokens] = True
    return mask


def _regress(embeddings: Tensor, is_inherited: Tensor, features: Tensor) -> None:
    """Ridge regression, with an intercept. A token that is not in the corpus has no features, and takes no part."""
    is_seen = features.any(dim=1)
    known, new = is_seen & is_inherited, is_seen & ~is_inherited
    inputs = F.pad(features, (0, 1), value=1)
    gram = inputs[known].T @ inputs[known] + _RIDGE * torch.eye(inputs.shape[1])
    weights = torch.linalg.solve(gram, inputs[known].T @ embeddings[known])
    embeddings[new] = inputs[new] @ weights + _RANDOM_SHARE * embeddings[new]
