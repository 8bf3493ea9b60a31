"""The settings that shape the text: corpora, cleaning, tokenizers and augmentation. schema.py has the rest."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Gt, Le, Lt

from nmt.config.corpora import Corpora, CorpusSpec, corpus_specs
from nmt.config.fields import Count, Flags, Length, Share, VocabSize, setting

LABSE = "sentence-transformers/LaBSE"
# A corpus may move between launches, since a run compares its text and not its path.
_LOCATION: Flags = {"resumable": True, "affects_data": False, "affects_results": False, "path": True}


@dataclass(frozen=True)
class DataSettings:
    """The languages and corpora, and how they are read and cleaned."""

    FLAGS: ClassVar[Flags] = {"affects_data": True}

    source_lang: str = setting("en", "The code of the language to translate from.")
    target_lang: str = setting("hi", "The code of the language to translate into.")
    reverse: bool = setting(
        False, "Translate from the target language to the source. Unset, `run.dir` then ends in `_reverse`."
    )
    train: Corpora = setting(None, "A corpus, or a list of them with weights and tags.", **_LOCATION)
    dev: Corpora = setting(None, "The dev set, for validation. Unset, one is held out of training.", **_LOCATION)
    test: Corpora = setting(None, "The test set, which is scored once, when the run finishes.", **_LOCATION)
    dev_size: Count = setting(1000, "The most pairs to hold out as a dev set.")
    test_size: Count | None = setting(None, "Hold out this many pairs as a test set, if `data.test` is unset.")
    encoding: str = setting("utf-8", "The encoding of the corpus's text files, by Python's name for it.")
    source_column: str | None = setting(
        None, "The source's column, by its name or its number from 1; in TMX, a language tag."
    )
    target_column: str | None = setting(None, "The target's column, in the same way.")
    skip_bad_rows: bool = setting(False, "Skip a table's malformed rows, instead of stopping with an error.")
    dedupe: Literal["pair", "source", "none"] = setting(
        "pair", "Which duplicates to remove: those of the same `pair`, those with the same `source`, or `none`."
    )
    max_length: Length = setting(100, "Remove pairs with more tokens than this on either side. At most 1,000.")
    max_ratio: Annotated[float, Gt(1), Le(1e6)] | None = setting(
        3.0,
        "Remove pairs whose length ratio is off from the corpus's usual ratio by more than this factor; `null` for no "
        "limit.",
    )
    drop_untranslated: bool = setting(True, "Remove pairs with the same text on both sides.")
    drop_wrong_script: bool = setting(True, "Remove pairs with a side in another script.")
    min_similarity: Annotated[float, Gt(0), Lt(1)] | None = setting(
        None, "Remove pairs whose sides are less alike in meaning than this. With LaBSE, 0.6 is usual."
    )
    similarity_model: str = setting(
        LABSE, "The sentence-transformers model for `data.min_similarity`: a name on the Hub, or a folder.", path=True
    )
    like_dev: Annotated[float, Ge(0), Le(2)] = setting(
        0.0,
        "Train more on pairs that are like a given dev set: 0 for no weighting, and 1 for the dev set's own mix of "
        "topics. Try 0.7.",
        affects_data=False,
    )
    cleaning: Annotated[int, Ge(1), Le(4)] = setting(
        4, "The version of the cleaning and normalization rules. A run keeps the version that it began with."
    )
    cache_dir: str | None = setting(None, "Where prepared data is kept.", **_LOCATION)
    on_device: bool = setting(
        False,
        "Hold the encoded pairs on the GPU, 125,000 at a time, and build batches there.",
        resumable=True,
        affects_data=False,
        affects_results=False,
    )

    @property
    def languages(self) -> tuple[str, str]:
        """The source and target languages, as a corpus is read."""
        return self.source_lang, self.target_lang

    @property
    def direction(self) -> tuple[str, str]:
        """The source and target languages, as the model translates."""
        return (self.target_lang, self.source_lang) if self.reverse else self.languages

    def of(self, corpus: CorpusSpec) -> "CorpusSettings":
        """The settings that one corpus is read with."""
        options = ("target_lang", "source_column", "target_column", "at_least")
        own = {option: getattr(corpus, option) for option in options if getattr(corpus, option)}
        return CorpusSettings(**vars(self) | own)

    @property
    def tags(self) -> dict[str, str]:
        """The language that each training tag asks for, with "" for no tag; empty if no corpus has a tag."""
        tags = {one.tag or "": self.of(one).direction[1] for one in corpus_specs(self.train)}
        return tags if any(tags) else {}


@dataclass(frozen=True)
class CorpusSettings(DataSettings):
    """The data settings, with one corpus's options in their place."""

    at_least: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class TokenizerSettings:
    """How text is split into subword tokens."""

    FLAGS: ClassVar[Flags] = {"affects_data": True}

    kind: Literal["bpe", "unigram"] = setting("bpe", "How SentencePiece learns its subwords: `bpe` or `unigram`.")
    shared: bool = setting(True, "One vocabulary for both languages.")
    vocab_size: VocabSize = setting(
        16000, "The size of the shared or the source vocabulary. A small corpus may give a smaller one."
    )
    target_vocab_size: VocabSize | None = setting(
        None, "The size of the target vocabulary. Unset, the same as the source's."
    )
    coverage: Annotated[float, Ge(0.98), Le(1)] = setting(
        0.9995, "The share of characters that the vocabulary covers. The rest are encoded as bytes."
    )
    sample: Count = setting(500_000, "The most pairs that a tokenizer is trained on.")
    model: str | None = setting(
        None, "Your own SentencePiece model, shared or for the source.", affects_data=False, path=True
    )
    target_model: str | None = setting(
        None, "Your own SentencePiece model for the target.", affects_data=False, path=True
    )
    source_bos: bool = setting(False, "Put a start token before each source.", with_tokenizers=True)
    dropout: Share = setting(
        0.0, "Subword dropout: the chance, anew in each epoch, that a subword is split in two.", affects_data=False
    )


@dataclass(frozen=True)
class AugmentSettings:
    """Changes to the training pairs, drawn anew for each epoch, that prepare a model for real text."""

    joined: Share = setting(
        0.0, "The share of pairs that are joined to another of their corpus, which teaches long sentences."
    )
    placeholders: Share = setting(
        0.0,
        "The share of pairs in which placeholder tokens replace words or are inserted. Above 0, most numbers are "
        "replaced too. The model then learns to copy numbers, links and markup, and can use a glossary.",
    )
    unpunctuated: Share = setting(0.0, "The share of pairs that lose their final punctuation, on both sides.")
    typos: Share = setting(
        0.0, "The share of sources that are given a typo, in a word drawn at random if it is long enough."
    )
