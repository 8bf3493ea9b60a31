"""What the model reads. A padded batch and a packed one differ only in how many pairs share a row."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Side:
    """The source or the target of a batch. Each tensor is (rows, width)."""

    tokens: Tensor
    positions: Tensor  # starts again from 0 with each sentence
    segments: Tensor  # 1 for a row's first sentence, 2 for its second, and so on; 0 for padding

    @classmethod
    def padded(cls, sentences: list[list[int]], device: torch.device) -> "Side":
        """One sentence a row."""
        width = max(map(len, sentences))
        tokens = torch.tensor([sentence + [-1] * (width - len(sentence)) for sentence in sentences], device=device)
        return cls(tokens.clamp(min=0), torch.arange(width, device=device).expand_as(tokens), (tokens >= 0).long())

    def tensors(self) -> tuple[Tensor, ...]:
        return self.tokens, self.positions, self.segments


@dataclass(frozen=True)
class Batch:
    source: Side
    target: Side
    labels: Tensor  # the token that follows each target position

    def tensors(self) -> tuple[Tensor, ...]:
        return *self.source.tensors(), *self.target.tensors(), self.labels

    @classmethod
    def of(cls, *tensors: Tensor) -> "Batch":
        """The inverse of `tensors`."""
        return cls(Side(*tensors[:3]), Side(*tensors[3:6]), tensors[6])
