"""Where sentence pairs come from: parallel files, Hugging Face data sets, or the demo's generator."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from nmt.config import DEMO_CORPUS, DataSettings
from nmt.data.demo import demo_corpus
from nmt.errors import UserError
from nmt.text.lines import COMPRESSED, read_lines

Pair = tuple[str, str]

_SPLITS = {"train": ("train",), "dev": ("validation", "dev", "valid"), "test": ("test",)}


@dataclass(frozen=True)
class Corpus:
    name: str
    pairs: Callable[[], Iterable[Pair]]  # as written: not yet normalised or cleaned
    digest: Callable[[], str]  # changes when the content does, wherever it lies


def open_corpus(data: DataSettings, role: str) -> Corpus:
    """The corpus that `data.train`, `data.dev` or `data.test` names."""
    name, languages = getattr(data, role), (data.source_lang, data.target_lang)
    if name == DEMO_CORPUS:
        return _demo(role, languages)
    if name.startswith("hf:"):
        return _hugging_face(name, role, languages)
    source, target = (_find_file(name, language, role) for language in languages)
    return Corpus(name, lambda: read_parallel(source, target), lambda: digest_files([source, target]))


def digest_files(paths: Iterable[Path]) -> str:
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def read_parallel(source: Path, target: Path) -> Iterator[Pair]:
    """Pairs of lines. One file may have more blank lines at its end, but no more text."""
    counts, surplus = [0, 0], False
    for left, right in zip_longest(read_lines(source), read_lines(target)):
        counts[0] += left is not None
        counts[1] += right is not None
        if left is not None and right is not None:
            yield left, right
        elif (left or right or "").strip():
            surplus = True
    if surplus:
        raise UserError(
            f"{source} has {counts[0]} lines but {target} has {counts[1]}. "
            "Line n of one must translate line n of the other: find where they part, and mend it."
        )


def _find_file(prefix: str, language: str, role: str) -> Path:
    found = [path for suffix in ("", *COMPRESSED) if (path := Path(f"{prefix}.{language}{suffix}")).is_file()]
    if found:
        return found[0]
    given = "a file" if Path(prefix).is_file() else "a folder" if Path(prefix).is_dir() else None
    raise UserError(
        f"data.{role}: there is no file {prefix}.{language}, plain or compressed. "
        + (f"{prefix} is {given}. " if given else "")
        + f"Give the prefix that the two files share, such as corpus/{role} for corpus/{role}.{language}, "
        "and check data.source_lang and data.target_lang."
    )


def _demo(role: str, languages: Pair) -> Corpus:
    if sorted(languages) != ["en", "hi"]:
        raise UserError("the demo corpus is in en and hi only. Set data.train to a corpus in your languages.")
    pairs = [(en, hi) if languages[0] == "en" else (hi, en) for en, hi in demo_corpus()[role]]
    return Corpus(f"the demo's {role} set", lambda: pairs, lambda: hashlib.sha256(repr(pairs).encode()).hexdigest())


def _hugging_face(name: str, role: str, languages: Pair) -> Corpus:
    table = _load_split(name, role)
    nested = "translation" in table.column_names
    first = table[0] if len(table) else dict.fromkeys(languages)
    fields = first.get("translation", first)
    if not isinstance(fields, dict) or not set(languages) <= set(fields):
        raise UserError(
            f"data.{role}: {name} has no columns {languages[0]} and {languages[1]}, but "
            f"{', '.join(fields if isinstance(fields, dict) else first)}. Set data.source_lang and data.target_lang."
        )

    def pairs() -> Iterator[Pair]:
        for rows in table.select_columns(["translation"] if nested else list(languages)).iter(batch_size=10_000):
            sides = [
                [(row or {}).get(key) for row in rows["translation"]] if nested else rows[key] for key in languages
            ]
            for source, target in zip(*sides, strict=True):
                if not isinstance(source, str | None) or not isinstance(target, str | None):
                    raise UserError(f"data.{role}: {name} holds {(source, target)!r}. Store both sides as text.")
                yield source or "", target or ""

    def digest() -> str:
        files = digest_files(Path(entry["filename"]) for entry in table.cache_files)
        return f"{files} {languages} {len(table)} {table.split if table.cache_files else table._fingerprint}"

    return Corpus(name, pairs, digest)


def _load_split(name: str, role: str) -> Any:
    """`hf:NAME[:CONFIG[:SPLIT]]`, where NAME is on the Hub or is a local folder."""
    path, config, split = [*name.removeprefix("hf:").split(":", 2), "", ""][:3]
    folder = Path(path).expanduser()
    try:
        import datasets

        if (folder / "dataset_dict.json").is_file() or (folder / "state.json").is_file():
            splits = datasets.load_from_disk(str(folder))
        else:
            splits = datasets.load_dataset(str(folder) if folder.is_dir() else path, config or None)
    except Exception as error:  # the library raises many kinds, from several of its own dependencies
        raise UserError(
            f"data.{role}: cannot load {name} ({type(error).__name__}: {error}). Check the name and the network "
            f"connection (on Kaggle, turn on Internet in the notebook's settings), or point data.{role} at local files."
        ) from error
    if not isinstance(splits, dict):
        return splits
    for candidate in (split,) if split else _SPLITS[role]:
        if candidate in splits:
            return splits[candidate]
    raise UserError(
        f"data.{role}: {name} has no split {split or _SPLITS[role][0]}, only {', '.join(splits)}. "
        f"Name one as hf:{path}:{config}:SPLIT" + ("." if role == "train" else f", or set data.{role}=null.")
    )
