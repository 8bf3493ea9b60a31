"""Parquet files and Hugging Face data sets, which are both read as Arrow batches."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import Corpus, Entry, Say, digest_files, digest_folder
from nmt.corpus.readers.table import ROLE_NAMES, from_records
from nmt.runtime.compat import dataset_fingerprint
from nmt.runtime.errors import UserError
from nmt.runtime.files import check_unpacked

_BATCH = 1000


def read_parquet(path: Path, data: DataSettings, say: Say) -> Iterator[Entry]:
    """The pairs of a Parquet file."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
            check_unpacked(str(path), sum(group.total_byte_size for group in groups), path.stat().st_size)
            yield from _entries(str(path), file.iter_batches(_BATCH), data, say)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"cannot read {path} as Parquet: {error}. Check that the file is whole.") from error


def is_saved_dataset(folder: Path) -> bool:
    """Whether the folder was written by the datasets library's `save_to_disk`."""
    return (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file()


def open_hugging_face(name: str, data: DataSettings, role: str) -> Corpus:
    """`NAME[:CONFIG[:SPLIT]]`, where NAME is on the Hub or is a local folder."""
    load = cache(lambda: _load_split(name, role))

    def entries(say: Say) -> Iterator[Entry]:
        return _entries(f"hf:{name}", load().with_format("arrow").iter(_BATCH), data, say)

    def digest() -> str:
        table = load()
        files = digest_files(Path(entry["filename"]) for entry in table.cache_files)
        return f"{files} {len(table)} {table.split if table.cache_files else dataset_fingerprint(table)}"

    path, _, choices = name.partition(":")
    folder = Path(path).expanduser()

    def name_or_files() -> str:
        return f"{digest_folder(folder)} {choices}" if folder.is_dir() else f"hf:{name}"

    return Corpus(f"hf:{name}", "row", entries, digest, stands_for=name_or_files, is_on_hub=not folder.is_dir())


def _entries(name: str, batches: Iterable[Any], data: DataSettings, say: Say) -> Iterator[Entry]:
    return from_records(name, "row", enumerate((row for batch in batches for row in batch.to_pylist()), 1), data, say)


def _load_split(name: str, role: str) -> Any:
    path, config, split = [*name.split(":", 2), "", ""][:3]
    folder = Path(path).expanduser()
    try:
        import datasets

        if is_saved_dataset(folder):
            splits = datasets.load_from_disk(str(folder))
        else:
            splits = datasets.load_dataset(str(folder) if folder.is_dir() else path, config or None)
    except Exception as error:  # the library raises many kinds, from several of its own dependencies
        raise UserError(
            f"data.{role}: cannot load hf:{name} ({type(error).__name__}: {error}). Check the name and the network "
            f"connection (on Kaggle, turn on Internet in the notebook's settings), or point data.{role} at local files."
        ) from error
    if not isinstance(splits, dict):
        return splits
    for candidate in (split,) if split else ROLE_NAMES[role]:
        if candidate in splits:
            return splits[candidate]
    raise UserError(
        f"data.{role}: hf:{name} has no split {split or ROLE_NAMES[role][0]}, only {', '.join(splits)}. "
        f"Name one as hf:{path}:{config}:SPLIT" + ("." if role == "train" else f", or set data.{role}=null.")
    )
