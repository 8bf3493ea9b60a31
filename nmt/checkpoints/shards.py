"""Tensors in safetensors shards with an index."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from nmt.checkpoints.checksums import inside
from nmt.runtime.errors import UserError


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


def link_shards(source: Path, folder: Path, stem: str) -> bool:
    """Give `folder` hard links to the shards in `source`. Returns whether the file system could."""
    index = f"{stem}.safetensors.index.json"
    linked = []
    try:
        for file in {index, *json.loads((source / index).read_bytes())["weight_map"].values()}:
            (folder / file).hardlink_to(source / file)
            linked.append(folder / file)
    except OSError:
        for link in linked:
            link.unlink()
        return False
    return True


def read_shards(folder: Path, stem: str) -> Iterator[tuple[str, Tensor]]:
    """Named tensors, read a shard at a time, in the order in which they were written."""
    try:
        homes = json.loads((folder / f"{stem}.safetensors.index.json").read_bytes())["weight_map"]
        for file in sorted(set(homes.values())):
            shard = load(inside(folder, file).read_bytes())  # its order differs from one process to the next
            yield from ((name, shard[name]) for name, home in homes.items() if home == file)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
        raise UserError(f"the {stem} shards in {folder} are damaged ({error}). Restore them from a copy.") from error
