"""Encoder and decoder layers. Activations are (rows, length, width).

The first weights of each `nn.Linear` are drawn later, by `Transformer.initialize`.
"""

from typing import Generic, TypeVar

from torch import Tensor, nn

from nmt.config import ModelSettings
from nmt.model.attention import CrossAttention, KeysValues, LayerCache, SelfAttention

Block = TypeVar("Block", bound=nn.Module)
_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "swish": nn.SiLU}


class FeedForward(nn.Module):
    """Two linear layers with an activation between them, applied to each position alone."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.expand = nn.Linear(settings.width, settings.feed_forward)
        self.activation = _ACTIVATIONS[settings.activation]()
        self.dropout = nn.Dropout(settings.rate(settings.activation_dropout))
        self.output = nn.Linear(settings.feed_forward, settings.width)

    def forward(self, x: Tensor) -> Tensor:
        """Widen each position, and bring it back to the model's width."""
        hidden = self.activation(self.expand(x))
        return self.output(self.dropout(hidden))


class Residual(nn.Module, Generic[Block]):
    """A block with its dropout, its skip connection, and its layer norm before or after."""

    def __init__(self, block: Block, settings: ModelSettings) -> None:
        super().__init__()
        self.block = block
        self.norm = nn.LayerNorm(settings.width)
        self.dropout = nn.Dropout(settings.dropout)
        self.pre_norm = settings.norm == "pre"

    def forward(self, x: Tensor, *context: object) -> Tensor:
        """`context` is whatever the block takes after `x`, such as a mask."""
        if self.pre_norm:
            return x + self.dropout(self.block(self.norm(x), *context))
        return self.norm(x + self.dropout(self.block(x, *context)))


class EncoderLayer(nn.Module):
    """Self-attention, and then a feed-forward block."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        dropout = settings.rate(settings.attention_dropout)
        self.self_attention = Residual(SelfAttention(settings.width, settings.heads, dropout), settings)
        self.feed_forward = Residual(FeedForward(settings), settings)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """The mask hides padding, and the other sentences of a packed row."""
        x = self.self_attention(x, mask)
        return self.feed_forward(x)


class DecoderLayer(nn.Module):
    """Self-attention, attention to the source, and then a feed-forward block."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        dropout = settings.rate(settings.attention_dropout)
        self.self_attention = Residual(SelfAttention(settings.width, settings.heads, dropout), settings)
        self.cross_attention = Residual(CrossAttention(settings.width, settings.heads, dropout), settings)
        self.feed_forward = Residual(FeedForward(settings), settings)

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        memory: KeysValues,
        memory_mask: Tensor,
        cache: LayerCache | None = None,
        scores: list[Tensor] | None = None,
    ) -> Tensor:
        """`mask` also hides later positions. `memory` is the source, and `memory_mask` says which of it to see."""
        x = self.self_attention(x, mask, cache)
        x = self.cross_attention(x, memory, memory_mask, scores)
        return self.feed_forward(x)
