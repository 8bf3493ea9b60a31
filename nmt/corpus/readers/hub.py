"""Data sets on the Hugging Face Hub. Only the split or the file that is asked for is downloaded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import cache_folder, hub_repository
from nmt.corpus.readers.arrow import BATCH, choose_split, parquet_batches
from nmt.corpus.rules import rules_of
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import read_json, write_json

_OWN_READING = "columns", "filters", "names", "column_names"  # options in a card that only `datasets` applies


class Gated(UserError):
    """A data set is only for those who have accepted its terms."""


class Unreachable(UserError):
    """The Hub did not answer, or a download broke off."""


@dataclass(frozen=True)
class _Listing:
    """What a name stands for, at one commit."""

    commit: str
    files: dict[str, str]  # each path, with a hash of its content
    split: str = ""
    has_options: bool = False


class HubDataset:
    """`OWNER/NAME[:CONFIG[:SPLIT]]`, or one file as `OWNER/NAME/PATH`."""

    def __init__(self, name: str, data: DataSettings, role: str) -> None:
        self.name, self._data, self._role = name, data, role
        path, self._config, self._split = [*name.split(":", 2), "", ""][:3]
        self._repository = hub_repository(name)
        self._file = path.removeprefix(self._repository).lstrip("/")

    def identity(self) -> str:
        """Its name, which needs no network."""
        return f"hf:{self.name}"

    def digest(self) -> str:
        """Of its files, as the Hub lists them. Nothing is downloaded."""
        return f"{self._listing.files} {self._listing.has_options}"

    @property
    def is_plain_files(self) -> bool:
        """Whether our own readers take its files. `datasets` would lose the rows after a stray quote in a table."""
        return bool(self._file) or (rules_of(self._data).reads_hub_tables and self._has_only(".tsv", ".csv"))

    def files(self) -> Iterator[Path]:
        """Its files, in the Hub's cache. Each is downloaded when it is reached, unless it is there already."""
        from huggingface_hub import hf_hub_download

        for name in self._listing.files:
            with self._explaining_errors():
                path = hf_hub_download(self._repository, name, repo_type="dataset", revision=self._listing.commit)
            yield Path(path)

    def batches(self) -> Iterator[Any]:
        """Its rows, as Arrow batches. Parquet is read as it is, since `datasets` would store a second, larger copy."""
        if self._has_only(".parquet"):
            for path in self.files():
                yield from parquet_batches(path)
            return
        import datasets

        listing, split = self._listing, self._listing.split or "train"
        with self._explaining_errors():
            rows = datasets.load_dataset(
                self._repository,
                self._config or None,
                revision=listing.commit,
                data_files={split: list(listing.files)},
                split=split,
                verification_mode="no_checks",  # or the splits that were not fetched count as missing
            )
        yield from rows.with_format("arrow").iter(BATCH)

    def require_access(self) -> None:
        """Raise `Gated` unless this user may download it."""
        from huggingface_hub import auth_check

        with self._explaining_errors():
            auth_check(self._repository, repo_type="dataset")

    def _has_only(self, *suffixes: str) -> bool:
        return not self._listing.has_options and all(name.endswith(suffixes) for name in self._listing.files)

    @cached_property
    def _listing(self) -> _Listing:
        """The last listing is kept, so that files which were downloaded can be read without a network."""
        key = hashlib.sha256(ascii((self.name, self._role)).encode()).hexdigest()[:20]
        stored = cache_folder(self._data) / "hub" / f"{key}.json"
        try:
            with self._explaining_errors():
                listing = self._ask_the_hub()
        except Unreachable:
            if not stored.is_file():
                raise
            log.warning(f"the Hub cannot be reached, so hf:{self.name} is used as it was last prepared")
            return _Listing(**read_json(stored))
        with suppress(OSError):  # the cache may be read-only
            stored.parent.mkdir(parents=True, exist_ok=True)
            write_json(stored, asdict(listing))
        return listing

    def _ask_the_hub(self) -> _Listing:
        import datasets
        from huggingface_hub import dataset_info

        info = dataset_info(self._repository, files_metadata=True, timeout=60)
        if info.gated:
            self.require_access()
        hashes = {file.rfilename: file.blob_id for file in info.siblings}
        if self._file:
            if self._file not in hashes:
                alike = [name for name in hashes if Path(name).name == Path(self._file).name] or list(hashes)
                raise UserError(
                    f"data.{self._role}: hf:{self._repository} has no file {self._file}. "
                    f"Name one such as {', '.join(sorted(alike)[:10])}."
                )
            return _Listing(info.sha, {self._file: hashes[self._file]})
        config = datasets.load_dataset_builder(self._repository, self._config or None, revision=info.sha).config
        split = choose_split(self.name, list(map(str, config.data_files)), self._role)
        paths = [url.rpartition(f"@{info.sha}/")[2] for url in config.data_files[split]]
        has_options = any(getattr(config, option, None) for option in _OWN_READING) or not set(paths) <= set(hashes)
        return _Listing(info.sha, {path: hashes.get(path, info.sha) for path in paths}, split, has_options)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # the libraries raise many kinds, from several of their own dependencies
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> UserError:
        from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

        failed, detail = f"data.{self._role}: cannot load hf:{self.name}", " ".join(str(error).split())
        status = getattr(getattr(error, "response", None), "status_code", None)
        # A fine-grained token may lack the right to gated sets. Any other 403 may be a proxy's.
        if isinstance(error, GatedRepoError) or (status == 403 and "gated repositories" in detail):
            return Gated(f"{failed}: it is gated. {self.how_to_get_access}")
        if isinstance(error, RepositoryNotFoundError | HFValidationError):
            return UserError(f"{failed}: it is not a folder, or on the Hub. Check it; a private one needs HF_TOKEN.")
        if isinstance(error, ValueError) and ("BuilderConfig" in detail or "Config name is missing" in detail):
            return UserError(f"{failed}: {detail[:2000]}\nName a config as hf:{self._repository}:CONFIG.")
        return Unreachable(
            f"{failed} ({type(error).__name__}: {detail[:300]}). Check the network connection (on Kaggle, turn on "
            "Internet in the notebook's settings) and the free disk space, and run the command again: complete files "
            f"are kept. Or point data.{self._role} at local files."
        )

    @property
    def how_to_get_access(self) -> str:
        """What a user must do to read a gated data set."""
        return (
            f"Accept its terms at https://huggingface.co/datasets/{self._repository}, and set HF_TOKEN to a token of "
            "that account that may read gated repositories (on Kaggle, add HF_TOKEN to the notebook's secrets)."
        )
