"""SentencePiece tokenizers, and the special tokens at the start and end of a sentence."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import sentencepiece

from nmt.config import TokenizerSettings
from nmt.runtime.errors import UserError
from nmt.text.marks import PLACEHOLDERS
from nmt.text.normalize import normalize
from nmt.text.vocabulary import Vocabulary

SOURCE_FILE, TARGET_FILE = "source.model", "target.model"
_VOCABULARY_SUFFIX = ".vocabulary.json"


class Tokenizer:
    """One SentencePiece model. It needs no pad id, because batches mark padding by segment number."""

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self._processor = sentencepiece.SentencePieceProcessor()
        self._processor.LoadFromSerializedProto(proto)
        self.size: int = self._processor.get_piece_size()
        self.unk: int = self._processor.unk_id()
        self.eos: int = self._processor.eos_id()
        self.bos: int = self._processor.bos_id() if self._processor.bos_id() >= 0 else self.eos
        self.pad: int = self._processor.pad_id() if self._processor.pad_id() >= 0 else self.eos
        self.start = [self.bos]  # what the decoder is given before a translation
        self.encodes_words_apart = False  # whether a sentence's tokens are known to be its words' tokens in turn

    @classmethod
    def load(cls, path: Path) -> "Tokenizer":
        """Read a SentencePiece model, and the vocabulary that an imported one has beside it."""
        try:
            tokenizer = cls(path.read_bytes())
        except OSError as error:
            raise UserError(f"cannot read the tokenizer {path}: {error.strerror}. Check the path.") from error
        except (RuntimeError, ValueError) as error:
            raise UserError(f"{path} is not a SentencePiece model. Give the .model file, not the .vocab.") from error
        if path.with_suffix(_VOCABULARY_SUFFIX).exists():
            return ImportedTokenizer(tokenizer.proto, Vocabulary.read(path.with_suffix(_VOCABULARY_SUFFIX)))
        if tokenizer.eos < 0:
            raise UserError(f"{path} has no end-of-sentence token. Train it again with an eos_id of 0 or more.")
        return tokenizer

    @classmethod
    def train(
        cls,
        sentences: Iterable[str],
        size: int,
        settings: TokenizerSettings,
        words: Sequence[str] = (),
        placeholders: bool = False,
    ) -> "Tokenizer":
        """A small corpus may give fewer than `size` subwords. Unseen characters are spelt in bytes.

        Each of `words` is one subword. With `placeholders`, subwords are reserved for them.
        """
        model = io.BytesIO()
        # Or a subword such as "0," would hide where a number ends.
        digits: dict[str, Any] = {"split_digits": True} if placeholders else {}
        stops: list[BaseException] = []

        def watched() -> Iterator[str]:
            """SentencePiece turns whatever is raised here, Ctrl-C too, into an error of its own."""
            try:
                yield from sentences
            except (KeyboardInterrupt, OSError) as stop:
                stops.append(stop)
                raise

        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=watched(),
                model_writer=model,
                model_type=settings.kind,
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=settings.coverage,
                byte_fallback=True,
                user_defined_symbols=[f"▁{word}" for word in words] + list(PLACEHOLDERS if placeholders else ""),
                **digits,
                normalization_rule_name="identity",  # the default turns a non-joiner into a space
                pad_id=0,
                unk_id=1,
                bos_id=2,
                eos_id=3,
                num_threads=16,  # unigram scores depend on this, so it must not follow the machine
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            if stops:
                raise stops[0] from None
            if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"a vocabulary of {size} cannot hold this corpus's characters and the 256 bytes. "
                    f"Raise tokenizer.vocab_size (or target_vocab_size) above {needed[1]}."
                ) from error
            raise UserError(f"cannot train a tokenizer: {error} Check that a line holds one sentence.") from error
        tokenizer = cls(model.getvalue())
        tokenizer.encodes_words_apart = settings.kind == "bpe"  # unigram's sums round by what came before
        return tokenizer

    def save(self, path: Path) -> None:
        """Write what `load` reads."""
        path.write_bytes(self.proto)

    @property
    def fingerprint(self) -> bytes:
        """The same for two tokenizers only if they are the same."""
        return self.proto

    def token_of(self, subword: str) -> int:
        """A subword's id, or the unknown token."""
        return self._processor.piece_to_id(subword)

    @property
    def never_generated(self) -> list[int]:
        """The tokens that a translation may not hold."""
        return sorted({self.pad, self.bos, self.unk} - {self.eos})

    @property
    def blanks(self) -> list[int]:
        """The subwords that print nothing by themselves."""
        return sorted({self.token_of(subword) for subword in ("▁", *(f"<0x{b:02X}>" for b in range(33)))})

    @cached_property
    def placeholders(self) -> list[int]:
        """The tokens of the reserved subwords that stand for protected spans; none, if it was trained without them."""
        tokens = [self.token_of(subword) for subword in PLACEHOLDERS]
        return [] if self.unk in tokens else tokens

    def subwords(self) -> list[str]:
        """The vocabulary, in the order of its ids."""
        return [self._processor.id_to_piece(index) for index in range(self.size)]

    def starts_word(self, token: int) -> bool:
        """Whether a space comes before this token."""
        return self._word_starts[token]

    @cached_property
    def _word_starts(self) -> list[bool]:
        return [subword.startswith("▁") for subword in self.subwords()]

    def words(self, tokens: Sequence[int]) -> list[tuple[str, int]]:
        """Each word, with its number of subwords."""
        starts = [index for index, token in enumerate(tokens) if not index or self.starts_word(token)]
        return [(self.decode(tokens[start:end]), end - start) for start, end in pairwise([*starts, len(tokens)])]

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """Token ids of normalized sentences, on all cores."""
        return self._processor.encode(list(sentences), num_threads=-1) if sentences else []

    def encode_one(self, sentence: str) -> list[int]:
        """Token ids of one normalized sentence."""
        return self._processor.encode(sentence)

    def decode(self, tokens: Sequence[int]) -> str:
        """Normalized, because generated bytes can spell a line break or a NUL."""
        return normalize(self._processor.decode(list(tokens)).replace("\0", " "))


