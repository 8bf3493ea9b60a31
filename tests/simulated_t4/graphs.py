"""CUDA graphs as lists of operations. As on a card, a replay repeats them on the same memory and runs no Python."""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves


class Graph:
    capturing = None  # the graph that is being captured

    def __init__(self):
        self._operations = []

    def record(self, operation, arguments, options):
        """A capture changes nothing, so a write is only noted. Other operations run, to give their results memory."""
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*arguments, **options)
        if operation._schema.is_mutable:
            self._operations.append((operation, arguments, options, []))
            return options.get("out", arguments[0]) if operation._schema.returns else None
        result = operation(*arguments, **options)
        self._operations.append((operation, arguments, options, tree_leaves(result)))
        return result

    def replay(self):
        with _disable_current_modes(), torch.no_grad():
            for operation, arguments, options, places in self._operations:
                results = tree_leaves(operation(*arguments, **options))
                for place, result in zip(places, results, strict=False):
                    if torch.is_tensor(place):
                        place.copy_(result)


@contextmanager
def capture(graph, **_):
    """Stands for `torch.cuda.graph`."""
    Graph.capturing = graph
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        Graph.capturing = None
