"""From the value of data.train, data.dev or data.test to corpora."""

import glob
import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from nmt.config import DEMO_CORPUS, CorpusSpec, DataSettings, corpus_specs
from nmt.config.data import CorpusSettings
from nmt.corpus.corpus import Corpus, Entry, Log, digest_files
from nmt.corpus.demo import demo_corpus
from nmt.corpus.provenance import is_synthetic
from nmt.corpus.readers.arrow import from_batches, is_saved_dataset, parquet_batches
from nmt.corpus.readers.catalog import read_catalog
from nmt.corpus.readers.delimited import TWO_FILES, read_delimited
from nmt.corpus.readers.excel import read_workbook
from nmt.corpus.readers.hugging_face import open_aligned_datasets, open_dataset
from nmt.corpus.readers.json_records import read_json_records
from nmt.corpus.readers.parallel import read_parallel, read_with_references
from nmt.corpus.readers.table import ROLE_NAMES
from nmt.corpus.readers.tmx import read_tmx
from nmt.corpus.readers.wmt import read_wmt_xml
from nmt.corpus.readers.xliff import read_xliff
from nmt.corpus.readers.xml_stream import root_of
from nmt.corpus.sampling import sampled
from nmt.runtime.errors import UserError
from nmt.runtime.files import COMPRESSED, File, open_zip
from nmt.runtime.pipes import is_file_or_pipe, is_pipe, rereadable
from nmt.text.languages import matching_codes, words_of


def _read_xml(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    readers = {"dataset": read_wmt_xml, "xliff": read_xliff, "tmx": read_tmx}
    if (root := root_of(file)) not in readers:
        raise UserError(f"{file} holds <{root}>, and is not WMT's XML, XLIFF or TMX. Convert it to one of them.")
    return readers[root](file, data, log)


_TEXT_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), read_delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json_records),
    **dict.fromkeys((".xlf", ".xliff"), read_xliff),
    ".tmx": read_tmx,
    ".xml": _read_xml,
    ".po": read_catalog,
}
# In a zip, these give way to any other corpus: OPUS packs an .xml of sentence ids beside its two files of text.
_LAST_CHOICE_IN_ZIP = (".xlf", ".xliff", ".xml", ".po")
_SIDE_SUFFIXES = ("", ".txt", ".sgm")
_SIDE_ENDING = r"\.(?P<code>[\w-]+)(?:\.txt|\.sgm)?(?:\.gz|\.bz2|\.xz)?"
_FORMATS = f"{', '.join(_TEXT_READERS)} (plain, compressed or in a zip), .xlsx or .parquet"


def open_corpora(data: DataSettings, role: str) -> list[Corpus]:
    """Nothing is read yet, but a missing file shows now."""
    try:
        return [_open_listed(one, data.of(one), role) for one in corpus_specs(getattr(data, role))]
    except OSError as error:
        raise UserError(f"data.{role}: cannot open {error.filename}: {error.strerror}. Check the path.") from error


def _open_listed(one: CorpusSpec, data: DataSettings, role: str) -> Corpus:
    corpus = _named_sides(one, data, role) if one.target else _open(one.path, data, role)
    if one.sample:
        corpus = sampled(corpus, one.sample)
    if any(selection := (one.source_column, one.target_column, one.sample, one.at_least)):
        corpus = replace(corpus, selection=ascii(selection))

    def turned(log: Log) -> Iterator[Entry]:
        for number, source, target in corpus.entries(log):
            yield (number, source, None) if target is None else (number, target, source)

    entries = turned if data.reverse else corpus.entries
    opened = replace(corpus, entries=entries, languages=data.direction, tag=one.tag or "")
    return replace(opened, synthetic=is_synthetic(one), keep_overlap=one.keep_overlap)


def _require_no_scores(name: str, data: DataSettings) -> None:
    if isinstance(data, CorpusSettings) and data.at_least:
        raise UserError(f"{name} is not one table, so it has no column of scores. Leave out its at_least.")


