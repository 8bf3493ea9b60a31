"""Before it trains on a GPU, the fast step must give the plain step's loss and gradient there.

Dropout draws other masks in another precision, so the check has two links. Without dropout, the fast step must equal
the plain one. With dropout, the replayed graph that training will use must equal the fast step run without a graph.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nmt.data.batch import Batch
from nmt.runtime.devices import seed_device
from nmt.training.step import FastStep, PlainStep

# The largest difference that rounding explains, as a share of the loss or of the gradient's norm.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "bf16": 0.2}
_PLAIN_TOKENS = 1024  # the plain step needs more memory, so it gets only a part of the micro-batch
_HEADROOM = 64  # the loss scale starts high, and an overflow would leave nothing to compare


@dataclass(frozen=True)
class _Result:
    loss: Tensor
    gradient: Tensor


def find_fault(fast: FastStep, plain: PlainStep, batch: Batch) -> str | None:
    """What is wrong with the fast step, if anything. Weights and random state are left as they were."""
    tolerance = TOLERANCES[fast.hardware.precision]
    with torch.random.fork_rng([fast.hardware.device]):
        difference = _from_plain_step(fast, plain, batch)
        if not difference <= tolerance:
            return f"it differs from the plain step by {difference:.1%}"
        difference = _from_own_graph(fast, batch) if fast.graph.enabled else 0.0
        if not difference <= tolerance:
            return f"its CUDA graph is wrong by {difference:.1%}"
    return None


def _from_plain_step(fast: FastStep, plain: PlainStep, batch: Batch) -> float:
    rows = max(1, _PLAIN_TOKENS // batch.labels.shape[1])
    part = batch.map(lambda tensor: tensor[:rows])
    fast.model.eval()
    try:
        with fast.graph.bypassed(), torch.compiler.set_stance("force_eager"):
            return _difference(_run(fast, part), _run(plain, part))
    finally:
        fast.model.train()


def _from_own_graph(fast: FastStep, batch: Batch) -> float:
    with fast.graph.bypassed():
        expected = _run(fast, batch)
    # It is captured on other tokens, another loss weight and another seed, so that any frozen value shows.
    padding = batch.map(torch.zeros_like)
    seed_device(fast.hardware.device, 1)
    fast.accumulate([padding], loss_weight=0.0)
    return _difference(_run(fast, batch), expected)


def _run(step: FastStep | PlainStep, batch: Batch) -> _Result:
    seed_device(step.hardware.device, 0)
    sums = step.accumulate([batch], loss_weight=1 / (_HEADROOM * batch.labels.numel()))
    return _Result(sums.loss.clone(), step.weights.gradients.clone())


def _difference(found: _Result, expected: _Result) -> float:
    """The larger of the two relative errors, or NaN if either is."""
    in_loss = (found.loss - expected.loss).abs() / expected.loss.abs()
    in_gradient = (found.gradient - expected.gradient).norm() / expected.gradient.norm()
    return float(torch.maximum(in_loss, in_gradient))
