"""The frozen weights of a LoRA run. Its checkpoints leave them out, and it keeps one copy, in checkpoints/parent."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from nmt.checkpoints.retention import parent_path
from nmt.checkpoints.shards import read_shards
from nmt.runtime.errors import UserError


@dataclass(frozen=True)
class LoraBase:
    """Which weights are frozen, and a digest by which a checkpoint knows them again."""

    names: frozenset[str]
    digest: str

    @classmethod
    def of(cls, model: nn.Module) -> "LoraBase":
        """Describe the frozen weights of a model."""
        frozen = {name: one for name, one in model.named_parameters(remove_duplicate=False) if not one.requires_grad}
        return cls(frozenset(frozen), _digest(frozen))

    def removed_from(self, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """What a checkpoint holds: the adapters, and any buffers."""
        return {name: weight for name, weight in weights.items() if name not in self.names}


def with_base(checkpoint: Path, weights: Mapping[str, Tensor], digest: str) -> dict[str, Tensor]:
    """A checkpoint's weights, and the frozen ones that it was trained with. Any others are refused."""
    folder = parent_path(checkpoint.resolve().parent.parent)
    problem = f"{checkpoint} holds only the LoRA adapters for the model in {folder}, which"
    remedy = "Restore that folder. To move a LoRA model, copy the whole run, or its model/ folder."
    if not folder.is_dir():
        raise UserError(f"{problem} is missing. {remedy}")
    frozen = {name: weight for name, weight in read_shards(folder, "model") if name not in weights}
    if _digest(frozen) != digest:
        raise UserError(f"{problem} has been changed or damaged. {remedy}")
    return frozen | dict(weights)


def _digest(weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        values = weights[name].detach().float().cpu() + 0.0  # as merging does, this turns -0.0 into 0.0
        digest.update(name.encode())
        digest.update(values.contiguous().numpy().data)
    return digest.hexdigest()
