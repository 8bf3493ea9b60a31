"""`hf:NAME` as a corpus: one data set with both languages, or one for each language."""

from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import Corpus, Entry, Log, hub_repository
from nmt.corpus.readers.arrow import LocalDataset, from_batches
from nmt.corpus.readers.hub import HubDataset
from nmt.corpus.readers.table import as_text, checked_cell
from nmt.corpus.references import References
from nmt.runtime.errors import UserError

_Dataset = HubDataset | LocalDataset


def open_dataset(name: str, data: DataSettings, role: str, open_file: Callable[[Path], Corpus]) -> Corpus:
    """A data set with both languages in each row. `open_file` reads a file that was downloaded."""
    dataset = _find(name, data, role)

    def entries(log: Log) -> Iterator[Entry]:
        if isinstance(dataset, HubDataset) and dataset.is_plain_files:
            for path in dataset.files():
                yield from open_file(path).entries(log)
        else:
            yield from from_batches(f"hf:{name}", dataset.batches(), data, log)

    on_hub = isinstance(dataset, HubDataset)
    return Corpus(f"hf:{name}", "row", entries, dataset.digest, stands_for=dataset.identity, is_on_hub=on_hub)


def open_aligned_datasets(names: list[str], data: DataSettings, role: str) -> Corpus:
    """The source's data set and the target's, or each reference's, in which row n translates row n."""
    datasets = [_find(name, data, role) for name in names]
    sides = ["source", *["target"] * (len(names) - 1)]
    name = f"hf:{names[0]}"

    def entries(log: Log) -> Iterator[Entry]:
        columns = (_sentences(dataset, side, data) for dataset, side in zip(datasets, sides, strict=True))
        for number, rows in enumerate(zip_longest(*columns), 1):
            if None in rows or len({row_id for row_id, _ in rows} - {None}) > 1:
                raise UserError(
                    f"hf:{' and hf:'.join(names)} differ in their {'lengths' if None in rows else 'ids'} at row "
                    f"{number}. Row n of one must translate row n of the other: check that both name the same split."
                )
            source, *targets = (checked_cell(text, name, "row", number) for _, text in rows)
            yield number, source, References(*targets) if len(targets) > 1 else targets[0]

    return Corpus(
        name,
        "row",
        entries,
        lambda: " ".join(dataset.digest() for dataset in datasets),
        stands_for=lambda: " ".join(dataset.identity() for dataset in datasets),
        is_on_hub=any(isinstance(dataset, HubDataset) for dataset in datasets),
    )


def _find(name: str, data: DataSettings, role: str) -> _Dataset:
    return HubDataset(name, data, role) if hub_repository(name) else LocalDataset(name, role)


def _sentences(dataset: _Dataset, side: str, data: DataSettings) -> Iterator[tuple[Any, str]]:
    """Each row's id, if it has one, and its sentence."""
    column = getattr(data, f"{side}_column") or "text"
    for batch in dataset.batches():
        for row in batch.to_pylist():
            if column not in row or (text := as_text(row[column])) is None:
                raise UserError(
                    f"hf:{dataset.name} has no column of text named {column}. "
                    f"Set this corpus's {side}_column to one of {', '.join(row)}."
                )
            yield as_text(row["id"]) if "id" in row else None, text
