"""How alike in meaning the two sides of each pair are. Scores are cached, since embedding is slow."""

import hashlib
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from nmt.config import DataSettings
from nmt.corpus.corpus import Pair, cache_folder
from nmt.corpus.embeddings import Embedder
from nmt.runtime.lines import in_groups
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file

_RECORD = np.dtype([("key", "<u8"), ("score", "<f4")])
_SAVE_EVERY = 1000  # pairs; a stopped pass loses no more


class Similarities:
    """Scores pairs. Each new score is saved in the cache, under a hash of the pair and the model's name."""

    def __init__(self, data: DataSettings, earlier: Iterable[Path] = ()) -> None:
        """Scores in the `earlier` files come first: another machine's rounding must not change a run's pairs."""
        self.embed = Embedder(data.similarity_model)
        self._folder = cache_folder(data) / "similarities"
        records = np.concatenate([np.zeros(0, _RECORD), *map(_read, [*earlier, *sorted(self._folder.glob("*.bin"))])])
        self._known = records[np.unique(records["key"], return_index=True)[1]]
        self._keys = np.ascontiguousarray(self._known["key"])
        self._given: list[np.ndarray] = []
        self._embedded = 0

    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        """The cosine of each pair's two embeddings."""
        records = np.zeros(len(pairs), _RECORD)
        records["key"], records["score"] = [self._key(pair) for pair in pairs], np.nan
        if len(self._keys):
            nearest = self._known[np.searchsorted(self._keys, records["key"]).clip(max=len(self._keys) - 1)]
            records["score"] = np.where(nearest["key"] == records["key"], nearest["score"], np.nan)
        for group in in_groups(np.isnan(records["score"]).nonzero()[0].tolist(), _SAVE_EVERY):
            sources, targets = (self.embed([pairs[index][side] for index in group]) for side in (0, 1))
            records["score"][group] = (sources * targets).sum(axis=1)
            with suppress(OSError):  # the cache may be read-only
                _write(self._folder / f"{uuid.uuid4().hex}.bin", records[group])
            self._embedded += len(group)
            log.info(f"Scored the similarity of {self._embedded:,} new pairs")
        self._given.append(records)
        return records["score"]

    @property
    def scores(self) -> np.ndarray:
        """All the scores that it has given."""
        return np.concatenate([np.zeros(0, _RECORD), *self._given])["score"]

    def save(self, path: Path) -> None:
        """Write those scores, as a file that may be one of the `earlier`."""
        _write(path, np.concatenate(self._given))

    def _key(self, pair: Pair) -> int:
        text = "\t".join((self.embed.name, *sorted(pair)))  # either direction has the same score
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def _read(path: Path) -> np.ndarray:
    return np.fromfile(path, _RECORD) if path.is_file() else np.zeros(0, _RECORD)


def _write(path: Path, records: np.ndarray) -> None:
    with new_file(path) as file:
        file.buffer.write(records.tobytes())
