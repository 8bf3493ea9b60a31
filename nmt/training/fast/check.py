"""Before the fast step trains, it must give the plain step's updates. Each check returns what differs, if anything.

`compare_code` finds edits to the plain code. It works in float64, since a z-loss moves the loss by less than fp16's
rounding does. `compare_on_device` finds wrong kernels and graphs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn

from nmt.config import Config
from nmt.data.batch import Batch, Sequences
from nmt.model.transformer import Transformer
from nmt.runtime.devices import seed_device
from nmt.training.fast.optimizer import USES_MUON
from nmt.training.fast.step import FastStep
from nmt.training.hardware import Hardware
from nmt.training.step import PlainStep

# The largest difference that rounding explains, as a share of what is compared.
TOLERANCES = {"fp64": 1e-6, "fp32": 1e-3, "fp16": 0.05, "bf16": 0.2}
_CPU = Hardware(torch.device("cpu"), "CPU", "fp64", modern=False, graphs=False)
_VOCABULARY = 1003
_LR = 2**-7
# An update's loss weight, and a factor for the output layer: a gradient that is clipped, one that is not, large logits.
_CASES = (100.0, 1), (1e-4, 1), (1.0, 50)
_PLAIN_TOKENS = 512  # the plain step needs more memory, so it gets only a part of the micro-batch
_HEADROOM = 64  # the loss scale starts high, and an overflow would leave nothing to compare
_SAMPLE = 2**20  # gradient elements to compare; full copies would not fit on a GPU that a large model nearly fills


def compare_code(config: Config) -> str | None:
    """Give both steps a few updates on a narrow copy of the model, on the CPU."""
    if config.optimizer.kind not in USES_MUON:
        return f"optimizer.kind={config.optimizer.kind} has no fused implementation"
    with torch.random.fork_rng([]):
        seed_device(_CPU.device, 0)
        model, no_scaler = _miniature(config), torch.amp.GradScaler("cpu", enabled=False)
        plain, fast = PlainStep(model, config, _CPU, no_scaler), FastStep(deepcopy(model), config, _CPU, no_scaler)
        for loss_weight, factor in _CASES:
            batches = [_random_batch(), _random_batch()]
            with torch.no_grad():
                model.output_matrix.mul_(factor)
            fast.model.load_state_dict(model.state_dict())  # so that rounding does not add up
            if difference := _compare_update(plain, fast, batches, loss_weight):
                return difference
    return None


def compare_on_device(fast: FastStep, plain: PlainStep, batch: Batch) -> str | None:
    """Compare gradients of the real model, in the run's precision. Weights and random state are left as they were.

    Dropout's masks depend on the precision, so there are two checks. Without dropout, the fast step must equal
    the plain one. With dropout, the replayed graph must equal the fast step run without a graph.
    """
    device, tolerance = fast.hardware.device, TOLERANCES[fast.hardware.precision]
    rows = max(1, _PLAIN_TOKENS // batch.labels.shape[1])
    part = batch.map(lambda tensor: tensor[:rows])
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        with _without_dropout(fast.model), fast.graph.bypassed(), torch.compiler.set_stance("force_eager"):
            difference = _difference(_gradient(fast, fast, part), _gradient(plain, fast, part))
        if not difference <= tolerance:
            return f"the fast step differs from it by {difference:.1%} on this device"
        if not fast.graph.enabled:
            return None
        buffers = dict(fast.model.named_buffers())
        with fast.graph.bypassed():
            expected = _gradient(fast, fast, batch)
        if replaced := [name for name, buffer in fast.model.named_buffers() if buffer is not buffers.get(name)]:
            return f"the model replaces its buffer {replaced[0]}, which a CUDA graph could follow only in place"
        # The graph is captured on other tokens, another loss weight and another seed, so that any frozen value shows.
        seed_device(device, 1)
        fast.backward([batch.map(torch.zeros_like)], loss_weight=0.0)
        difference = _difference(_gradient(fast, fast, batch), expected)
    return None if difference <= tolerance else f"the fast step's CUDA graph is wrong by {difference:.1%}"


@torch.no_grad()
def _miniature(config: Config) -> Transformer:
    """A narrow copy of the model. Every weight is random, so that none hides a difference by being 0 or 1."""
    width = 4 * config.model.heads
    settings = replace(config.model, width=width, feed_forward=width + 8)
    model = Transformer(settings, _VOCABULARY, _VOCABULARY).initialize(0).double()
    model.freeze(config.train.freeze)
    for tensor in filter(torch.is_floating_point, model.state_dict().values()):
        tensor.add_(torch.rand_like(tensor), alpha=0.1)
    return model.train()


def _random_batch() -> Batch:
    """A row with two sentences, and one with padding. Each special token is among them."""
    segments = torch.tensor([[1] * 4 + [2] * 12, [1] * 6 + [0] * 10])
    positions = torch.tensor([[*range(4), *range(12)], [*range(6), *[0] * 10]])
    tokens = torch.randint(_VOCABULARY, (3, *segments.shape))
    tokens[:, 0, :4] = torch.arange(4)
    source, target, labels = tokens
    same_pair = (segments[:, :, None] == segments[:, None, :]) & (segments[:, :, None] > 0)
    alignment = torch.rand(same_pair.shape) * same_pair
    return Batch(Sequences(source, positions, segments), Sequences(target, positions, segments), labels, alignment)


def _compare_update(plain: PlainStep, fast: FastStep, batches: list[Batch], loss_weight: float) -> str | None:
    def differ(expected: Tensor, found: Tensor) -> bool:
        return not torch.allclose(found, expected, rtol=TOLERANCES["fp64"], atol=1e-9)

    with torch.random.fork_rng([]):  # both draw the same dropout
        expected = plain.backward(batches, loss_weight)
    found = fast.backward(batches, loss_weight)
    if lacking := sorted(expected.keys() - found.keys()):
        return f"the fused loss has no {lacking[0]}"
    if any(name not in expected or differ(expected[name], found[name]) for name in found):
        return "the fused loss differs from the model's logits and loss"
    pairs = [*zip(plain.model.named_parameters(), fast.model.parameters(), strict=True)]
    for (name, ours), theirs in pairs:
        if ours.grad is not None and theirs.grad is not None:
            if differ(ours.grad, theirs.grad):
                return f"the fast step gives {name} another gradient"
            theirs.grad.copy_(ours.grad)  # Adam would magnify the rounding in a gradient that should be zero
    plain.update_weights(_LR)
    fast.update_weights(_LR)
    for (name, ours), theirs in pairs:
        if not torch.allclose(theirs, ours, rtol=0, atol=1e-5 * _LR):  # torch's clipping adds 1e-6 to the norm
            return f"the fused optimizer gives {name} another update"
    return None


@contextmanager
def _without_dropout(model: nn.Module) -> Iterator[None]:
    model.eval()
    try:
        yield
    finally:
        model.train()


def _gradient(step: FastStep | PlainStep, owner: FastStep, batch: Batch) -> list[Tensor]:
    """The loss, the gradient's norm, and a sample of it. Either step leaves it in the flat gradient of `owner`."""
    seed_device(step.hardware.device, 0)
    sums = step.backward([batch], loss_weight=1 / (_HEADROOM * batch.labels.numel()))
    gradients = owner.weights.gradients
    stride = (len(gradients) // _SAMPLE) | 1  # odd, so that it does not keep to a few columns
    return [sums["loss"].clone(), owner.weights.gradient_norm(), gradients[::stride].clone()]


def _difference(found: list[Tensor], expected: list[Tensor]) -> float:
    """The largest relative error, or NaN if any is."""
    errors = [(one - right).norm() / right.norm() for one, right in zip(found, expected, strict=True)]
    return float(torch.stack(errors).max())
