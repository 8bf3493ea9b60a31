"""A model folder: everything needed to translate. A checkpoint is a model folder with the training state added."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from nmt.checkpoints.info import INFO_FILE, ModelInfo, read_info
from nmt.checkpoints.shards import read_shards, verify_checksums, write_checksums, write_shards
from nmt.config import ModelSettings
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
        model = skeleton(self.info.model, self.tokenizers)
        wanted = {name: tuple(weight.shape) for name, weight in model.state_dict().items()}
        found = {name: tuple(weight.shape) for name, weight in self.weights.items()}
        for name in wanted | found:
            if wanted.get(name) != found.get(name):
                raise UserError(
                    f"the weights do not fit the model's {INFO_FILE}: {name} should be {wanted.get(name, 'absent')}, "
                    f"and is {found.get(name, 'absent')}. Restore both, and use the code that they were trained with."
                )
        copies = {name: weight.to("cpu", torch.float32, copy=True) for name, weight in self.weights.items()}
        model.load_state_dict(copies, assign=True)
        return model.eval()

    @property
    def format_version(self) -> int:
        """The earliest format in which it would be read rightly."""
        model, tokenizers = self.info.model, self.tokenizers
        new_layers = model.output_bias or model.positions != "paper" or model.activation == "swish"
        return 2 if new_layers or tokenizers.have_placeholders or tokenizers.are_imported else 1

    def write(self, folder: Path, shard_size: int) -> None:
        """Fill a new folder. The checksums cover whatever else it already holds."""
        write_json(folder / INFO_FILE, asdict(self.info), self.format_version)
        self.tokenizers.save(folder)
        write_shards(folder, "model", self.weights, shard_size)
        write_checksums(folder)

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        """Read a model folder or a checkpoint, and check that its files are whole."""
        info = read_info(folder)
        verify_checksums(folder, skip=TRAINING_STATE)
        return cls(info, Tokenizers.load(folder, info.source_bos), dict(read_shards(folder, "model")))


def skeleton(settings: ModelSettings, tokenizers: Tokenizers) -> Transformer:
    """A Transformer whose weights have shapes and no values. It takes no memory, and draws no random numbers."""
    with _WithoutWeights():
        return Transformer(settings, tokenizers.source.size, tokenizers.target.size)


class _WithoutWeights(TorchFunctionMode):
    """Unlike `torch.device("meta")`, this leaves computed tensors, such as the positional encoding, their values."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if getattr(function, "__module__", None) == "torch.nn.init":
            return None
        if function is torch.empty:
            options = options | {"device": "meta"}
        return function(*arguments, **options)