def _named_sides(one: CorpusSpec, data: DataSettings, role: str) -> Corpus:
    names = [one.path, *(one.target or ())]
    if all(name.startswith("hf:") for name in names):
        _require_no_scores(one.path, data)
        return open_aligned_datasets([name.removeprefix("hf:") for name in names], data, role)
    if any(name.startswith("hf:") for name in names):
        raise UserError(f"data.{role}: {' and '.join(names)} mix a data set and a file. Give two of one kind.")
    source, *targets = files = [File(Path(name)) for name in names]
    for file in files:
        if not is_file_or_pipe(file.path):
            raise UserError(f"data.{role}: there is no file {file}. Check the path.")
    return _parallel(one.path, source, targets, data)


def _open(name: str, data: DataSettings, role: str) -> Corpus:
    if name == DEMO_CORPUS:
        return _demo(data, role)
    path = Path(name.removeprefix("hf:"))
    if name.startswith("hf:") or is_saved_dataset(path):
        return open_dataset(name.removeprefix("hf:"), data, role, lambda file: _open(str(file), data, role))
    for prefix in (name, *(str(path / stem) for stem in ROLE_NAMES[role])):
        sides = [_beside(prefix, language) for language in data.languages]
        if sides[0] and sides[1]:
            return _parallel(prefix, sides[0], [sides[1]], data)
    # A zip's member or a workbook's sheet is named as if the file were a folder.
    file = next((place for place in (path, *path.parents) if place.is_file()), path)
    inner = path.relative_to(file).as_posix() if file != path else None
    match file.is_file() and file.suffix.lower():
        case ".zip":
            return _in_zip(file, inner, data, role)
        case ".xlsx" | ".xlsm":
            return Corpus(
                name, "row", lambda log: read_workbook(file, inner, data, role, log), lambda: _digest(file, inner, role)
            )
        case ".parquet" if not inner:
            return Corpus(
                name, "row", lambda log: from_batches(name, parquet_batches(file), data, log), lambda: _digest(file)
            )
    kind = File(path).plain_name.suffix.lower()
    if (is_file_or_pipe(path) and kind in _TEXT_READERS) or (is_pipe(path) and not kind):
        return _text(File(path), data)
    raise _not_found(name, data, role)


def _beside(prefix: str, language: str) -> File | None:
    """The file of this prefix whose ending is the language's code, or else another code for that language."""
    paths = (Path(f"{prefix}.{language}{text}{packing}") for text in _SIDE_SUFFIXES for packing in ("", *COMPRESSED))
    if found := next(filter(is_file_or_pipe, paths), None):
        return File(found)
    others = sorted(filter(is_file_or_pipe, map(Path, glob.glob(f"{glob.escape(prefix)}.*"))))
    name = _in_language(Path(prefix).name, language, (path.name for path in others))
    return File(Path(prefix).with_name(name)) if name else None


def _in_language(prefix: str, language: str, names: Iterable[str]) -> str | None:
    """Of these names, the only one that is the prefix and a code for the language."""
    endings = (re.fullmatch(rf"{re.escape(prefix)}{_SIDE_ENDING}", name) for name in names)
    by_code = {match["code"]: match[0] for match in endings if match}
    codes = matching_codes(language, by_code)
    return by_code[codes[0]] if len(codes) == 1 else None


def _digest(path: Path, *choices: str | None) -> str:
    return f"{digest_files([path])} {choices}"


def _parallel(name: str, source: File, targets: list[File], data: DataSettings) -> Corpus:
    _require_no_scores(name, data)

    def entries(log: Log) -> Iterator[Entry]:
        if len(targets) == 1:
            pairs = read_parallel(source, targets[0], data.encoding)
        else:
            pairs = read_with_references(source, targets, data.encoding)
        for number, pair in enumerate(pairs, 1):
            yield number, *pair

    def digest() -> str:
        rereadable(*(side.path for side in (source, *targets)))
        return " ".join(_digest(side.path, side.member) for side in (source, *targets))

    return Corpus(name, "line", entries, digest)


