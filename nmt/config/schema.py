"""Every setting, with its type, range, default and description. Those that shape the text are in data.py."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from annotated_types import Ge, Le, Lt

from nmt.config.data import AugmentSettings, DataSettings, TokenizerSettings
from nmt.config.fields import (
    USUAL_FLAGS,
    BleuTokenizer,
    Count,
    Flags,
    Length,
    Metric,
    NonNegative,
    Positive,
    Share,
    Whole,
    setting,
)

MAX_POSITIONS = 1024  # the longest sequence a model can take, start and end tokens included


@dataclass(frozen=True)
class RunSettings:
    """Where a run is saved, how long it may take, and what it starts from."""

    dir: str = setting(
        "runs/run",
        "The run's folder. Unset, it is `runs/` and the recipe's name.",
        resumable=True,
        affects_results=False,
        path=True,
    )
    seed: Annotated[int, Ge(0), Lt(2**32)] = setting(
        1, "The seed of the initial weights, the order of the data, and dropout."
    )
    max_time: str | None = setting(
        None,
        "How long this command may run, such as `11h30m` or `20s`. It then saves and stops.",
        resumable=True,
        affects_results=False,
    )
    threads: Annotated[int, Ge(1), Le(1024)] | None = setting(
        None,
        "CPU threads for each process. Unset, the cores are divided among the processes. If other programs keep some "
        "cores busy, fewer threads are much faster.",
        resumable=True,
        affects_results=False,
    )
    init_from: str | None = setting(
        None,
        "The model to fine-tune: a folder or `hf:NAME`. A new run takes its architecture, weights and tokenizers.",
        path=True,
    )
    transfer_from: str | None = setting(
        None,
        "Like `run.init_from`, but with new tokenizers. Tokens in both vocabularies keep their embeddings, and "
        "`model.init=lexical` predicts those of the rest.",
        path=True,
    )
    resume_from: str | None = setting(
        None,
        "A run to copy and continue, if `run.dir` holds none yet.",
        resumable=True,
        affects_results=False,
        path=True,
    )

    @property
    def parent(self) -> str | None:
        """The model that a new run starts from, in either way."""
        return self.init_from or self.transfer_from


@dataclass(frozen=True)
class ModelSettings:
    """The Transformer's shape and dropout."""

    FLAGS: ClassVar[Flags] = {"from_parent": True}

    width: Annotated[int, Ge(2), Le(8192)] = setting(
        256, "The size of a token's vector (d_model). It is even, and a multiple of the heads."
    )
    heads: Count = setting(4, "Attention heads.")
    feed_forward: Annotated[int, Ge(1), Le(65536)] = setting(1024, "The feed-forward block's inner width.")
    encoder_layers: Annotated[int, Ge(1), Le(128)] = setting(6, "Depth of the encoder.")
    decoder_layers: Annotated[int, Ge(1), Le(128)] = setting(6, "Depth of the decoder.")
    norm: Literal["pre", "post"] = setting(
        "pre", "Layer norm before each block (`pre`), or after it (`post`), with no final norm."
    )
    activation: Literal["relu", "gelu", "swish"] = setting(
        "relu", "`relu`, `gelu` or `swish`, in the feed-forward block."
    )
    positions: Literal["paper", "fairseq"] = setting(
        "paper", "The `paper`'s sinusoids, or `fairseq`'s, which start at position 2, as NLLB's do."
    )
    output_bias: bool = setting(False, "Add a learned bias to the logits, as OPUS-MT does.")
    tie: Literal["all", "target", "none"] = setting(
        "all",
        "Which embedding matrices are tied: `all` (source, target and output), `target` (target and output), or "
        "`none`.",
        from_parent=False,
        with_tokenizers=True,
    )
    init: Literal["xavier", "scaled", "lexical"] = setting(
        "scaled",
        "How the embeddings are initialized: `xavier`; `scaled` (normal, with standard deviation `1/sqrt(width)`); or "
        "`lexical` (`scaled`, then moved toward similar tokens and translations, which cross-attention passes on).",
        from_parent=False,
    )
    dropout: Share = setting(
        0.1, "Dropout on each block's output, and the default for the next three.", from_parent=False
    )
    attention_dropout: Share | None = setting(None, "Dropout on attention weights.", from_parent=False)
    activation_dropout: Share | None = setting(None, "Dropout inside the feed-forward block.", from_parent=False)
    embedding_dropout: Share | None = setting(None, "Dropout on the embeddings.", from_parent=False)

    def rate(self, specific: float | None) -> float:
        """A specific dropout rate, or `dropout` if that one is not set."""
        return self.dropout if specific is None else specific


