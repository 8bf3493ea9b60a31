"""The encoder-decoder Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.config import MAX_POSITIONS, ModelSettings
from nmt.data.batch import Batch, Sequences
from nmt.model.attention import KeysValues, LayerCache, attention_mask
from nmt.model.layers import DecoderLayer, EncoderLayer
from nmt.model.loss import LossSums, smoothed_loss


def sinusoids(length: int, width: int, kind: str = "paper") -> Tensor:
    """The positional encoding, (length, width): all the sines, then all the cosines."""
    exponents = torch.arange(0, width, 2, dtype=torch.float64) / width
    positions = torch.arange(length)
    if kind == "fairseq":  # its last frequency is exactly 1/10,000, and it keeps positions 0 and 1 for padding
        exponents = torch.linspace(0, 1, width // 2, dtype=torch.float64)
        positions = positions + 2
    angles = positions[:, None] * 10_000**-exponents
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()


class Transformer(nn.Module):
    """Embeddings, an encoder, a decoder and an output projection. `initialize` or a checkpoint gives the weights."""

    positions: Tensor

    def __init__(self, settings: ModelSettings, source_vocabulary: int, target_vocabulary: int) -> None:
        super().__init__()
        self.settings = settings
        width = settings.width
        # A tied table is one parameter under one name, so saving, loading and averaging cannot untie it.
        self.embedding = nn.Parameter(torch.empty(target_vocabulary, width))
        self.source_embedding = None if settings.tie == "all" else nn.Parameter(torch.empty(source_vocabulary, width))
        self.projection = nn.Parameter(torch.empty(target_vocabulary, width)) if settings.tie == "none" else None
        self.output_bias = nn.Parameter(torch.zeros(target_vocabulary)) if settings.output_bias else None
        self.register_buffer("positions", sinusoids(MAX_POSITIONS, width, settings.positions), persistent=False)
        self.dropout = nn.Dropout(settings.rate(settings.embedding_dropout))

        encoder = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.encoder_layers))
        decoder = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_layers))
        self.encoder = cast(Sequence[EncoderLayer], encoder)
        self.decoder = cast(Sequence[DecoderLayer], decoder)
        self.encoder_norm = nn.LayerNorm(width) if settings.norm == "pre" else nn.Identity()
        self.decoder_norm = nn.LayerNorm(width) if settings.norm == "pre" else nn.Identity()

    @property
    def source_table(self) -> Tensor:
        """The source's embeddings, which are the target's if they are tied."""
        return self.embedding if self.source_embedding is None else self.source_embedding

    @property
    def output_table(self) -> Tensor:
        """The output projection, which is the target's embeddings if they are tied."""
        return self.embedding if self.projection is None else self.projection

    @torch.no_grad()
    def initialize(self, seed: int) -> "Transformer":
        """Draw the first weights: Xavier's or, for `scaled` embeddings, ones that match the positions once scaled."""
        generator = torch.Generator().manual_seed(seed)
        for table in (self.embedding, self.source_embedding, self.projection):
            if table is None:
                continue
            if self.settings.init == "scaled":
                table.normal_(std=self.settings.width**-0.5, generator=generator)
            else:
                nn.init.xavier_uniform_(table, generator=generator)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, generator=generator)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        return self

    def embed(self, table: Tensor, tokens: Tensor, positions: Tensor | int) -> Tensor:
        """Each token's embedding times √width, plus the encoding of its position."""
        encoding = self.positions[positions].to(table.dtype)
        x = torch.add(encoding, F.embedding(tokens, table), alpha=self.settings.width**0.5)
        return self.dropout(x)

    def encode(self, source: Sequences) -> list[KeysValues]:
        """Run the encoder. Returns what each decoder layer will attend to."""
        x = self.embed(self.source_table, source.tokens, source.positions)
        mask = attention_mask(source.segments, source.segments, x.dtype)
        for layer in self.encoder:
            x = layer(x, mask)
        x = self.encoder_norm(x)
        return [layer.cross_attention.block.memory(x) for layer in self.decoder]

    def decode(
        self,
        x: Tensor,
        mask: Tensor,
        memories: Sequence[KeysValues],
        memory_mask: Tensor,
        caches: Sequence[LayerCache] | None = None,
    ) -> Tensor:
        """Run the decoder on embedded targets: whole sentences in training, one step at a time given `caches`."""
        for index, layer in enumerate(self.decoder):
            x = layer(x, mask, memories[index], memory_mask, caches[index] if caches else None)
        return self.decoder_norm(x)

    def states(self, source: Sequences, target: Sequences) -> Tensor:
        """The decoder's output, (rows, target length, width), given the true earlier tokens: teacher forcing."""
        x = self.embed(self.embedding, target.tokens, target.positions)
        mask = attention_mask(target.segments, target.segments, x.dtype, causal=True)
        memories = self.encode(source)
        memory_mask = attention_mask(target.segments, source.segments, x.dtype)
        return self.decode(x, mask, memories, memory_mask)

    def logits(self, states: Tensor) -> Tensor:
        """For each of the decoder's states, a score for every piece of the vocabulary."""
        return F.linear(states, self.output_table, self.output_bias)

    def forward(self, batch: Batch, smoothing: float = 0.0, rdrop: float = 0.0) -> LossSums:
        """The loss, summed over the batch's real target tokens."""
        labels = batch.labels.flatten()
        real = batch.target.segments.flatten() > 0
        if not rdrop:
            states = self.states(batch.source, batch.target).flatten(0, 1)
            return smoothed_loss(*self._with_bias(states), labels, real, smoothing)

        # R-Drop runs the batch twice, under different dropout. The loss takes each token's two states side by side.
        twice = batch.map(lambda tensor: tensor.repeat(2, 1))
        states = self.states(twice.source, twice.target).view(2, len(labels), -1)
        states = states.transpose(0, 1).flatten(0, 1)
        labels = labels[:, None].expand(-1, 2).flatten()
        real = real[:, None].expand(-1, 2).flatten()
        sums = smoothed_loss(*self._with_bias(states), labels, real, smoothing, rdrop=rdrop)
        return LossSums(*(total / 2 for total in sums))

    def _with_bias(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The two factors of the logits. A bias is one more column of the table, which meets a 1 in each state."""
        if self.output_bias is None:
            return states, self.output_table
        columns = F.pad(self.output_bias[:, None], (0, 7))  # tensor cores need a multiple of 8
        return F.pad(states, (0, 8), value=1.0), torch.cat([self.output_table, columns], dim=1)
