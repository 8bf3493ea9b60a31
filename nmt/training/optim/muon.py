"""Muon (Jordan et al., 2024): momentum, made nearly orthogonal, so that a matrix learns as fast in every direction."""

from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import Tensor

MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.7750, 2.0315  # five rounds of it bring all but the least singular values to between 0.7 and 1.2
_ADAM_SIZE = 0.2  # the usual size of an element of AdamW's update; matching it lets the two share one rate


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Newton-Schulz iteration on (count, rows, columns). At unit norm nothing can overflow, so fp16 will do."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, dtype).mT
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(dtype)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def orthogonalize_together(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Every rank has the same matrices. Each works on a few, and a sum gives them all to all."""
    share = slice(dist.get_rank(), None, dist.get_world_size())
    result = torch.zeros_like(matrices)
    result[share] = orthogonalize(matrices[share], dtype)
    dist.all_reduce(result)
    return result


def muon_step(
    weights: Tensor,
    gradients: Tensor,
    momenta: Tensor,
    rate: Tensor,
    decay: float,
    skip: Tensor,
    make_orthogonal: Callable[[Tensor], Tensor],
) -> None:
    """Update a stack of matrices of one shape, in place. Where `skip` is 1, nothing changes."""
    gradients = torch.where(skip > 0, momenta, gradients)
    rate = rate * (1 - skip)
    momenta.lerp_(gradients, 1 - MOMENTUM)
    direction = make_orthogonal(gradients.lerp_(momenta, MOMENTUM))
    weights.mul_(1 - rate * decay)
    weights.addcmul_(direction, rate, value=-_ADAM_SIZE * max(weights.shape[1:]) ** 0.5)
