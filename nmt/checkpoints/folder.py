"""A model folder: everything needed to translate. A checkpoint is a model folder with the training state added."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from nmt.checkpoints.shards import read_shards, verify_checksums, write_checksums, write_shards
from nmt.config import DecodeSettings, Length, ModelSettings
from nmt.errors import UserError
from nmt.model.transformer import Transformer
from nmt.storage import read_json, write_json
from nmt.text.tokeniser import Tokenisers

INFO_FILE = "config.json"
TRAINING_STATE = "training"  # the start of the name of every file that translating does not need


@dataclass(frozen=True)
class ModelInfo:
    """What config.json holds."""

    model: ModelSettings
    decode: DecodeSettings
    source_lang: str
    target_lang: str
    source_bos: bool
    max_source_length: Length  # the longest source seen in training; longer ones are cut into parts
    steps: tuple[int, ...] = ()  # the update that these weights are from or, for an average, the updates
    scheduled: bool = False  # saved because checkpoint.every came round
    merit: float | None = None  # the run's dev metric, signed so that higher is better


@dataclass(frozen=True)
class SavedModel:
    info: ModelInfo
    tokenisers: Tokenisers
    weights: Mapping[str, Tensor]

    def build(self) -> Transformer:
        model = Transformer(self.info.model, self.tokenisers.source.size, self.tokenisers.target.size)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(f"the weights do not fit the model's {INFO_FILE}. Restore both: {error}") from error
        return model.eval()

    def write(self, folder: Path, shard_size: int) -> None:
        """Fill a new folder. The checksums cover whatever else it already holds."""
        write_json(folder / INFO_FILE, asdict(self.info))
        self.tokenisers.save(folder)
        write_shards(folder, "model", self.weights, shard_size)
        write_checksums(folder)

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        info = read_info(folder)
        verify_checksums(folder, skip=TRAINING_STATE)
        return cls(info, Tokenisers.load(folder, info.source_bos), dict(read_shards(folder, "model")))


def read_info(folder: Path) -> ModelInfo:
    try:
        return TypeAdapter(ModelInfo).validate_python(read_json(folder / INFO_FILE))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise UserError(f"{folder / INFO_FILE} has no valid {where}. Restore the file from a copy.") from error