class ImportedTokenizer(Tokenizer):
    """Another library's tokenizer: SentencePiece cuts the text, but the ids come from a vocabulary of its own."""

    def __init__(self, proto: bytes, vocabulary: Vocabulary) -> None:
        super().__init__(proto)
        self.vocabulary = vocabulary
        self.size = len(vocabulary.pieces)
        self.unk, self.eos, self.bos, self.pad = vocabulary.unk, vocabulary.eos, vocabulary.bos, vocabulary.pad
        self.start = [self.bos] if vocabulary.language is None else [self.bos, vocabulary.language]
        self._tokens = {subword: token for token, subword in enumerate(vocabulary.pieces)}

    def save(self, path: Path) -> None:
        """The vocabulary goes into a second file."""
        super().save(path)
        self.vocabulary.write(path.with_suffix(_VOCABULARY_SUFFIX))

    @property
    def fingerprint(self) -> bytes:
        """It covers the vocabulary too."""
        return self.proto + repr(self.vocabulary).encode()

    def token_of(self, subword: str) -> int:
        """A subword that the vocabulary lacks is unknown, even if SentencePiece has it."""
        return self._tokens.get(subword, self.unk)

    @property
    def never_generated(self) -> list[int]:
        """Language tokens are among them."""
        return sorted({*super().never_generated, *self.vocabulary.reserved} - {self.eos})

    def subwords(self) -> list[str]:
        """The vocabulary, in the order of its ids."""
        return list(self.vocabulary.pieces)

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """Token ids of normalized sentences, on all cores."""
        cut = self._processor.encode(list(sentences), out_type=str, num_threads=-1) if sentences else []
        return [[self.token_of(subword) for subword in subwords] for subwords in cut]

    def encode_one(self, sentence: str) -> list[int]:
        """Token ids of one normalized sentence."""
        return [self.token_of(subword) for subword in self._processor.encode(sentence, out_type=str)]

    def decode(self, tokens: Sequence[int]) -> str:
        """SentencePiece leaves a subword that it does not know as it is, with its sign for a space."""
        text = self._processor.decode_pieces([self.vocabulary.pieces[token] for token in tokens])
        return normalize(text.replace("▁", " ").replace("\0", " "))


@dataclass(frozen=True)
class Tokenizers:
    """A model's two tokenizers, which may be the same one."""

    source: Tokenizer
    target: Tokenizer
    source_bos: bool

    @property
    def have_placeholders(self) -> bool:
        """Whether the model can be given protected spans as placeholders."""
        return bool(self.source.placeholders and self.target.placeholders)

    @property
    def are_imported(self) -> bool:
        """Whether their ids are another library's."""
        return isinstance(self.source, ImportedTokenizer) or isinstance(self.target, ImportedTokenizer)

    def add_source_special_tokens(self, tokens: list[int]) -> list[int]:
        """A source sentence as the encoder reads it, with its special tokens."""
        return [self.source.bos, *tokens, self.source.eos] if self.source_bos else [*tokens, self.source.eos]

    def add_target_special_tokens(self, tokens: list[int]) -> list[int]:
        """A target sentence between its start and end tokens."""
        return [*self.target.start, *tokens, self.target.eos]

    def fit(self, source: str, target: str, max_length: int) -> bool:
        """Whether a pair has at most so many tokens on each side."""
        return max(len(self.source.encode_one(source)), len(self.target.encode_one(target))) <= max_length

    def same_as(self, other: "Tokenizers") -> bool:
        """Whether both have the very same tokenizers."""
        sides = (self.source, other.source), (self.target, other.target)
        return all(ours.fingerprint == theirs.fingerprint for ours, theirs in sides)

    def save(self, folder: Path) -> None:
        """Write both tokenizers into a model folder."""
        self.source.save(folder / SOURCE_FILE)
        self.target.save(folder / TARGET_FILE)

    @classmethod
    def load(cls, folder: Path, source_bos: bool) -> "Tokenizers":
        """Read a model folder's tokenizers."""
        return cls(Tokenizer.load(folder / SOURCE_FILE), Tokenizer.load(folder / TARGET_FILE), source_bos)
