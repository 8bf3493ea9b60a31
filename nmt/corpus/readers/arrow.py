"""Parquet files and Hugging Face data sets, which are both read as Arrow batches."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log, digest_files, digest_folder
from nmt.corpus.readers.table import ROLE_NAMES, from_records
from nmt.runtime.compat import dataset_fingerprint
from nmt.runtime.errors import UserError
from nmt.runtime.files import check_unpacked

BATCH = 1000  # rows


def parquet_batches(path: Path) -> Iterator[Any]:
    """The rows of a Parquet file."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, pre_buffer=False) as file:
            groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
            check_unpacked(str(path), sum(group.total_byte_size for group in groups), path.stat().st_size)
            yield from file.iter_batches(BATCH, use_threads=False)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise UserError(f"cannot read {path} as Parquet: {error}. Check that the file is complete.") from error


def from_batches(name: str, batches: Iterable[Any], data: DataSettings, log: Log) -> Iterator[Entry]:
    """The pairs in Arrow batches."""
    rows = (row for batch in batches for row in batch.to_pylist())
    try:
        yield from from_records(name, "row", enumerate(rows, 1), data, log)
    except UnicodeError as error:
        raise UserError(f"cannot read {name}: {error}. Check that the file is complete.") from error


def is_saved_dataset(folder: Path) -> bool:
    """Whether the folder was written by the datasets library's `save_to_disk`."""
    return (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file()


def choose_split(name: str, splits: list[str], role: str) -> str:
    """The split that `NAME[:CONFIG[:SPLIT]]` asks for, or else the one that is named after `role`."""
    path, config, split = [*name.split(":", 2), "", ""][:3]
    for candidate in (split,) if split else ROLE_NAMES[role]:
        if candidate in splits:
            return candidate
    raise UserError(
        f"data.{role}: hf:{name} has no split {split or ROLE_NAMES[role][0]}, only {', '.join(splits)}. "
        f"Name one as hf:{path}:{config}:SPLIT" + ("." if role == "train" else f", or set data.{role}=null.")
    )


class LocalDataset:
    """`FOLDER[:CONFIG[:SPLIT]]`: a Hugging Face data set on the disk."""

    def __init__(self, name: str, role: str) -> None:
        self.name, self._role = name, role
        path, _, self._choices = name.partition(":")
        self._folder = Path(path).expanduser()

    def identity(self) -> str:
        """A digest of the folder, which needs no slow library."""
        return f"{digest_folder(self._folder)} {self._choices}"

    def digest(self) -> str:
        """Of the split alone."""
        rows = self._rows
        files = digest_files(Path(entry["filename"]) for entry in rows.cache_files)
        return f"{files} {len(rows)} {rows.split if rows.cache_files else dataset_fingerprint(rows)}"

    def batches(self) -> Iterator[Any]:
        """Its rows, as Arrow batches."""
        return self._rows.with_format("arrow").iter(BATCH)

    @cached_property
    def _rows(self) -> Any:
        import datasets

        try:
            if is_saved_dataset(self._folder):
                splits = datasets.load_from_disk(str(self._folder))
            else:
                splits = datasets.load_dataset(str(self._folder), self._choices.partition(":")[0] or None)
        except Exception as error:  # the library raises many kinds, from several of its own dependencies
            raise UserError(
                f"data.{self._role}: cannot load hf:{self.name} ({type(error).__name__}: {error}). Check its files."
            ) from error
        return splits[choose_split(self.name, list(splits), self._role)] if isinstance(splits, dict) else splits
