"""What the model reads. A padded batch and a packed one differ only in how many pairs share a row."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Sequences:
    """The source or the target of a batch. Each tensor is (rows, width)."""

    tokens: Tensor
    positions: Tensor  # starts again from 0 with each sentence
    segments: Tensor  # 1 for a row's first sentence, 2 for its second, and so on; 0 for padding

    @classmethod
    def padded(cls, sentences: list[list[int]], device: torch.device) -> "Sequences":
        """One sentence a row."""
        width = max(map(len, sentences))
        tokens = torch.tensor([sentence + [-1] * (width - len(sentence)) for sentence in sentences], device=device)
        return cls(tokens.clamp(min=0), torch.arange(width, device=device).expand_as(tokens), (tokens >= 0).long())

    def tensors(self) -> tuple[Tensor, ...]:
        """The fields, in order."""
        return self.tokens, self.positions, self.segments


@dataclass(frozen=True)
class Batch:
    """A micro-batch, as tensors on the device."""

    source: Sequences
    target: Sequences
    labels: Tensor  # the token that follows each target position
    alignment: Tensor | None = None  # for guided alignment: (rows, target width, source width), where to attend

    def tensors(self) -> tuple[Tensor, ...]:
        """All the tensors in a flat tuple, which is how a CUDA graph takes its inputs."""
        rest = () if self.alignment is None else (self.alignment,)
        return *self.source.tensors(), *self.target.tensors(), self.labels, *rest

    @classmethod
    def of(cls, *tensors: Tensor) -> "Batch":
        """The inverse of `tensors`."""
        return cls(Sequences(*tensors[:3]), Sequences(*tensors[3:6]), *tensors[6:])

    @classmethod
    def filled(cls, rows: int, width: int, value: int, device: torch.device) -> "Batch":
        """A batch with no text, for trials: all padding if `value` is 0, and all non-padding tokens if it is 1."""
        tensor = torch.full((rows, width), value, dtype=torch.long, device=device)
        side = Sequences(tensor, tensor, tensor)
        return cls(side, side, tensor, torch.zeros(rows, width, width, device=device))

    def repeated(self, times: int) -> "Batch":
        """A batch with all its rows repeated."""
        return self.map(lambda tensor: torch.cat([tensor] * times)) if times > 1 else self

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        """A batch with the same change made to each tensor."""
        return Batch.of(*(change(tensor) for tensor in self.tensors()))
