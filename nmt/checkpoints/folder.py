"""A model folder: everything needed to translate. A checkpoint is a model folder with the training state added."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from nmt.checkpoints.info import INFO_FILE, ModelInfo, read_info
from nmt.checkpoints.shards import read_shards, verify_checksums, write_checksums, write_shards
from nmt.errors import UserError
from nmt.model.transformer import Transformer
from nmt.storage import write_json
from nmt.text.tokeniser import Tokenisers

TRAINING_STATE = "training"  # the start of the name of every file that translating does not need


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
