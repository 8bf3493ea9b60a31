"""Multi-head attention and its masks."""

from typing import Protocol

import torch
from torch import Tensor, nn

from nmt.model.kernels import Linear, attention

# Added to a hidden key's score. It is finite in fp16, so a row with nothing to see gives no NaN.
HIDDEN = -30_000.0


def attention_mask(queries: Tensor, keys: Tensor, dtype: torch.dtype, causal: bool = False) -> Tensor:
    """From segment numbers (rows, Q) and (rows, K), an additive mask (rows, 1, Q, K): a sentence sees only itself."""
    hidden = queries[:, None, :, None] != keys[:, None, None, :]
    if causal:
        hidden = hidden | torch.ones_like(hidden[0, 0]).triu(1)
    rows, _, height, width = hidden.shape
    # The GPU kernel copies a mask in every layer unless its strides are multiples of 8.
    mask = torch.zeros(rows, 1, height, width + -width % 8, dtype=dtype, device=keys.device)
    return mask[..., :width].masked_fill_(hidden, HIDDEN)


class Past(Protocol):
    """The keys and values of earlier decoding steps."""

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]: ...


class Attention(nn.Module):
    """What self-attention and cross-attention share."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.head_width, self.dropout = heads, width // heads, dropout
        self.output = Linear(width, width)

    def split_heads(self, x: Tensor) -> list[Tensor]:
        """(rows, length, n * width) to n tensors of (rows, heads, length, head width), without copying."""
        return [part.transpose(1, 2) for part in x.unflatten(-1, (-1, self.heads, self.head_width)).unbind(2)]

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        mixed = attention(queries, keys, values, mask, self.dropout if self.training else 0.0)
        return self.output(mixed.transpose(1, 2).flatten(2))


class SelfAttention(Attention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query_key_value = Linear(width, 3 * width)

    def forward(self, x: Tensor, mask: Tensor, past: Past | None = None) -> Tensor:
        queries, keys, values = self.split_heads(self.query_key_value(x))
        if past is not None:
            keys, values = past.extend(keys, values)
        return self.attend(queries, keys, values, mask)


class CrossAttention(Attention):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)

    def read(self, encoded: Tensor) -> list[Tensor]:
        """The source's keys and values, which decoding computes once."""
        return self.split_heads(self.key_value(encoded))

    def forward(self, x: Tensor, memory: list[Tensor], mask: Tensor) -> Tensor:
        (queries,), (keys, values) = self.split_heads(self.query(x)), memory
        return self.attend(queries, keys, values, mask)
