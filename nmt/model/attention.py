"""Multi-head attention and its masks."""

from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.runtime.arithmetic import round_up

# Added to a hidden key's score. It is finite in fp16, so a row with nothing to see gives no NaN.
HIDDEN = -30_000.0


def attention_mask(queries: Tensor, keys: Tensor, dtype: torch.dtype, causal: bool = False) -> Tensor:
    """From segment numbers (rows, Q) and (rows, K), an additive mask (rows, 1, Q, K): a sentence sees only itself."""
    hidden = queries[:, None, :, None] != keys[:, None, None, :]
    if causal:
        hidden = hidden | torch.ones_like(hidden[0, 0]).triu(1)
    rows, _, height, width = hidden.shape
    # The GPU kernel copies a mask in every layer unless its strides are multiples of 8.
    mask = torch.zeros(rows, 1, height, round_up(width, 8), dtype=dtype, device=keys.device)
    return mask[..., :width].masked_fill_(hidden, HIDDEN)


class KeysValues(NamedTuple):
    """The keys and values that attention reads. Each is (rows, heads, length, head width)."""

    keys: Tensor
    values: Tensor


class LayerCache(Protocol):
    """One layer's keys and values from earlier decoding steps. decoding/kv_cache.py provides it."""

    def extend(self, new: KeysValues) -> KeysValues:
        """Add this step's keys and values, and return those of all the steps so far."""


class ScaledDotProductAttention(nn.Module):
    """softmax(Q Kᵀ / √d + mask) V, with dropout on the attention weights."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        """All but the mask are (rows, heads, length, head width), and so is the result."""
        return F.scaled_dot_product_attention(queries, keys, values, mask, self.dropout if self.training else 0.0)


class MultiHeadAttention(nn.Module):
    """What self-attention and cross-attention share: splitting into heads, attending, and joining them again."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.head_width = width // heads
        self.attention = ScaledDotProductAttention(dropout)
        self.output = nn.Linear(width, width)

    def split_heads(self, x: Tensor) -> list[Tensor]:
        """(rows, length, n * width) to n tensors of (rows, heads, length, head width), without copying."""
        parts = x.unflatten(-1, (-1, self.heads, self.head_width)).unbind(2)
        return [part.transpose(1, 2) for part in parts]

    def attend(self, queries: Tensor, seen: KeysValues, mask: Tensor) -> Tensor:
        """Attend in each head, and project the joined heads to (rows, length, width)."""
        heads = self.attention(queries, seen.keys, seen.values, mask)
        return self.output(heads.transpose(1, 2).flatten(2))


class SelfAttention(MultiHeadAttention):
    """Each position looks at the positions of its own sentence."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query_key_value = nn.Linear(width, 3 * width)

    def forward(self, x: Tensor, mask: Tensor, cache: LayerCache | None = None) -> Tensor:
        """With a `cache`, `x` is one decoding step, which looks at the earlier ones too."""
        queries, keys, values = self.split_heads(self.query_key_value(x))
        seen = KeysValues(keys, values)
        if cache is not None:
            seen = cache.extend(seen)
        return self.attend(queries, seen, mask)


class CrossAttention(MultiHeadAttention):
    """Each target position looks at the source."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def memory(self, encoded: Tensor) -> KeysValues:
        """The keys and values of the encoder's output, which decoding computes only once."""
        return KeysValues(*self.split_heads(self.key_value(encoded)))

    def forward(self, x: Tensor, memory: KeysValues, mask: Tensor, scores: list[Tensor] | None = None) -> Tensor:
        """Attend from the target `x` to the source's `memory`. The first head's scores are appended to `scores`."""
        (queries,) = self.split_heads(self.query(x))
        if scores is not None:
            scores.append(queries[:, 0] @ memory.keys[:, 0].mT / self.head_width**0.5 + mask[:, 0])
        return self.attend(queries, memory, mask)
