"""A model folder: everything needed to translate. A checkpoint is a model folder with the training state added."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nmt.checkpoints.checksums import verify_checksums, write_checksums
from nmt.checkpoints.info import INFO_FILE, ModelInfo, read_info
from nmt.checkpoints.lora_base import with_base
from nmt.checkpoints.shards import link_shards, read_shards, write_shards
from nmt.config import ModelSettings
from nmt.corpus.seen import SEEN_FILE, SeenSentences
from nmt.model.lora import merge_lora
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError
from nmt.runtime.storage import write_json
from nmt.text.tokenizer import Tokenizers

TRAINING_STATE = "training"  # the prefix of every file that translating does not need


@dataclass(frozen=True)
class SavedModel:
    """A model with all that it needs to translate, as a model folder holds it."""

    info: ModelInfo
    tokenizers: Tokenizers
    weights: Mapping[str, Tensor]  # the whole `state_dict()`: buffers too, and a shared layer under each of its names
    seen: SeenSentences | None = None  # what it and its parents were trained on; an imported or older model lacks it

    def build(self) -> Transformer:
        """A Transformer with these weights, on the CPU and ready to translate."""
        return self.load_into(meta_model(self.info.model, self.tokenizers))

    def load_into(self, model: Transformer) -> Transformer:
        """Copy these weights into a model from `meta_model`, and return it."""
        self.require_fit(model)
        tensors = model.state_dict(keep_vars=True)
        copies = {}  # one for each of the model's tensors, so that what is shared stays shared
        for name, tensor in tensors.items():
            copy = self.weights[name].to("cpu", tensor.dtype, copy=True)
            copies[id(tensor)] = nn.Parameter(copy, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else copy
        model.load_state_dict({name: copies[id(tensor)] for name, tensor in tensors.items()}, assign=True)
        return model.eval()

    def require_fit(self, model: Transformer) -> None:
        """Raise an error that names any weight which is missing, unexpected or of the wrong shape."""
        tensors = model.state_dict(keep_vars=True)
        wanted = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        found = {name: tuple(weight.shape) for name, weight in self.weights.items()}
        remedy = f"Use the code that they were trained with, or restore them and their {INFO_FILE}."
        for name in wanted | found:
            if wanted.get(name) != found.get(name):
                raise UserError(
                    f"the weights do not fit the model: {name} should be {wanted.get(name, 'absent')}, "
                    f"and is {found.get(name, 'absent')}. {remedy}"
                )
        first_names: dict[int, str] = {}
        for name, tensor in tensors.items():
            first = first_names.setdefault(id(tensor), name)
            if first != name and not self.weights[first].equal(self.weights[name]):
                raise UserError(f"the weights {first} and {name} differ, but the model has one for both. {remedy}")

    def write(self, folder: Path, shard_size: int, shards_in: Path | None = None) -> None:
        """Fill a new folder. The checksums cover whatever else it already holds.

        `shards_in` is a folder to which these very weights have been written. Its files are linked to, if they can be.
        """
        write_json(folder / INFO_FILE, asdict(self.info))
        self.tokenizers.save(folder)
        if not (shards_in and link_shards(shards_in, folder, "model")):
            write_shards(folder, "model", self.weights, shard_size)
        if self.seen:
            (folder / SEEN_FILE).write_bytes(self.seen.bitmap)
        write_checksums(folder)

    @classmethod
    def read(cls, folder: Path) -> "SavedModel":
        """Read a model folder or a checkpoint, and verify its checksums. LoRA's adapters are merged."""
        model = cls.read_unmerged(folder)
        if not model.info.lora_base:
            return model
        try:
            return replace(model, info=replace(model.info, lora_base=None), weights=merge_lora(model.weights))
        except (LookupError, RuntimeError, ZeroDivisionError) as error:
            raise UserError(f"the LoRA adapters in {folder} do not fit its model ({error}). Restore them.") from error

    @classmethod
    def read_unmerged(cls, folder: Path) -> "SavedModel":
        """Like `read`, but LoRA's adapters stay apart from the frozen weights, as training needs them."""
        info = read_info(folder)
        verify_checksums(folder, skip=TRAINING_STATE)
        tokenizers, weights = Tokenizers.load(folder, info.source_bos), dict(read_shards(folder, "model"))
        if info.lora_base:
            weights = with_base(folder, weights, info.lora_base)
        return cls(info, tokenizers, weights, SeenSentences.read(folder / SEEN_FILE))


def meta_model(settings: ModelSettings, tokenizers: Tokenizers) -> Transformer:
    """A Transformer whose weights have shapes and no values. It takes next to no memory."""
    with _WithoutWeights(), torch.random.fork_rng([]):
        return Transformer(settings, tokenizers.source.size, tokenizers.target.size)


class _WithoutWeights(TorchFunctionMode):
    """Unlike `torch.device("meta")`, this leaves computed tensors, such as the positional encoding, their values."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        if getattr(function, "__module__", None) == "torch.nn.init":
            return options["tensor"] if "tensor" in options else arguments[0]
        if function is torch.empty:
            options = options | {"device": "meta"}
        return function(*arguments, **options)
