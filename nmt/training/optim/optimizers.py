"""The optimizers, by the names that `optimizer.kind` takes. To add one, write a function and put it in `OPTIMIZERS`."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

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


def named_state(optimizers: Iterable[Optimizer], model: nn.Module) -> dict[str, Tensor]:
    """The optimizers' state, under such names as `exp_avg.encoder_norm.weight`."""
    tensors = {}
    for optimizer in optimizers:
        for name, parameter in model.named_parameters():
            for key, value in optimizer.state.get(parameter, {}).items():
                if isinstance(value, int | float):
                    exact = torch.float64 if isinstance(value, float) else None
                    tensors[f"{_NUMBER}{key}.{name}"] = torch.tensor(value, dtype=exact)
                elif value is not None:
                    tensors[f"{key}.{name}"] = value
    return tensors


def load_named_state(optimizers: Iterable[Optimizer], model: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """The inverse of `named_state`."""
    states: dict[nn.Parameter, dict[str, object]] = {}
    for full_name, tensor in tensors.items():
        key, _, name = full_name.partition(".")
        value = tensor.item() if key.startswith(_NUMBER) else tensor.clone()
        states.setdefault(model.get_parameter(name), {})[key.removeprefix(_NUMBER)] = value
    for optimizer in optimizers:
        own = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        by_index = {index: states[parameter] for index, parameter in enumerate(own) if parameter in states}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})
