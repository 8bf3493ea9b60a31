"""LoRA (Hu et al., 2021): a trained model stays frozen, and each linear layer learns a low-rank adapter.

    y = W x + b + (alpha / rank) B A x

B starts at zero, so training begins from the trained model. Afterwards, the adapter is merged into W.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# With the usual alpha of 16 or 32, LoRA wants about ten times the learning rate of full fine-tuning. Under Adam, a
# larger alpha has much the same effect, so this one lets the two share a learning rate. Stored checkpoints rely on it.
ALPHA = 256
_STACKED = {"query_key_value": 3, "key_value": 2}  # layers that hold several projections; each gets its own A and B


class LoraLinear(nn.Module):
    """A linear layer with a low-rank adapter. Its weight and bias keep their names."""

    def __init__(self, linear: nn.Linear, rank: int, projections: int, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = linear.weight
        self.bias = linear.bias
        bound = linear.in_features**-0.5
        a = linear.weight.new_empty(projections * rank, linear.in_features)
        self.lora_a = nn.Parameter(a.uniform_(-bound, bound, generator=generator))
        self.lora_b = nn.Parameter(linear.weight.new_zeros(linear.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        """The product B A is never formed: `x` goes down to the rank, and then up again."""
        down = F.linear(x, self.lora_a)
        up = F.linear(down, _up_projection(self.lora_a, self.lora_b))
        return F.linear(x, self.weight, self.bias) + up


def add_lora(model: nn.Module, rank: int, seed: int) -> None:
    """Give an adapter to each linear layer that is not frozen already, and freeze everything else."""
    linears = {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if type(module) is nn.Linear and module.weight.requires_grad
    }
    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    replacements = {}  # so that a shared layer stays shared
    for name, linear in linears.items():
        if linear not in replacements:
            projections = _STACKED.get(name.rpartition(".")[2], 1)
            replacements[linear] = LoraLinear(linear, rank, projections, generator)
        model.set_submodule(name, replacements[linear])


def merge_lora(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Merge the adapters in a `state_dict()` into its weights, which gives an equivalent model without LoRA."""
    merged = {name: weight.cpu() for name, weight in weights.items()}  # a GPU may lack the room for a second copy
    layers = [name.removesuffix(".lora_a") for name in weights if name.endswith(".lora_a")]
    for layer in layers:
        a = merged.pop(f"{layer}.lora_a")
        b = merged.pop(f"{layer}.lora_b")
        merged[f"{layer}.weight"] = merged[f"{layer}.weight"] + _up_projection(a, b) @ a
    return merged


def _up_projection(a: Tensor, b: Tensor) -> Tensor:
    """(alpha / rank) B. Stacked projections go on a diagonal, so that each B meets only its own A."""
    rank = b.shape[1]
    projections = len(a) // rank
    return torch.block_diag(*b.chunk(projections)) * (ALPHA / rank)
