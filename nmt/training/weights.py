"""All of a model's weights in one fp32 tensor, and their gradients in another.

Casting to half precision, adding gradients, exchanging them and taking their norm are then one operation each, where
they would be one for each of some two hundred parameters.
"""

from collections import Counter
from collections.abc import Mapping

import torch
from torch import Tensor, nn

_ROW = 1024


class Weights:
    def __init__(self, model: nn.Module) -> None:
        tables = dict(model.named_parameters(recurse=False))
        # The tables; then the layers' matrices, with those of one shape together; then biases and norms.
        rest = sorted(model.named_parameters(), key=lambda item: (item[1].dim() < 2, item[1].shape))
        parameters = tables | dict(rest)
        self.shapes = {name: parameter.shape for name, parameter in parameters.items()}
        self._stacks = Counter(shape for name, shape in self.shapes.items() if len(shape) == 2 and name not in tables)
        self.table_size = sum(table.numel() for table in tables.values())
        self.matrix_size = sum(shape.numel() for shape in self.shapes.values() if len(shape) == 2)
        self.count = sum(shape.numel() for shape in self.shapes.values())
        self.values = torch.zeros(self.count + -self.count % _ROW, device=next(model.parameters()).device)
        self.gradients = torch.zeros_like(self.values)
        self.fill(self.values, parameters)
        for name, view in self.named(self.values).items():
            parameters[name].data = view

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Views into a tensor that is laid out as the weights are."""
        parts = flat.split([*(shape.numel() for shape in self.shapes.values()), len(flat) - self.count])
        return {name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=False)}

    def stacks(self, flat: Tensor) -> list[Tensor]:
        """Views of the layers' matrices: (count, rows, columns) for each shape."""
        parts = flat[self.table_size : self.matrix_size].split([n * shape.numel() for shape, n in self._stacks.items()])
        return [part.view(-1, *shape) for shape, part in zip(self._stacks, parts, strict=True)]

    @torch.no_grad()
    def fill(self, flat: Tensor, tensors: Mapping[str, Tensor], prefix: str = "") -> None:
        for name, view in self.named(flat).items():
            view.copy_(tensors[prefix + name])

    def gradient_norm(self) -> Tensor:
        """In two stages, since one running fp32 sum of millions of squares loses digits."""
        return self.gradients.view(-1, _ROW).norm(dim=1).norm()
