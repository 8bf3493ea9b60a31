"""All of a model's weights in one fp32 tensor, and their gradients in another.

Casting to half precision, adding gradients, exchanging them and taking their norm are then one operation each, where
they would be one for each of some two hundred parameters.
"""

from collections import Counter
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from nmt.runtime.arithmetic import round_up

_ROW = 1024  # the flat tensors are padded to whole rows of this length, for `gradient_norm`


class FlatParameters:
    """Moves a model's parameters into `values`, and leaves views in their place.

    The order is: the embedding tables; the layers' matrices, with those of one shape together; biases, norms and
    whatever else there is. A parameter that does not require a gradient stays where it is, in `frozen`.
    """

    def __init__(self, model: nn.Module) -> None:
        self.frozen = {name: value.detach() for name, value in model.named_parameters() if not value.requires_grad}
        learning = {name: parameter for name, parameter in model.named_parameters() if name not in self.frozen}
        tables = {name: parameter for name, parameter in learning.items() if "." not in name and parameter.dim() == 2}
        layers = {name: parameter for name, parameter in learning.items() if name not in tables}
        by_shape = sorted(layers.items(), key=lambda item: item[1].shape)
        matrices = {name: parameter for name, parameter in by_shape if parameter.dim() == 2}
        others = {name: parameter for name, parameter in by_shape if parameter.dim() != 2}
        parameters = tables | matrices | others

        self.shapes = {name: parameter.shape for name, parameter in parameters.items()}
        self._stack_counts = Counter(matrix.shape for matrix in matrices.values())
        self.table_size = sum(table.numel() for table in tables.values())
        self.matrix_size = self.table_size + sum(matrix.numel() for matrix in matrices.values())
        self.count = sum(parameter.numel() for parameter in parameters.values())
        self.frozen_count = sum(parameter.numel() for parameter in self.frozen.values())

        self.values = torch.zeros(round_up(self.count, _ROW), device=next(model.parameters()).device)
        self.gradients = torch.zeros_like(self.values)
        self.fill(self.values, parameters)
        for name, view in self.named(self.values).items():
            parameters[name].data = view

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Each parameter's view into a tensor that is laid out as the weights are."""
        sizes = [shape.numel() for shape in self.shapes.values()]
        *parts, _padding = flat.split([*sizes, len(flat) - self.count])
        return {name: part.view(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def stacks(self, flat: Tensor) -> list[Tensor]:
        """Views of the layers' matrices: one of (count, rows, columns) for each shape."""
        sizes = [count * shape.numel() for shape, count in self._stack_counts.items()]
        parts = flat[self.table_size : self.matrix_size].split(sizes)
        return [part.view(-1, *shape) for shape, part in zip(self._stack_counts, parts, strict=True)]

    @torch.no_grad()
    def fill(self, flat: Tensor, tensors: Mapping[str, Tensor], prefix: str = "") -> None:
        """Copy each parameter's tensor, found under `prefix` and its name, to its place in `flat`."""
        for name, view in self.named(flat).items():
            view.copy_(tensors[prefix + name])

    def gradient_norm(self) -> Tensor:
        """The gradient's length. It is summed in two stages, since one fp32 sum of millions of squares loses digits."""
        return self.gradients.view(-1, _ROW).norm(dim=1).norm()