def _text(file: File, data: DataSettings) -> Corpus:
    kind = file.plain_name.suffix.lower() or ".txt"  # a shell's pipe has no suffix
    read = _TEXT_READERS[kind]
    if read not in (read_delimited, read_json_records):
        _require_no_scores(str(file), data)
    return Corpus(str(file), "line", lambda log: read(file, data, log), lambda: _digest(file.path, file.member, kind))


def _in_zip(path: Path, wanted: str | None, data: DataSettings, role: str) -> Corpus:
    """The member that is named, the only corpus in the zip, or the only one named after `role`."""
    with open_zip(path) as archive:
        members = [File(path, name) for name in archive.namelist() if not name.endswith("/")]
    found: dict[str, Corpus] = {}
    for file in members:
        member, name = str(file.member), file.plain_name
        if name.name.lower().startswith((".", "_", "readme", "license", "licence")) and member != wanted:
            continue
        if name.suffix.lower() in _TEXT_READERS:
            found[member] = _text(file, data)
        elif name.suffix and matching_codes(data.source_lang, [name.suffix[1:]]):
            prefix = member.rpartition(name.suffix)[0]
            sides = [_in_language(prefix, code, (str(one.member) for one in members)) for code in data.languages]
            if sides[0] and sides[1]:
                found[prefix] = _parallel(f"{path}/{prefix}", File(path, sides[0]), [File(path, sides[1])], data)
    if not wanted:
        found = {name: one for name, one in found.items() if not name.lower().endswith(_LAST_CHOICE_IN_ZIP)} or found
    for_role = [name for name in found if set(words_of(Path(name).name)) & set(ROLE_NAMES[role])]
    chosen = [name for name in found if name == wanted] if wanted else for_role or list(found)
    if len(chosen) == 1:
        return found[chosen[0]]
    if found:
        raise UserError(
            f"data.{role}: {path} holds {', '.join(list(found)[:20])}. "
            f"Name the one to read, as in data.{role}={path}/{next(iter(found))}."
        )
    raise UserError(
        f"data.{role}: {path} holds no text table, and no two files that end in .{data.source_lang} and "
        f".{data.target_lang}. Check the languages, and unpack a workbook or a Parquet file first."
    )


def _demo(data: DataSettings, role: str) -> Corpus:
    _require_no_scores(DEMO_CORPUS, data)
    if sorted(data.languages) != ["en", "hi"]:
        raise UserError("the demo corpus is in en and hi only. Set data.train to a corpus in your languages.")
    pairs = [(en, hi) if data.source_lang == "en" else (hi, en) for en, hi in demo_corpus()[role]]
    entries: list[Entry] = [(number, *pair) for number, pair in enumerate(pairs, 1)]
    digest = hashlib.sha256(repr(pairs).encode()).hexdigest()
    return Corpus(f"the demo's {role} set", "pair", lambda log: entries, lambda: digest)


def _not_found(name: str, data: DataSettings, role: str) -> UserError:
    missing = next(language for language in data.languages if not _beside(name, language))
    if is_file_or_pipe(Path(name)):
        problem = f"{name} is not in a format that can be read"
    elif Path(name).is_dir():
        problem = f"the folder {name} has no {role}.{data.source_lang} and {role}.{data.target_lang}"
    else:
        problem = f"there is no file {name} or {name}.{missing}"
    on_lists = " List several corpora as [first,second]." if "," in name else ""
    return UserError(
        f"data.{role}: {problem}. Give the prefix that two line-aligned files share, such as corpus/{role} for "
        f"corpus/{role}.{data.source_lang} and corpus/{role}.{data.target_lang} (data.source_lang and "
        f"data.target_lang); or a table: {_FORMATS}; or {TWO_FILES}{on_lists}"
    )
