"""`hf:NAME` as a model: a folder, or a model on the Hugging Face Hub, which is downloaded to the Hub's cache."""

import os
from pathlib import Path

from nmt.runtime.errors import UserError

HUB = "hf:"
_DESCRIPTIONS = ["*.json", "README.md"]
_WEIGHTS_AND_TOKENIZERS = ["*.safetensors", "model.bin", "seen.bin", "*.model", "*.spm", "*.txt"]
_PICKLED_WEIGHTS = ["pytorch_model*.bin"]


def is_model(path: Path) -> bool:
    """Whether an argument names a model, and not a file."""
    return path.is_dir() or (str(path).startswith(HUB) and not path.exists())


def model_folder(name: str | os.PathLike[str], weights: bool = True) -> Path:
    """The folder that a MODEL argument stands for. Without `weights`, only its small descriptions need be there."""
    text = os.fspath(name)
    if not text.startswith(HUB) or os.path.exists(text):
        return Path(text).expanduser()
    folder = Path(text.removeprefix(HUB)).expanduser()
    if folder.is_dir():
        return folder
    repository = text.removeprefix(HUB)
    folder = _download(repository, _DESCRIPTIONS + (_WEIGHTS_AND_TOKENIZERS if weights else []))
    if weights and not any(folder.glob("*.safetensors")) and not (folder / "model.bin").exists():
        return _download(repository, _PICKLED_WEIGHTS)
    return folder


def public_name(name: str | os.PathLike[str]) -> str:
    """A model's name as a card may show it, so without the user's folders."""
    text = os.fspath(name)
    folder = Path(text.removeprefix(HUB)).expanduser()
    if not folder.exists():
        return text.removeprefix(HUB)
    return folder.absolute().name.encode(errors="replace").decode()


def _download(repository: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class OnlyAtTerminal(tqdm):
        def __init__(self, *arguments: object, **options: object) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": None, "delay": 2})

    try:
        return Path(
            snapshot_download(repository, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=OnlyAtTerminal)
        )
    except Exception as error:  # the Hub's client and its HTTP library each have errors of their own
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise UserError(
            f"{HUB}{repository} is not a folder, and could not be downloaded from the Hub ({cause}). "
            "Check the name and the network; a private or gated model needs HF_TOKEN."
        ) from error