@dataclass(frozen=True)
class TrainSettings:
    """The size of an update, its loss, and how it is computed."""

    max_updates: Count | None = setting(
        None, "Stop after this many updates, which are steps of the optimizer.", resumable=True
    )
    max_epochs: Count | None = setting(None, "Stop after this many epochs.", resumable=True)
    sampler: Literal["auto", "bucketed", "packed"] = setting(
        "auto",
        "`bucketed` (a pair a row, sorted by length), `packed` (one fixed shape), or `auto`: packed on a GPU. A run "
        "keeps the choice made at its first launch.",
    )
    update_tokens: Annotated[int, Ge(1), Le(2**24)] = setting(
        8192, "The batch size: tokens per update, over all processes, counted on the longer side with padding."
    )
    update_sentences: Count | None = setting(None, "The most pairs in an update. For bucketed batches only.")
    micro_tokens: Count | None = setting(
        None,
        "The most tokens in a micro-batch (one forward pass), with padding. Unset, what fits the GPU, or 4,096 on a "
        "CPU.",
        resumable=True,
        affects_results=False,
    )
    label_smoothing: Share = setting(
        0.1, "Label smoothing: the share of probability that is spread over the vocabulary."
    )
    rdrop: Annotated[float, Ge(0), Le(20)] = setting(
        0.0, "R-Drop: run each pair twice, and add this times the mean KL divergence between the two. Try 2.5."
    )
    guided_alignment: Annotated[float, Ge(0), Le(20)] = setting(
        0.0,
        "The weight of a loss that teaches one attention head the word alignments that IBM Model 1 finds in the "
        "corpus. "
        "Try 0.3.",
    )
    freeze: str | None = setting(
        None, "Parts to freeze, such as `embeddings`, `encoder` or `decoder.0`, with commas between them."
    )
    lora_rank: Annotated[int, Ge(1), Le(1024)] | None = setting(
        None, "LoRA: freeze the model of `run.init_from`, and train only adapters of this rank. Try 16."
    )
    clip_norm: NonNegative = setting(1.0, "The largest gradient norm; 0 for no clipping.")
    precision: Literal["auto", "fp32", "fp16", "bf16"] = setting(
        "auto",
        "`fp32`, `fp16`, `bf16`, or `auto`: bf16 where it is native, else fp16 on a GPU and fp32 on a CPU. On a CPU, "
        "a model narrower than 128 keeps fp32.",
        resumable=True,
    )
    step: Literal["auto", "fast", "plain"] = setting(
        "auto",
        "`plain`, `fast`, or `auto`. The fast step is checked against the plain one at start-up. If they differ, "
        "`auto` uses the plain one, and `fast` stops with an error.",
        resumable=True,
    )
    cuda_graphs: bool = setting(True, "Replay the fast step as CUDA graphs.", resumable=True)
    compile: bool | Literal["auto"] = setting(
        False,
        "`true` for `torch.compile`, or `auto`: compile on GPUs of compute capability 8.0 or more, in runs of 20,000 "
        "updates or more.",
        resumable=True,
    )
    half_exchange: bool = setting(
        False, "In the fast step, all-reduce the gradients in half precision.", resumable=True
    )


@dataclass(frozen=True)
class OptimizerSettings:
    """How a gradient changes the weights."""

    kind: Literal["adamw", "muon"] = setting(
        "adamw", "`adamw`, or `muon` for the layers' matrices, with AdamW for the rest at the same learning rate."
    )
    beta1: Share = setting(0.9, "AdamW's decay rate for the mean gradient.")
    beta2: Share = setting(0.98, "AdamW's decay rate for the mean squared gradient.")
    eps: Positive = setting(1e-9, "AdamW's epsilon.")
    weight_decay: NonNegative = setting(0.0, "Weight decay, on matrices only.")
    moving_average: Share = setting(
        0.0,
        "The decay of an exponential moving average (EMA) of the weights, such as 0.999. The EMA is then validated and "
        "saved as the model. 0 for none.",
    )


@dataclass(frozen=True)
class ScheduleSettings:
    """How the learning rate changes during a run."""

    kind: Literal["noam", "linear", "constant"] = setting(
        "noam",
        "The learning rate after the warm-up: `noam` decays with the inverse square root of the step, `linear` decays "
        "to zero, and `constant` holds "
        "the peak and decays over the last 40%.",
    )
    warmup: Count = setting(
        4000, "Updates of linear warm-up. With `linear` or `constant`, it is capped at half of the run."
    )
    peak: Positive | None = setting(
        None, "The highest learning rate. Unset, the paper's: `1/sqrt(width * warmup)`.", resumable=True
    )
    end: Count | None = setting(
        None,
        "The update at which the learning-rate decay and the run end. Unset, it follows from `schedule.budget`, "
        "`train.max_updates` or `train.max_epochs`. Raise it to train for longer.",
        resumable=True,
    )
    budget: str | None = setting(
        None,
        "Training time over all launches, such as `30h`. The run's last update is chosen to fit it.",
        resumable=True,
    )


