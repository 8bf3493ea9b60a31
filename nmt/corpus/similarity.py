"""How alike in meaning the two sides of each pair are. Scores are cached, since embedding is slow."""

import hashlib
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from nmt.config import DataSettings
from nmt.corpus.corpus import Pair, cache_folder
from nmt.corpus.embeddings import Embedder
from nmt.corpus.report import SIMILARITIES_FILE
from nmt.runtime.lines import in_groups
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file

_RECORD = np.dtype([("key", "<u8"), ("score", "<f4")])
_SAVE_EVERY = 1000  # pairs; a stopped pass loses no more


class Similarities:
    """Scores pairs. Each new score is saved in the cache, in a folder for the model as it now is."""

    def __init__(self, data: DataSettings, run: Path | None = None) -> None:
        """A `run`'s own scores come first: another model, or another machine's rounding, must not change its pairs."""
        self.embed = Embedder(data.similarity_model)
        self._cache = cache_folder(data) / "similarities"
        self._own = _Scores([run / SIMILARITIES_FILE] if run else [])
        self._given: list[np.ndarray] = []
        self._embedded = 0

    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The cosine of each pair's two embeddings."""
        records = np.zeros(len(pairs), _RECORD)
        records["key"] = [self._key(pair) for pair in pairs]
        records["score"] = self._own.of(records["key"])
        if (unknown := np.isnan(records["score"])).any():
            records["score"][unknown] = self._cached.of(records["key"][unknown])
        for group in in_groups(np.isnan(records["score"]).nonzero()[0].tolist(), _SAVE_EVERY):
            sources, targets = (self.embed([pairs[index][side] for index in group]) for side in (0, 1))
            records["score"][group] = (sources * targets).sum(axis=1)
            with suppress(OSError):  # the cache may be read-only
                _write(self._folder / f"{uuid.uuid4().hex}.bin", records[group])
            self._embedded += len(group)
            log.info(f"Scored the similarity of {self._embedded:,} new pairs")
        self._given.append(records)
        return records["score"]

    @cached_property
    def _folder(self) -> Path:
        return self._cache / self.embed.digest()[:20]

    @cached_property
    def _cached(self) -> "_Scores":
        return _Scores(sorted(self._folder.glob("*.bin")))

    @property
    def scores(self) -> np.ndarray:
        """All the scores that it has given."""
        return np.concatenate([np.zeros(0, _RECORD), *self._given])["score"]

    def save(self, path: Path) -> None:
        """Write those scores, for a run to keep."""
        _write(path, np.concatenate(self._given))

    def _key(self, pair: Pair) -> int:
        text = "\t".join((self.embed.name, *sorted(pair)))  # either direction has the same score
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


class _Scores:
    """The scores in some files, by their keys."""

    def __init__(self, files: Iterable[Path]) -> None:
        records = np.concatenate([np.zeros(0, _RECORD), *map(_read, files)])
        self._keys, firsts = np.unique(records["key"], return_index=True)
        self._scores = records["score"][firsts]

    def of(self, keys: np.ndarray) -> np.ndarray:
        """NaN for a key that has none."""
        if not len(self._keys):
            return np.full(len(keys), np.nan)
        nearest = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[nearest] == keys, self._scores[nearest], np.nan)


def _read(path: Path) -> np.ndarray:
    return np.fromfile(path, _RECORD) if path.is_file() else np.zeros(0, _RECORD)


def _write(path: Path, records: np.ndarray) -> None:
    with new_file(path) as file:
        file.buffer.write(records.tobytes())
