"""Estimate an update's time on one T4 and on two, by counting its operations. Nothing is computed, or measured.

The fast step runs in fp16 on tensors that have shapes and no values. Each operation is charged its FLOPs or the bytes
that it reads and writes, whichever takes longer at the rates below. Caches and gaps between kernels are left out.
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from nmt import load_config
from nmt.config import Config
from nmt.data.batch import Batch
from nmt.data.samplers import packed_row_length
from nmt.model.transformer import Transformer
from nmt.training.fast.step import FastStep
from nmt.training.hardware import Hardware

FLOPS, MEMORY, LINK = 20e12, 250e9, 5e9  # a second: a T4's products in fp16, its memory, and bytes between two cards
_FREE = {"empty", "empty_like", "new_empty", "_unsafe_view"}
_LOOK_UPS = {"embedding", "gather", "index"}  # read only as much as they write
_OVERWRITE = {"copy_", "fill_", "zero_"}  # do not read what they write


@dataclass
class Cost:
    operations: int = 0
    flops: float = 0
    seconds: float = 0
    bytes_by_operation: Counter[str] = field(default_factory=Counter)


class Counting(TorchDispatchMode):
    """Adds every operation within the block to `cost`."""

    def __init__(self, cost: Cost) -> None:
        super().__init__()
        self.cost = cost

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options, name = options or {}, operation.overloadpacket.__name__
        if name == "_local_scalar_dense":  # AdamW checks its rate when it is made
            return True
        needs_values = name.startswith(("_amp_", "_fused_"))  # these work in place, so they can be left undone
        result = None if needs_values else operation(*arguments, **options)
        if operation.is_view or name in _FREE:
            return result
        formula = flop_registry.get(operation.overloadpacket)
        flops = formula(*arguments, **options, out_val=result) if formula else 0
        moved = _bytes_moved(name, arguments, result)
        self.cost.operations += 1
        self.cost.flops += flops
        self.cost.bytes_by_operation[name] += moved
        self.cost.seconds += max(flops / FLOPS, moved / MEMORY)
        return result


def _bytes_moved(name: str, arguments: Any, result: Any) -> int:
    if name in _LOOK_UPS:
        return 2 * _size(result)
    if name == "scatter_add_":
        return 3 * _size(arguments[-1])
    if name == "_fused_adamw_":  # reads the weights, the gradients and two moments, and writes them all back
        return 2 * _size(arguments[:4])
    if name.startswith("_amp_"):
        return 2 * _size(arguments[0])
    if name.startswith("new_") or name.endswith("_like"):
        return _size(result)
    return _size(arguments[1:] if name in _OVERWRITE else arguments) + _size(result)


def _size(tensors: Any) -> int:
    """In bytes. A dimension that is broadcast is read once."""
    return sum(
        leaf.element_size() * math.prod(size for size, stride in zip(leaf.shape, leaf.stride(), strict=True) if stride)
        for leaf in tree_leaves(tensors)
        if isinstance(leaf, Tensor)
    )


@contextmanager
def _gpu_kernels() -> Iterator[None]:
    """The fused attention and dropout that torch would choose on a T4."""

    def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, rate: float) -> Tensor:
        mask = mask.expand(*queries.shape[:3], -1)
        return torch.ops.aten._scaled_dot_product_efficient_attention(queries, keys, values, mask, True, rate)[0]

    def dropout(x: Tensor, rate: float, *_: bool) -> Tensor:
        return torch.native_dropout(x, rate, True)[0] if rate else x

    with patch.object(F, "scaled_dot_product_attention", attention), patch.object(F, "dropout", dropout):
        yield


def _counted(work: Callable[[], object]) -> Cost:
    with _gpu_kernels(), Counting(cost := Cost()):
        work()
    return cost


def count(config: Config, cards: int) -> dict[str, Cost]:
    """What one of `cards` cards does in an update, with its whole share in one micro-batch."""
    vocabularies = config.tokenizer.vocab_size, config.tokenizer.target_vocab_size or config.tokenizer.vocab_size
    width = packed_row_length(config.data.max_length)
    with torch.device("meta"):
        model = Transformer(config.model, *vocabularies)
    batch = Batch.filled(config.train.update_tokens // width // cards, width, 1, torch.device("meta"))
    hardware = Hardware(torch.device("cpu"), "T4", "fp16", modern=False, graphs=False)
    with Counting(Cost()):
        step = FastStep(model, config, hardware, torch.amp.GradScaler("cpu"))
    costs = {"model": _counted(lambda: step.backward([batch], 1.0)), "optimizer": _counted(step.optimizer.step)}
    if cards > 1:
        sent = step.weights.count * (2 if config.train.half_exchange else 4)
        casts = 12 * step.weights.count if config.train.half_exchange else 0  # to fp16 and back
        costs["exchange"] = Cost(seconds=2 * (cards - 1) / cards * sent / LINK + casts / MEMORY)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("settings", nargs="*", metavar="key=value")
    arguments = parser.parse_args()
    config = load_config(arguments.recipe, arguments.settings)
    one, two = count(config, 1), count(config, 2)
    flops = sum(cost.flops for cost in one.values())
    moved = sum((cost.bytes_by_operation for cost in one.values()), Counter())
    seconds = [sum(cost.seconds for cost in costs.values()) for costs in (one, two)]
    print(f"An update of {config.train.update_tokens:,} positions, estimated")
    print(f"{sum(cost.operations for cost in one.values()):,} operations, {flops / 1e12:.2f} TFLOP")
    largest = ", ".join(f"{name} {size / 1e9:.2f}" for name, size in moved.most_common(12))
    print(f"{moved.total() / 1e9:.2f} GB moved, mostly by {largest}")
    for name, costs, total in zip(("One T4", "Two T4s"), (one, two), seconds, strict=True):
        parts = ", ".join(f"{part} {1000 * cost.seconds:.0f}" for part, cost in costs.items())
        print(f"{name}: {1000 * total:.0f} ms ({parts})")
    print(f"One reaches {flops / seconds[0] / 1e12:.1f} TFLOP/s. Two are {seconds[0] / seconds[1]:.2f} times as fast.")


if __name__ == "__main__":
    main()
