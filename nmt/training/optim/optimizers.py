"""The optimizers, by the names that `optimizer.kind` takes. To add one, write a function and put it in `OPTIMIZERS`."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from nmt.config import OptimizerSettings
from nmt.training.optim.muon import Muon


class Parameters(NamedTuple):
    """The parameters that learn, in the groups that optimizers treat differently."""

    embeddings: list[nn.Parameter]  # the matrices that belong to no layer
    matrices: list[nn.Parameter]  # the layers' own
    others: list[nn.Parameter]  # biases, norms, and any other shape

    @classmethod
    def of(cls, model: nn.Module) -> "Parameters":
        """Sort a model's parameters."""
        groups = cls([], [], [])
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                group = groups.others if parameter.dim() != 2 else groups.matrices if "." in name else groups.embeddings
                group.append(parameter)
        return groups


def adamw(parameters: Parameters, settings: OptimizerSettings, lr: float) -> list[Optimizer]:
    """AdamW for everything, with weight decay on matrices only."""
    groups = [
        {"params": parameters.embeddings + parameters.matrices, "weight_decay": settings.weight_decay},
        {"params": parameters.others, "weight_decay": 0},
    ]
    return [torch.optim.AdamW(groups, lr, betas=(settings.beta1, settings.beta2), eps=settings.eps)]


def muon(parameters: Parameters, settings: OptimizerSettings, lr: float) -> list[Optimizer]:
    """Muon for the layers' matrices, and AdamW for the rest."""
    rest = parameters._replace(matrices=[])
    return [Muon(parameters.matrices, lr, settings.weight_decay), *adamw(rest, settings, lr)]


# `lr` is the peak learning rate. The schedule scales each parameter group's own from there.
OPTIMIZERS: dict[str, Callable[[Parameters, OptimizerSettings, float], list[Optimizer]]] = {
    "adamw": adamw,
    "muon": muon,
}
_NUMBER = "number:"  # marks a value that the optimizer holds as a Python number


class NamedState:
    """The state of some optimizers, as tensors under such names as `exp_avg.encoder_norm.weight`."""

    def __init__(self, optimizers: list[Optimizer], model: nn.Module) -> None:
        self._optimizers = optimizers
        self._parameters = dict(model.named_parameters())
        self._first_values = {name: deepcopy(group | {"params": None}) for name, group in self._groups().items()}

    def state_dict(self) -> dict[str, Tensor]:
        """Each parameter's state, and any number that an optimizer has changed in a parameter group."""
        values: dict[str, Any] = {}
        for optimizer in self._optimizers:
            for name, parameter in self._parameters.items():
                values |= {f"{key}.{name}": value for key, value in optimizer.state.get(parameter, {}).items()}
        for name, group in self._groups().items():
            numbers = {key: value for key, value in group.items() if isinstance(value, int | float | Tensor)}
            changed = [key for key in numbers if key != "lr" and numbers[key] != self._first_values[name].get(key)]
            values |= {f"{key}.{name}": numbers[key] for key in changed}
        tensors = {}
        for name, value in values.items():
            if isinstance(value, int | float):
                tensors[_NUMBER + name] = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
            elif value is not None:
                tensors[name] = value
        return tensors

    def load_state_dict(self, tensors: Mapping[str, Tensor]) -> None:
        """The inverse of `state_dict`."""
        states = defaultdict[str, dict[str, object]](dict)
        for full_name, tensor in tensors.items():
            key, _, name = full_name.partition(".")
            states[name][key.removeprefix(_NUMBER)] = tensor.item() if key.startswith(_NUMBER) else tensor.clone()
        names = {parameter: name for name, parameter in self._parameters.items()}
        for optimizer in self._optimizers:
            own = [names[parameter] for group in optimizer.param_groups for parameter in group["params"]]
            by_index = {index: states[name] for index, name in enumerate(own) if name in states}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})
        for name, group in self._groups().items():
            group.update(states[name])

    def _groups(self) -> dict[str, dict[str, Any]]:
        groups = (group for optimizer in self._optimizers for group in optimizer.param_groups)
        return {f"group-{index}": group for index, group in enumerate(groups)}
