"""CUDA graphs as lists of operations. As on a card, a replay repeats them on the same memory and runs no Python."""

from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

_PRODUCTS = {torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default}


def run(operation, arguments, options):
    """As tensor cores do, fp16 products add up in fp32. On a CPU that is also many times faster."""
    if operation in _PRODUCTS and all(tensor.dtype == torch.float16 for tensor in arguments):
        return operation(*(tensor.float() for tensor in arguments), **options).half()
    return operation(*arguments, **options)


@dataclass(eq=False)
class RandomState:
    numbers: torch.Tensor  # out of date while this is the generator's state, which the CPU's generator then holds
    capturing: bool = False


class Generator:
    """The card's. As in CUDA, it points to a state, and a graph keeps the one that it was captured with."""

    state = None
    manual_seed = staticmethod(torch.default_generator.manual_seed)

    @staticmethod
    def clone_state():
        return RandomState(torch.get_rng_state())

    @classmethod
    def graphsafe_set_state(cls, state):
        cls.state.numbers = torch.get_rng_state()
        cls.state = state
        torch.set_rng_state(state.numbers)


class Graph:
    capturing = None  # the graph that is being captured

    def __init__(self):
        self._operations = []
        self.random_state = None

    def record(self, operation, arguments, options):
        """A capture changes nothing, so a write is only noted. Other operations run, to give their results memory."""
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **options)
        if operation._schema.is_mutable:
            self._operations.append((operation, arguments, options, []))
            return options.get("out", arguments[0]) if operation._schema.returns else None
        result = run(operation, arguments, options)
        self._operations.append((operation, arguments, options, tree_leaves(result)))
        return result

    def replay(self):
        if self.random_state.capturing:
            raise RuntimeError("Offset increment outside graph capture encountered unexpectedly")
        current = Generator.state
        Generator.graphsafe_set_state(self.random_state)
        self._run()
        Generator.graphsafe_set_state(current)

    def _run(self):
        with _disable_current_modes(), torch.no_grad():
            for operation, arguments, options, places in self._operations:
                results = tree_leaves(run(operation, arguments, options))
                for place, result in zip(places, results, strict=False):
                    if torch.is_tensor(place):
                        place.copy_(result)


@contextmanager
def capture(graph, **_):
    """Stands for `torch.cuda.graph`. As on torch 2.10, a failure leaves the random state marked as capturing."""
    Graph.capturing, graph.random_state = graph, Generator.state
    graph.random_state.capturing = True
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        Graph.capturing = None
    graph.random_state.capturing = False
