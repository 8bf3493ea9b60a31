"""Muon (Jordan et al., 2024): momentum, made nearly orthogonal, so that a matrix learns as fast in every direction.

`torch.optim.Muon` is the same method, but computes in bf16, which a T4 lacks.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
ADAM_SIZE = 0.2  # the usual size of an element of AdamW's update; matching it lets the two share one learning rate
_QUINTIC = 3.4445, -4.7750, 2.0315  # five rounds of it bring all but the least singular values to between 0.7 and 1.2


class Muon(torch.optim.Optimizer):
    """For matrices only."""

    def __init__(self, matrices: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": matrices}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move each matrix along its orthogonalized Nesterov momentum."""
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                momentum = self.state[matrix].setdefault("exp_avg", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                (direction,) = orthogonalize(matrix.grad.lerp(momentum, MOMENTUM)[None], matrix.dtype)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=group["lr"] * ADAM_SIZE * max(matrix.shape) ** 0.5)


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
