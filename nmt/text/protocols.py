"""What translating needs of a tokenizer, so that another library's can stand in for ours."""

from collections.abc import Sequence
from typing import Protocol


class TokenizerLike(Protocol):
    """One language's tokenizer."""

    @property
    def placeholders(self) -> list[int]:
        """The tokens that stand for protected spans, if there are any."""

    def encode_one(self, sentence: str) -> list[int]:
        """Token ids of one normalized sentence, without special tokens."""

    def decode(self, tokens: Sequence[int]) -> str:
        """The normalized text of these tokens."""

    def starts_word(self, token: int) -> bool:
        """Whether a space comes before this token."""


class TokenizersLike(Protocol):
    """A model's two tokenizers."""

    @property
    def source(self) -> TokenizerLike:
        """The one for what the model reads."""

    @property
    def target(self) -> TokenizerLike:
        """The one for what the model writes."""

    @property
    def have_placeholders(self) -> bool:
        """Whether the model can be given protected spans as placeholders."""
