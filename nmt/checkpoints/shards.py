"""Tensors in safetensors shards with an index, and the checksums that guard a folder."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json, write_json

CHECKSUMS = "checksums.json"


def write_shards(folder: Path, stem: str, tensors: Mapping[str, Tensor], shard_size: int) -> None:
    """A tensor is never split, so one that is larger than `shard_size` has a shard to itself."""
    shards: list[list[str]] = []
    room = 0
    for name, tensor in tensors.items():
        if tensor.nbytes > room or not shards:
            shards.append([])
            room = shard_size
        shards[-1].append(name)
        room -= tensor.nbytes
    homes = {}
    for number, names in enumerate(shards, 1):
        file = f"{stem}-{number:05}-of-{len(shards):05}.safetensors"
        shard = {name: tensors[name].detach().to("cpu", copy=True).contiguous() for name in names}
        (folder / file).write_bytes(save(shard, {"format": "pt"}))  # unlike save_file, a full disk gives an OSError
        homes.update(dict.fromkeys(names, file))
    index = {"metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())}, "weight_map": homes}
    (folder / f"{stem}.safetensors.index.json").write_text(json.dumps(index, indent=2))


def read_shards(folder: Path, stem: str) -> Iterator[tuple[str, Tensor]]:
    """Named tensors, read a shard at a time, in the order in which they were written."""
    try:
        homes = json.loads((folder / f"{stem}.safetensors.index.json").read_bytes())["weight_map"]
        for file in sorted(set(homes.values())):
            shard = load(_inside(folder, file).read_bytes())  # its order differs from one process to the next
            yield from ((name, shard[name]) for name, home in homes.items() if home == file)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
        raise UserError(f"the {stem} shards in {folder} are damaged ({error}). Restore them from a copy.") from error


def write_checksums(folder: Path) -> None:
    """Record the SHA-256 of every file in the folder."""
    write_json(folder / CHECKSUMS, {"sha256": {path.name: _sha256(path) for path in sorted(folder.iterdir())}})


def verify_checksums(folder: Path, skip: str | None = None) -> None:
    """Check every file but those whose names start with `skip`."""
    sums = read_json(folder / CHECKSUMS).get("sha256")
    if not isinstance(sums, dict):
        raise UserError(f"{folder / CHECKSUMS} is damaged. Restore it from a copy.")
    for name, expected in sums.items():
        path = _inside(folder, name)
        if not (skip and name.startswith(skip)) and not (path.is_file() and _sha256(path) == expected):
            raise UserError(f"{path} is missing or damaged: its checksum does not match. Restore it from a copy.")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inside(folder: Path, name: str) -> Path:
    """A model may come from a stranger, whose file names must not lead elsewhere. The files may be links."""
    if name != Path(name).name or name in ("", ".."):
        raise UserError(f"{folder} refers to {name}, which lies outside it. Use a model whose files are all its own.")
    return folder / name
