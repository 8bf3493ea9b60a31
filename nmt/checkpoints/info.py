"""What a model folder says about its model."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError, with_config

from nmt.config import DecodeSettings, Length, ModelSettings
from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json

INFO_FILE = "config.json"


@dataclass(frozen=True)
class Scores:
    """BLEU and chrF++, with sacreBLEU's signatures, which say how they were computed."""

    bleu: float
    chrf: float
    signatures: dict[str, str]
    sentences: int

    def __str__(self) -> str:
        return f"BLEU {self.bleu:.2f}, chrF++ {self.chrf:.2f}"


@with_config({"extra": "forbid"})  # a setting that this code does not know may well change the model
@dataclass(frozen=True)
class ModelInfo:
    """What config.json holds."""

    model: ModelSettings
    decode: DecodeSettings
    source_lang: str
    target_lang: str
    source_bos: bool
    max_source_length: Length  # the longest source that it knows well; longer ones are cut into parts
    steps: tuple[int, ...] = ()  # the update that these weights are from or, for an average, the updates
    scheduled: bool = False  # saved because checkpoint.every came round
    before_decay: bool = False  # the last checkpoint before the learning-rate decay; a longer run starts here
    merit: float | None = None  # the dev score, signed so that higher is better
    tags: dict[str, str] = field(default_factory=dict)  # the language that each asks for; "" stands for no tag
    corpora: dict[str, str | None] = field(default_factory=dict)  # what it was trained on, and each one's licence
    teachers: dict[str, str | None] = field(default_factory=dict)  # models that wrote some of that, with licences
    parents: dict[str, str | None] = field(default_factory=dict)  # other people's models whose weights it began with
    scores: dict[str, Scores] = field(default_factory=dict)  # a final model's, on dev and test
    lora_base: str | None = None  # in a LoRA run's checkpoint, the digest of the frozen weights that it leaves out

    @property
    def target_langs(self) -> list[str]:
        """Every language that it translates into."""
        return list(dict.fromkeys(self.tags.values() or [self.target_lang]))

    def target_of(self, tag: str) -> str:
        """The language that a line with this tag, or with none, is translated into."""
        return self.tags.get(tag, self.target_lang)


INFO_READER = TypeAdapter(ModelInfo)


def read_info(folder: Path, name: str = INFO_FILE) -> ModelInfo:
    """A model folder's description, without its weights."""
    try:
        info = INFO_READER.validate_python(read_json(folder / name))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        if error.errors()[0]["type"] == "unexpected_keyword_argument":
            raise UserError(
                f"{folder / name} has {where}, which this code does not know. Use the code that wrote the model."
            ) from error
        raise UserError(f"{folder / name} has no valid {where}. Restore the file from a copy.") from error
    if info.model.width % info.model.heads or info.model.width % 2:
        raise UserError(
            f"{folder / name} has model.width={info.model.width}, which is not even and a multiple of "
            f"model.heads={info.model.heads}. Restore the file from a copy."
        )
    return info
