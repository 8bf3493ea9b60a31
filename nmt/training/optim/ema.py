"""An exponential moving average (EMA) of the weights, which is validated and saved in their place."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Ema:
    """The EMA of the trainable parameters. With a `decay` of 0 it stores nothing, and gives the model's weights."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self._model = model
        self._decay = decay
        self._followed = {name: one for name, one in model.named_parameters() if decay and one.requires_grad}
        self._averages = {parameter: parameter.detach().clone() for parameter in self._followed.values()}

    @torch.no_grad()
    def update(self, applied: Tensor, skipped: Tensor) -> None:
        """Call after each update, with the number applied before it. Early on, it averages about the last tenth."""
        if self._averages:
            share = (9 / (9 + applied)).clamp(min=1 - self._decay) * (1 - skipped)
            for parameter, average in self._averages.items():
                average.lerp_(parameter, share)

    def weights(self) -> dict[str, Tensor]:
        """The model's whole `state_dict()`, with the averages in it."""
        tensors = self._model.state_dict(keep_vars=True)
        return {name: self._averages.get(tensor, tensor).detach() for name, tensor in tensors.items()}

    def state_dict(self) -> dict[str, Tensor]:
        """A checkpoint's model is the EMA, so the weights that are being trained are saved in its training state."""
        return {f"weights.{name}": parameter.detach() for name, parameter in self._followed.items()}

    @torch.no_grad()
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the state from the checkpoint that the model was built from."""
        for name, parameter in self._followed.items():
            parameter.copy_(state[f"weights.{name}"])
