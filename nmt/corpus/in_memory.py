"""A corpus that a program holds in memory. It is saved under a digest of its text, so that its run can resume."""

import hashlib
import json
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from nmt.config import DataSettings
from nmt.corpus.corpus import cache_folder
from nmt.corpus.readers.table import ROLE_NAMES, as_text
from nmt.runtime.errors import UserError
from nmt.runtime.storage import writing

_NAME = "pairs-in-memory"


def with_pairs_stored(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides, with a file in the place of each corpus that is in memory."""
    cache = overrides.get("data.cache_dir")
    data = DataSettings(cache_dir=cache and os.path.expanduser(cache))
    roles = [role for role in ROLE_NAMES if f"data.{role}" in overrides]
    return {**overrides, **{f"data.{role}": stored(overrides[f"data.{role}"], role, data) for role in roles}}


def stored(corpus: Any, role: str, data: DataSettings) -> Any:
    """What names this corpus in a setting. A name, or a list of names and options, is that already."""
    if isinstance(corpus, Mapping) and (split := next((name for name in ROLE_NAMES[role] if name in corpus), None)):
        corpus = corpus[split]  # a DatasetDict
    if hasattr(corpus, "to_dict") and hasattr(corpus, "columns"):  # a DataFrame
        corpus = corpus.to_dict("records")
    if isinstance(corpus, str | Mapping) or not isinstance(corpus, Iterable):
        return corpus
    rows = iter(corpus)
    first = next(rows, None)
    if first is None or _names_a_corpus(first):
        return corpus
    if isinstance(first, Mapping):
        records = (json.dumps(_without_nan(row), default=str) for row in chain([first], rows))
        return str(_save(cache_folder(data), ([record] for record in records), [f"{_NAME}.jsonl"])[0])
    source, target = _save(cache_folder(data), _lines(chain([first], rows), role), [_NAME, f"{_NAME}.target"])
    return [{"source": str(source), "target": str(target)}]


def _names_a_corpus(member: Any) -> bool:
    if isinstance(member, Mapping):
        is_files = isinstance(member.get("source"), str | os.PathLike) and os.path.exists(member["source"])
        return "path" in member or ("target" in member and is_files)
    return isinstance(member, str | os.PathLike)


def _without_nan(value: Any) -> Any:
    """pandas holds a missing cell as NaN, which JSON lacks."""
    if isinstance(value, Mapping):
        return {key: _without_nan(member) for key, member in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _lines(pairs: Iterable[Any], role: str) -> Iterator[list[str]]:
    for index, pair in enumerate(pairs):
        texts = [as_text(side) for side in pair] if isinstance(pair, Iterable) and not isinstance(pair, str) else []
        if len(texts) != 2 or None in texts or re.search("[\ud800-\udfff\0]", "".join(map(str, texts))):
            raise UserError(f"data.{role}[{index}] is {pair!r:.80}, which is not a pair of texts.")
        yield [" ".join(str(text).split()) for text in texts]


def _save(cache: Path, rows: Iterable[Sequence[str]], names: list[str]) -> list[Path]:
    """Each row has a line for each file."""
    with writing(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            digest = hashlib.sha256()
            with ExitStack() as stack:
                files = [stack.enter_context(Path(scratch, name).open("wb")) for name in names]
                for row in rows:
                    for file, text in zip(files, row, strict=True):
                        file.write(line := f"{text}\n".encode())
                        digest.update(line)
            folder = cache / "pairs" / digest.hexdigest()[:20]
            folder.mkdir(parents=True, exist_ok=True)
            return [Path(scratch, name).replace(folder / name) for name in names]
