"""The encoder-decoder Transformer of "Attention Is All You Need" (Vaswani et al., 2017)."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmt.config import MAX_POSITIONS, ModelSettings
from nmt.data.batch import Sequences
from nmt.model.attention import CrossAttention, KeysValues, LayerCache, SelfAttention, attention_mask
from nmt.model.layers import DecoderLayer, EncoderLayer, FeedForward
from nmt.runtime.errors import UserError

VOCABULARY_WEIGHTS = "embedding", "source_embedding", "projection", "output_bias"  # each has a row for each token
_QUIET = 0.1  # scales a block's first output; at 0, the start-up checks could not see inside the block


def sinusoids(length: int, width: int, kind: str = "paper") -> Tensor:
    """The positional encoding, (length, width): all the sines, then all the cosines."""
    exponents = torch.arange(0, width, 2, dtype=torch.float64) / width
    positions = torch.arange(length)
    if kind == "fairseq":  # its last frequency is exactly 1/10,000, and it keeps positions 0 and 1 for padding
        exponents = torch.linspace(0, 1, width // 2, dtype=torch.float64)
        positions = positions + 2
    angles = positions[:, None] * 10_000**-exponents
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()


class Prediction(NamedTuple):
    """What training reads from the model."""

    logits: Tensor  # (tokens, vocabulary), of the token that follows each non-padding target position
    attention_scores: Tensor  # (rows, target length, source length), of the head that guided alignment teaches


class Transformer(nn.Module):
    """Embeddings, an encoder, a decoder and an output projection. `initialize` or a checkpoint gives the weights."""

    positions: Tensor

    def __init__(self, settings: ModelSettings, source_vocabulary: int, target_vocabulary: int) -> None:
        super().__init__()
        self.settings = settings
        width = settings.width
        # A tied embedding matrix is one parameter under one name, so saving, loading and averaging cannot untie it.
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
    def source_matrix(self) -> Tensor:
        """The source embedding matrix. If the two are tied, it is the target's."""
        return self.embedding if self.source_embedding is None else self.source_embedding

    @property
    def output_matrix(self) -> Tensor:
        """The output projection matrix. If the two are tied, it is the target embedding matrix."""
        return self.embedding if self.projection is None else self.projection

    @torch.no_grad()
    def initialize(self, seed: int) -> "Transformer":
        """Draw the initial weights: Xavier's, but embeddings are normal with deviation 1/√width, unless `xavier`."""
        generator = torch.Generator().manual_seed(seed)
        for matrix in (self.embedding, self.source_embedding, self.projection):
            if matrix is None:
                continue
            if self.settings.init == "xavier":
                nn.init.xavier_uniform_(matrix, generator=generator)
            else:
                matrix.normal_(std=self.settings.width**-0.5, generator=generator)
        for module in self.modules():
            if isinstance(module, nn.Linear):  # a weight that its layer has set to a constant is left alone
                if not _is_constant(module.weight):
                    nn.init.xavier_uniform_(module.weight, generator=generator)
                if module.bias is not None and not _is_constant(module.bias):
                    nn.init.zeros_(module.bias)
        if self.settings.init == "lexical":
            self._start_as_dictionary()
        return self

    def _start_as_dictionary(self) -> None:
        """Let the embedding of the source token that is attended to reach the output unchanged.

        A lexical embedding is near its translations', so the model translates words as soon as it attends to them.
        """
        for module in self.modules():
            if isinstance(module, CrossAttention):
                _, values = module.key_value.weight.chunk(2)
                nn.init.eye_(values)
                nn.init.eye_(module.output.weight)
            elif isinstance(module, SelfAttention | FeedForward):
                module.output.weight.mul_(_QUIET)

    def embed(self, matrix: Tensor, tokens: Tensor, positions: Tensor | int) -> Tensor:
        """Each token's embedding times √width, plus the encoding of its position."""
        encoding = self.positions[positions].to(matrix.dtype)
        x = torch.add(encoding, F.embedding(tokens, matrix), alpha=self.settings.width**0.5)
        return self.dropout(x)

    def encode(self, source: Sequences) -> list[KeysValues]:
        """Run the encoder. Returns what each decoder layer will attend to."""
        x = self.embed(self.source_matrix, source.tokens, source.positions)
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
        scores: list[Tensor] | None = None,
    ) -> Tensor:
        """Run the decoder on embedded targets: whole sentences in training, one step at a time given `caches`.

        One cross-attention head's scores are appended to `scores`. It is in the second-last layer, which aligns best.
        """
        guided = max(0, len(self.decoder) - 2)
        for index, layer in enumerate(self.decoder):
            cache = caches[index] if caches else None
            x = layer(x, mask, memories[index], memory_mask, cache, scores if index == guided else None)
        return self.decoder_norm(x)

    def hidden_states(self, source: Sequences, target: Sequences, scores: list[Tensor] | None = None) -> Tensor:
        """The decoder's hidden states, (rows, target length, width), under teacher forcing."""
        x = self.embed(self.embedding, target.tokens, target.positions)
        mask = attention_mask(target.segments, target.segments, x.dtype, causal=True)
        memories = self.encode(source)
        memory_mask = attention_mask(target.segments, source.segments, x.dtype)
        return self.decode(x, mask, memories, memory_mask, scores=scores)

    def logits(self, hidden: Tensor) -> Tensor:
        """For each hidden state, a score for every token of the vocabulary."""
        return F.linear(hidden, self.output_matrix, self.output_bias)

    def forward(self, source: Sequences, target: Sequences) -> Prediction:
        """Predict each target token from the source and the true tokens before it."""
        scores: list[Tensor] = []
        hidden = self.hidden_states(source, target, scores)
        return Prediction(self.logits(hidden[target.segments > 0]), scores[0])

    def freeze(self, parts: str | None) -> None:
        """Stop parts from learning. Each is `embeddings`, or how the names of some parameters begin."""
        for part in parts.split(",") if parts else []:
            parameters = [one for name, one in self.named_parameters(remove_duplicate=False) if _belongs(name, part)]
            if not parameters:
                raise UserError(
                    f"train.freeze names {part}, but the model has no such part. Name embeddings, encoder, decoder, a "
                    "layer "
                    "such as encoder.0, or a block such as decoder.0.cross_attention."
                )
            for parameter in parameters:
                parameter.requires_grad_(False)
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise UserError(f"with train.freeze={parts}, nothing is left to learn. Name fewer parts.")

    def count_parameters(self) -> tuple[int, int]:
        """The numbers of trainable and of frozen parameters."""
        learning = sum(parameter.numel() for parameter in self.parameters() if parameter.requires_grad)
        return learning, sum(parameter.numel() for parameter in self.parameters()) - learning


def _is_constant(tensor: Tensor) -> bool:
    return tensor.numel() > 1 and bool(tensor.min() == tensor.max())


def _belongs(name: str, part: str) -> bool:
    if part == "embeddings":
        return name in VOCABULARY_WEIGHTS
    return name == part or name.startswith((f"{part}.", f"{part}_norm."))
