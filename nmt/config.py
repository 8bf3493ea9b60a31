"""Every setting, with its type, range and default. docs/settings.md explains them."""

import re
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

from annotated_types import Ge, Gt, Le, Lt

from nmt.errors import UserError

MAX_POSITIONS = 1024  # the longest sequence a model can take, start and end tokens included
DEMO_CORPUS = "demo:"
# The model settings that a run must share with a model whose layers it takes.
LAYER_SETTINGS = ("width", "heads", "feed_forward", "encoder_layers", "decoder_layers", "norm", "activation")

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Length = Annotated[int, Ge(1), Le(1000)]
Share = Annotated[float, Ge(0), Lt(1)]
Positive = Annotated[float, Gt(0), Le(1e6)]
NonNegative = Annotated[float, Ge(0), Le(1e6)]
VocabSize = Annotated[int, Ge(8), Le(1_000_000)]
Metric = Literal["loss", "bleu", "chrf"]
BleuTokeniser = Literal["intl", "13a", "none", "char", "zh"]


@dataclass(frozen=True)
class Listed:
    """A corpus in a list, with its own options."""

    path: str
    weight: Annotated[float, Gt(0), Le(1000)] = 1.0
    tag: str | None = None
    target_lang: str | None = None
    licence: str | None = None


Corpora = str | tuple[str | Listed, ...] | None


@dataclass(frozen=True)
class RunSettings:
    dir: str = "runs/run"
    seed: Annotated[int, Ge(0), Lt(2**32)] = 1
    max_time: str | None = None
    threads: Annotated[int, Ge(1), Le(1024)] | None = None
    init_from: str | None = None
    transfer_from: str | None = None
    resume_from: str | None = None


@dataclass(frozen=True)
class DataSettings:
    source_lang: str = "en"
    target_lang: str = "hi"
    reverse: bool = False
    train: Corpora = None
    dev: Corpora = None
    test: Corpora = None
    dev_size: Count = 1000
    encoding: str = "utf-8"
    source_column: str | None = None
    target_column: str | None = None
    skip_bad_rows: bool = False
    dedupe: Literal["pair", "source", "none"] = "pair"
    max_length: Length = 100
    max_ratio: Annotated[float, Gt(1), Le(1e6)] | None = 3.0
    drop_untranslated: bool = True
    drop_wrong_script: bool = True
    cache_dir: str | None = None
    on_device: bool = False

    @property
    def languages(self) -> tuple[str, str]:
        """As a corpus is read."""
        return self.source_lang, self.target_lang

    @property
    def direction(self) -> tuple[str, str]:
        """As the model translates."""
        return (self.target_lang, self.source_lang) if self.reverse else self.languages

    def of(self, corpus: Listed) -> "DataSettings":
        """The settings that one corpus is read with."""
        return replace(self, target_lang=corpus.target_lang or self.target_lang)

    @property
    def tags(self) -> dict[str, str]:
        """The language that each training tag asks for, with "" for no tag; empty if no corpus has a tag."""
        tags = {one.tag or "": self.of(one).direction[1] for one in listed(self.train)}
        return tags if any(tags) else {}


@dataclass(frozen=True)
class TokenizerSettings:
    kind: Literal["bpe", "unigram"] = "bpe"
    shared: bool = True
    vocab_size: VocabSize = 16000
    target_vocab_size: VocabSize | None = None
    coverage: Annotated[float, Ge(0.98), Le(1)] = 0.9995
    sample: Count = 500_000
    model: str | None = None
    target_model: str | None = None
    source_bos: bool = False


@dataclass(frozen=True)
class ModelSettings:
    width: Annotated[int, Ge(2), Le(8192)] = 256
    heads: Count = 4
    feed_forward: Annotated[int, Ge(1), Le(65536)] = 1024
    encoder_layers: Annotated[int, Ge(1), Le(128)] = 6
    decoder_layers: Annotated[int, Ge(1), Le(128)] = 6
    norm: Literal["pre", "post"] = "pre"
    activation: Literal["relu", "gelu"] = "relu"
    tie: Literal["all", "target", "none"] = "all"
    init: Literal["xavier", "scaled"] = "scaled"
    dropout: Share = 0.1
    attention_dropout: Share | None = None
    activation_dropout: Share | None = None
    embedding_dropout: Share | None = None

    def rate(self, own: float | None) -> float:
        """A dropout rate that is not set follows `dropout`."""
        return self.dropout if own is None else own


