"""A model folder: everything needed to translate. A checkpoint is a model folder with the training state added."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from nmt.checkpoints.info import INFO_FILE, ModelInfo, read_info
from nmt.checkpoints.shards import read_shards, verify_checksums, write_checksums, write_shards
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError
from nmt.runtime.storage import write_json
from nmt.text.tokenizer import Tokenizers

TRAINING_STATE = "training"  # the start of the name of every file that translating does not need


@dataclass(frozen=True)
class SavedModel:
    """A model with all that it needs to translate, as a model folder holds it."""

    info: ModelInfo
    tokenizers: Tokenizers
    weights: Mapping[str, Tensor]

    def build(self) -> Transformer:
        """A Transformer with these weights, on the CPU and ready to translate."""
        with _SkipInitialization():
            model = Transformer(self.info.model, self.tokenizers.source.size, self.tokenizers.target.size)
        try:
            model.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(f"the weights do not fit the model's {INFO_FILE}. Restore both: {error}") from error
        return model.eval()

    def write(self, folder: Path, shard_size: int) -> None:
        """Fill a new folder. The checksums cover whatever else it already holds."""
        write_json(folder / INFO_FILE, asdict(self.info))
        self.tokenizers.save(folder)
        write_shards(folder, "model", self.weights, shard_size)
        write_checksums(folder)

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        """Read a model folder or a checkpoint, and check that its files are whole."""
        info = read_info(folder)
        verify_checksums(folder, skip=TRAINING_STATE)
        return cls(info, Tokenizers.load(folder, info.source_bos), dict(read_shards(folder, "model")))


class _SkipInitialization(TorchFunctionMode):
    """Drawing weights that are about to be replaced would take time, and move the caller's random state."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return None
        return function(*arguments, **options or {})
