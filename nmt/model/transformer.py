"""The encoder-decoder Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.config import MAX_POSITIONS, ModelSettings
from nmt.data.batch import Batch, Side
from nmt.model.attention import Past, attention_mask
from nmt.model.kernels import Dropout, Linear, linear
from nmt.model.layers import DecoderLayer, EncoderLayer
from nmt.model.loss import smoothed_loss


def sinusoids(length: int, width: int) -> Tensor:
    """(length, width): all the sines, then all the cosines."""
    frequencies = 10_000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(length)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()


class Transformer(nn.Module):
    positions: Tensor

    def __init__(self, settings: ModelSettings, source_vocabulary: int, target_vocabulary: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        # A tied table is one parameter under one name, so saving, loading and averaging cannot untie it.
        self.embedding = nn.Parameter(torch.empty(target_vocabulary, width))
        self.source_embedding = None if settings.tie == "all" else nn.Parameter(torch.empty(source_vocabulary, width))
        self.projection = nn.Parameter(torch.empty(target_vocabulary, width)) if settings.tie == "none" else None
        self.register_buffer("positions", sinusoids(MAX_POSITIONS, width), persistent=False)
        self.dropout = Dropout(settings.rate(settings.embedding_dropout))
        self.encoder: Any = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.encoder_layers))
        self.decoder: Any = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_layers))
        self.encoder_norm = nn.LayerNorm(width) if settings.norm == "pre" else nn.Identity()
        self.decoder_norm = nn.LayerNorm(width) if settings.norm == "pre" else nn.Identity()

    @property
    def source_table(self) -> Tensor:
        return self.embedding if self.source_embedding is None else self.source_embedding

    @property
    def output_table(self) -> Tensor:
        return self.embedding if self.projection is None else self.projection

    @torch.no_grad()
    def initialise(self, seed: int) -> "Transformer":
        """Xavier throughout or, `scaled`, with embeddings that match the positions in size once they are scaled."""
        generator = torch.Generator().manual_seed(seed)
        for table in self.parameters(recurse=False):
            if self.settings.init == "scaled":
                table.normal_(std=self.settings.width**-0.5, generator=generator)
            else:
                nn.init.xavier_uniform_(table, generator=generator)
        for module in self.modules():
            if isinstance(module, Linear):
                nn.init.xavier_uniform_(module.weight, generator=generator)
        return self

    def embed(self, table: Tensor, tokens: Tensor, positions: Tensor | int) -> Tensor:
        where = self.positions[positions].to(table.dtype)
        return self.dropout(torch.add(where, F.embedding(tokens, table), alpha=self.settings.width**0.5))

    def encode(self, source: Side) -> list[list[Tensor]]:
        """For each decoder layer, the keys and values of the source."""
        x = self.embed(self.source_table, source.tokens, source.positions)
        mask = attention_mask(source.segments, source.segments, x.dtype)
        for layer in self.encoder:
            x = layer(x, mask)
        x = self.encoder_norm(x)
        return [layer.cross_attention.block.read(x) for layer in self.decoder]

    def decode(
        self,
        x: Tensor,
        mask: Tensor,
        memories: list[list[Tensor]],
        memory_mask: Tensor,
        pasts: Sequence[Past] | None = None,
    ) -> Tensor:
        """Run the decoder on embedded targets: whole sentences in training, one step at a time given `pasts`."""
        for index, layer in enumerate(self.decoder):
            x = layer(x, mask, memories[index], memory_mask, pasts[index] if pasts else None)
        return self.decoder_norm(x)

    def states(self, source: Side, target: Side) -> Tensor:
        """(rows, target width, width): the decoder's output, given the true earlier tokens."""
        x = self.embed(self.embedding, target.tokens, target.positions)
        mask = attention_mask(target.segments, target.segments, x.dtype, causal=True)
        return self.decode(x, mask, self.encode(source), attention_mask(target.segments, source.segments, x.dtype))

    def logits(self, states: Tensor) -> Tensor:
        return linear(states, self.output_table)

    def forward(self, batch: Batch, smoothing: float = 0.0, rdrop: float = 0.0) -> Tensor:
        """Sums over the real target tokens: (smoothed loss, unsmoothed loss, correct predictions)."""
        labels, real = batch.labels.flatten(), batch.target.segments.flatten() > 0
        if not rdrop:
            states = self.states(batch.source, batch.target).flatten(0, 1)
            return smoothed_loss(states, self.output_table, labels, real, smoothing)
        twice = Batch.of(*(tensor.repeat(2, 1) for tensor in batch.tensors()))
        states = self.states(twice.source, twice.target).view(2, len(labels), -1).transpose(0, 1).flatten(0, 1)
        labels, real = (tensor[:, None].expand(-1, 2).flatten() for tensor in (labels, real))
        return smoothed_loss(states, self.output_table, labels, real, smoothing, rdrop=rdrop) / 2