@dataclass(frozen=True)
class ValidateSettings:
    """Scoring on the dev set, and early stopping."""

    every: Count = setting(2000, "Updates between validations. A run also validates at its end.", resumable=True)
    metric: Metric = setting(
        "chrf", "The dev score for the best checkpoint and early stopping: `loss`, `bleu` or `chrf`."
    )
    patience: Count | None = setting(
        None, "Early stopping: stop after this many validations without a gain.", resumable=True
    )
    sample: Count | None = setting(None, "Translate only this many dev sentences while training.", resumable=True)
    parent: bool = setting(
        False,
        "Score the model of `run.init_from` on dev first, and keep it as the final model unless training beats it.",
    )
    tune_length_penalty: bool = setting(
        False,
        "At the end, also try length penalties of 0.6, 1, 1.4 and 1.8 on dev, and make the best the model's default. "
        "They are ranked by BLEU plus chrF++, or by "
        "BLEU if that is `validate.metric`.",
    )


@dataclass(frozen=True)
class CheckpointSettings:
    """Saving, keeping and averaging checkpoints."""

    FLAGS: ClassVar[Flags] = {"resumable": True}

    every: Count = setting(2000, "Updates between checkpoints.")
    every_time: str | None = setting("30m", "Also save after this long without a checkpoint.", affects_results=False)
    keep: Count = setting(5, "How many of the last checkpoints to keep.")
    keep_best: Count = setting(1, "How many of the best checkpoints to keep.")
    average: Whole = setting(5, "How many of the last checkpoints are averaged at the end; 0 for none.")
    shard_size: str = setting("200MB", "The largest shard, unless one tensor is larger.")


@dataclass(frozen=True)
class DecodeSettings:
    """How the model translates by default, and how that is scored."""

    FLAGS: ClassVar[Flags] = {"resumable": True}

    beam: Annotated[int, Ge(1), Le(64)] = setting(4, "The model's default beam size, up to 64.")
    length_penalty: Annotated[float, Ge(0), Le(5)] = setting(
        1.0, "Beams are ranked by log-probability divided by length to this power. Higher gives longer translations."
    )
    max_length: Length = setting(256, "The most tokens in one sentence's translation.")
    split_sentences: bool = setting(True, "Split a line into sentences before translating it.")
    bleu_tokenize: BleuTokenizer = setting(
        "auto",
        "sacreBLEU's tokenizer, such as `intl`, `13a`, `none` or `flores200`; `auto` follows the target's script.",
    )


@dataclass(frozen=True)
class LogSettings:
    """Where metrics go, and how often."""

    FLAGS: ClassVar[Flags] = {"resumable": True, "affects_results": False}

    every: Count = setting(100, "Updates between rows of metrics.")
    wandb: Literal["auto", "offline", "off"] = setting(
        "auto", "`auto` (online if there is a key, else offline), `offline` or `off`."
    )
    project: str = setting("anuvad-nmt", "The W&B project.")
    artifact: bool = setting(False, "Log the final model to W&B as an artifact.")


@dataclass(frozen=True)
class Config:
    """All the settings of a run, in sections."""

    run: RunSettings = field(default_factory=RunSettings)
    data: DataSettings = field(default_factory=DataSettings)
    tokenizer: TokenizerSettings = field(default_factory=TokenizerSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    optimizer: OptimizerSettings = field(default_factory=OptimizerSettings)
    schedule: ScheduleSettings = field(default_factory=ScheduleSettings)
    validate: ValidateSettings = field(default_factory=ValidateSettings)
    checkpoint: CheckpointSettings = field(default_factory=CheckpointSettings)
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    log: LogSettings = field(default_factory=LogSettings)

    @property
    def starts_lexical(self) -> bool:
        """Whether embeddings are found from the corpus. In fine-tuning, all are the parent's."""
        return self.model.init == "lexical" and not self.run.init_from

    @property
    def needs_lexical_table(self) -> bool:
        """Whether preparing the data must learn which tokens translate which."""
        return bool(self.train.guided_alignment) or self.starts_lexical

    def nested(self) -> dict[str, dict[str, Any]]:
        """The settings by section, as a recipe has them."""
        return {section.name: asdict(getattr(self, section.name)) for section in fields(Config)}

    def flat(self) -> dict[str, Any]:
        """The settings by their dotted names."""
        return {f"{name}.{key}": value for name, section in self.nested().items() for key, value in section.items()}

    def updated(self, values: dict[str, Any]) -> Self:
        """A copy with some dotted names changed. The values are not checked."""
        config = self
        for dotted, value in values.items():
            name, key = dotted.split(".")
            config = replace(config, **{name: replace(getattr(config, name), **{key: value})})
        return config


@cache
def flagged(flag: str) -> tuple[str, ...]:
    """The dotted names of the settings that have one of the `Flags`: their own, or else their section's."""
    names = []
    for name, section in vars(Config()).items():
        for one in fields(section):
            flags = USUAL_FLAGS | getattr(section, "FLAGS", {}) | dict(one.metadata)
            if flags[flag]:
                names.append(f"{name}.{one.name}")
    return tuple(names)
