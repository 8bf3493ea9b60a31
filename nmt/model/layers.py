"""Encoder and decoder layers. Activations are (rows, length, width)."""

from typing import Any

from torch import Tensor, nn

from nmt.config import ModelSettings
from nmt.model.attention import CrossAttention, Past, SelfAttention
from nmt.model.kernels import Dropout, Linear


class FeedForward(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.expand = Linear(settings.width, settings.feed_forward)
        self.activation = nn.GELU() if settings.activation == "gelu" else nn.ReLU()
        self.dropout = Dropout(settings.rate(settings.activation_dropout))
        self.output = Linear(settings.feed_forward, settings.width)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.dropout(self.activation(self.expand(x))))


class Residual(nn.Module):
    """A block with its dropout, its skip connection, and its layer norm before or after."""

    def __init__(self, block: nn.Module, settings: ModelSettings) -> None:
        super().__init__()
        self.block: Any = block
        self.norm = nn.LayerNorm(settings.width)
        self.dropout = Dropout(settings.dropout)
        self.pre_norm = settings.norm == "pre"

    def forward(self, x: Tensor, *context: Any) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(self.block(self.norm(x), *context))
        return self.norm(x + self.dropout(self.block(x, *context)))


class EncoderLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        shape = settings.width, settings.heads, settings.rate(settings.attention_dropout)
        self.self_attention = Residual(SelfAttention(*shape), settings)
        self.feed_forward = Residual(FeedForward(settings), settings)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.feed_forward(self.self_attention(x, mask))


class DecoderLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        shape = settings.width, settings.heads, settings.rate(settings.attention_dropout)
        self.self_attention = Residual(SelfAttention(*shape), settings)
        self.cross_attention = Residual(CrossAttention(*shape), settings)
        self.feed_forward = Residual(FeedForward(settings), settings)

    def forward(
        self, x: Tensor, mask: Tensor, memory: list[Tensor], memory_mask: Tensor, past: Past | None = None
    ) -> Tensor:
        x = self.self_attention(x, mask, past)
        x = self.cross_attention(x, memory, memory_mask)
        return self.feed_forward(x)