@dataclass(frozen=True)
class TrainSettings:
    max_updates: Count | None = None
    max_epochs: Count | None = None
    sampler: Literal["auto", "bucketed", "packed"] = "auto"
    update_tokens: Annotated[int, Ge(1), Le(2**24)] = 8192
    update_sentences: Count | None = None
    micro_tokens: Count | None = None
    label_smoothing: Share = 0.1
    rdrop: Annotated[float, Ge(0), Le(20)] = 0.0
    clip_norm: NonNegative = 1.0
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    step: Literal["auto", "fast", "plain"] = "auto"
    cuda_graphs: bool = True
    compile: bool | Literal["auto"] = False
    half_exchange: bool = False


@dataclass(frozen=True)
class OptimizerSettings:
    kind: Literal["adamw", "muon"] = "adamw"
    beta1: Share = 0.9
    beta2: Share = 0.98
    eps: Positive = 1e-9
    weight_decay: NonNegative = 0.0
    moving_average: Share = 0.0


@dataclass(frozen=True)
class ScheduleSettings:
    kind: Literal["noam", "linear"] = "noam"
    warmup: Count = 4000
    peak: Positive | None = None
    end: Count | None = None
    budget: str | None = None


@dataclass(frozen=True)
class ValidateSettings:
    every: Count = 2000
    metric: Metric = "chrf"
    patience: Count | None = None
    sample: Count | None = None
    tune_length_penalty: bool = False


@dataclass(frozen=True)
class CheckpointSettings:
    every: Count = 2000
    every_time: str | None = "30m"
    keep: Count = 5
    keep_best: Count = 1
    average: Whole = 5
    shard_size: str = "200MB"


@dataclass(frozen=True)
class DecodeSettings:
    beam: Annotated[int, Ge(1), Le(64)] = 4
    length_penalty: Annotated[float, Ge(0), Le(5)] = 1.0
    max_length: Length = 256
    split_sentences: bool = True
    bleu_tokenize: BleuTokeniser = "intl"


@dataclass(frozen=True)
class LogSettings:
    every: Count = 100
    wandb: Literal["auto", "offline", "off"] = "auto"
    project: str = "anuvad-nmt"
    artifact: bool = False


@dataclass(frozen=True)
class Config:
    run: RunSettings = field(default_factory=RunSettings)
    data: DataSettings = field(default_factory=DataSettings)
    tokenizer: TokenizerSettings = field(default_factory=TokenizerSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    validate: ValidateSettings = field(default_factory=ValidateSettings)
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    log: LogSettings = field(default_factory=LogSettings)

    def flat(self) -> dict[str, Any]:
        """The settings by their dotted names."""
        return {f"{name}.{key}": value for name, section in asdict(self).items() for key, value in section.items()}

    def updated(self, values: dict[str, Any]) -> "Config":
        """A copy with some dotted names changed. The values are not checked."""
        config = self
        for dotted, value in values.items():
            name, key = dotted.split(".")
            config = replace(config, **{name: replace(getattr(config, name), **{key: value})})
        return config


def listed(value: Corpora) -> list[Listed]:
    members = (value,) if isinstance(value, str) else value or ()
    return [Listed(member) if isinstance(member, str) else member for member in members]


def parse_duration(text: str, key: str = "run.max_time") -> float:
    """Seconds in `11h30m`, `45m` or `20s`."""
    number = r"(\d+(?:\.\d+)?)"
    match = re.fullmatch(f"(?:{number}h)?(?:{number}m)?(?:{number}s)?", text.replace(" ", "").lower())
    parts = match.groups("0") if match else ()
    if seconds := sum(float(part) * unit for part, unit in zip(parts, (3600, 60, 1), strict=False)):
        return seconds
    raise UserError(f"{key}={text} is not a length of time. Write it with units, such as 11h30m or 20s.")


def parse_size(text: str) -> int:
    """Bytes in `200MB` or `1.5GiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmg])(i?))?b", text.lower())
    if match and (size := int(float(match[1]) * (1024 if match[3] else 1000) ** " kmg".index(match[2] or " "))):
        return size
    raise UserError(f"checkpoint.shard_size={text} is not a size. Write it with a unit, such as 200MB or 1GiB.")
