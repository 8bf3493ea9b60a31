"""All of a model's weights in one fp32 tensor, and their gradients in another.

Casting to half precision, adding gradients, all-reducing them and taking their norm are then one operation each, where
they would be one for each of some two hundred parameters.
"""

from collections import Counter

import torch
from torch import Tensor, nn

from nmt.runtime.arithmetic import round_up
from nmt.training.optim.optimizers import Parameters

_ROW = 1024  # the flat tensors are padded to whole rows of this length, for `gradient_norm`


class FlatParameters:
    """Moves a model's parameters into `values`, and their gradients into `gradients`, and leaves views in place.

    The order is: the embeddings; the layers' matrices, with those of one shape together; and the others. A parameter
    that does not require a gradient stays where it is, in `frozen`.
    """

    def __init__(self, model: nn.Module) -> None:
        names = {parameter: name for name, parameter in model.named_parameters()}
        embeddings, matrices, others = Parameters.of(model)
        matrices, others = (sorted(group, key=lambda parameter: parameter.shape) for group in (matrices, others))
        parameters = embeddings + matrices + others
        self.frozen = {name: parameter.detach() for parameter, name in names.items() if not parameter.requires_grad}
        self.matrices = {names[matrix] for matrix in matrices}
        self.embeddings_end = sum(embedding.numel() for embedding in embeddings)
        self.matrices_end = self.embeddings_end + sum(matrix.numel() for matrix in matrices)
        self.count = sum(parameter.numel() for parameter in parameters)
        self._shapes = {names[parameter]: parameter.shape for parameter in parameters}
        self._stack_counts = Counter(matrix.shape for matrix in matrices)

        self.values = parameters[0].detach().new_zeros(round_up(self.count, _ROW))
        self.gradients = torch.zeros_like(self.values)
        views = self.named(self.values).values(), self.named(self.gradients).values()
        for parameter, value, gradient in zip(parameters, *views, strict=True):
            parameter.data = value.copy_(parameter.detach())
            parameter.grad = gradient

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """Each parameter's view into a tensor that is laid out as the weights are."""
        sizes = [shape.numel() for shape in self._shapes.values()]
        *parts, _padding = flat.split([*sizes, len(flat) - self.count])
        return {name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts, strict=True)}

    def stacks(self, flat: Tensor) -> list[Tensor]:
        """Views of the layers' matrices: one of (count, rows, columns) for each shape."""
        sizes = [count * shape.numel() for shape, count in self._stack_counts.items()]
        parts = flat[self.embeddings_end : self.matrices_end].split(sizes)
        return [part.view(-1, *shape) for shape, part in zip(self._stack_counts, parts, strict=True)]

    def gradient_norm(self) -> Tensor:
        """The gradient norm. It is summed in two stages, since one fp32 sum of millions of squares loses digits."""
        return self.gradients.view(-1, _ROW).norm(dim=1).norm()
