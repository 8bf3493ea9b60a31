"""Prepared data is made once, and cached under a digest of everything that shapes it."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock

from nmt.config import Config, DataSettings, corpus_specs, flagged
from nmt.corpus.corpus import Corpus, Pair, cache_folder, credit, digest_files
from nmt.corpus.embeddings import Embedder
from nmt.corpus.readers.locate import open_corpora
from nmt.corpus.report import KEPT_WITH_RUN, REPORT_FILE, Report, read_report
from nmt.corpus.seen import SEEN_FILE, SeenSentences
from nmt.data.build import Given, build
from nmt.data.clean_text import read_pairs
from nmt.data.history import History, StoredData
from nmt.data.lexical_table import LEXICAL_TABLE_FILE, LexicalTable
from nmt.data.likeness import LIKENESS_FILE
from nmt.data.links import LINKS_FILE, read_links
from nmt.data.ragged import Ragged
from nmt.data.store import TokenStore
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import new_folder, read_json, remove_leftovers, write_json
from nmt.text.tokenizer import Tokenizer, Tokenizers

_CODE = (
    *("corpus/**/*.py", "text/*.py", "runtime/files.py", "runtime/lines.py"),
    *(f"data/{name}.py" for name in ("build", "clean_text", "coverage", "encoding", "history", "links")),
    *(f"data/{name}.py" for name in ("lexical_embeddings", "lexical_table", "likeness", "prepare", "ragged", "store")),
)


@dataclass(frozen=True)
class Prepared:
    """A run's data, ready to train on: token stores, tokenizers, and the dev and test text."""

    folder: Path
    digest: str  # of the cleaned train and dev text, and the weights: what a resumed run must find unchanged
    report: Report
    tokenizers: Tokenizers
    train: TokenStore
    dev: TokenStore
    dev_pairs: list[Pair]
    test_pairs: list[Pair]
    has_links: bool  # for placeholders
    lexical_table: LexicalTable | None
    likeness: np.ndarray | None  # of each training pair to the dev set
    seen: SeenSentences | None  # the training sentences, with a parent's

    def read(self, pairs: np.ndarray) -> tuple[Ragged, Ragged, np.ndarray]:
        """Some training pairs: their sources, targets and links.

        The files are mapped for this call alone. A lasting map would come to hold the whole corpus in memory.
        """
        source, target = TokenStore.open(self.folder / "train").gather(pairs)
        return source, target, read_links(self.folder / LINKS_FILE, pairs)


def prepare(config: Config, tokenizers: Tokenizers | None = None, history: History = None) -> Prepared:
    """Find the prepared data in the cache, or make it. Given `tokenizers` take the place of the configured ones."""
    return open_prepared(fill_cache(config, tokenizers, history), config)


def fill_cache(config: Config, tokenizers: Tokenizers | None = None, history: History = None) -> Path:
    """The folder of the prepared data. A cache that already holds it is only read.

    A folder is named after all that went into it, and knowing that can take the Hub. So each folder also has an empty
    file for every request that led to it. By those, a stored run finds what it had, whatever has changed since, and a
    new run finds the latest copy if the Hub cannot be reached.
    """
    data, cache = config.data, cache_folder(config.data)
    corpora = [open_corpora(data, role) for role in ("train", "dev", "test")]
    settings, names = _shaping_settings(config), _described(corpora, Corpus.identity)
    run_mark = f"run-{_key(names, settings)}"
    if isinstance(history, StoredData):
        for folder in _marked(cache, run_mark):
            if _is_that_of(history, tokenizers, folder, config):
                return folder

    given = (tokenizers.source, tokenizers.target) if tokenizers else _own_tokenizers(config)
    makers = [one and one.fingerprint for one in given], _code_digest(), _inherited(history, data)
    # A stored run has its own similarities, and needs no model.
    model = Embedder(data.similarity_model) if data.min_similarity and not isinstance(history, StoredData) else None
    own_model = model.digest() if model and not model.is_on_hub else None
    request_mark = f"request-{_key(names, settings, makers, own_model)}"
    earlier = _marked(cache, request_mark)
    uses_hub = any(corpus.is_on_hub for corpus in chain(*corpora)) or (model and model.is_on_hub)
    if earlier and not uses_hub:
        return earlier[0]
    try:
        contents = _described(corpora, lambda corpus: corpus.digest()), own_model or (model and model.digest())
    except UserError as error:
        if not earlier:
            raise
        log.warning(f"using the data as it was last prepared, since the Hub did not give a newer version: {error}")
        return earlier[0]

    folder = cache / _key(contents, settings, makers)
    if not folder.is_dir():
        _build_once(folder, lambda temporary: build(temporary, config, corpora[0], given, history))
    with suppress(OSError):  # the cache may be read-only
        for mark in run_mark, request_mark:
            (folder / mark).touch()
    return folder


def _key(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _described(corpora: list[list[Corpus]], text: Callable[[Corpus], str]) -> object:
    def options(corpus: Corpus) -> object:
        return corpus.tag, corpus.languages, corpus.synthetic, corpus.keep_overlap, *filter(None, [corpus.selection])

    return [[(text(corpus), options(corpus)) for corpus in group] for group in corpora]


def _shaping_settings(config: Config) -> object:
    values = config.flat()
    extras = bool(config.augment.placeholders), config.needs_lexical_table, bool(config.data.like_dev)
    return [values[key] for key in flagged("affects_data")], extras


def _inherited(history: History, data: DataSettings) -> object:
    """What `build` takes from a stored run or a parent."""
    if isinstance(history, StoredData):
        return _kept_files(history.folder)
    if history and not history.seen:
        return history, [(credit(corpus)[0], corpus.weight) for corpus in corpus_specs(data.train)]
    return history and history.seen


def _kept_files(folder: Path) -> list[str | None]:
    return [digest_files([folder / name]) if (folder / name).exists() else None for name in KEPT_WITH_RUN]


def _code_digest() -> str:
    """Of the code that reads, cleans and encodes a corpus, so that an edit to it takes effect."""
    package = Path(__file__).parents[1]
    return digest_files(sorted(path for pattern in _CODE for path in package.glob(pattern)))


def _marked(cache: Path, mark: str) -> list[Path]:
    """The folders that have this mark, the latest first."""
    return [path.parent for path in sorted(cache.glob(f"*/{mark}"), key=lambda path: -path.stat().st_mtime_ns)]


def _is_that_of(run: StoredData, tokenizers: Tokenizers | None, folder: Path, config: Config) -> bool:
    data = open_prepared(folder, config)
    same_tokenizers = tokenizers is not None and tokenizers.same_as(data.tokenizers)
    return data.digest == run.digest and same_tokenizers and _kept_files(folder) == _kept_files(run.folder)


def _build_once(folder: Path, fill: Callable[[Path], tuple[str, Report]]) -> None:
    """When several ranks are launched together, one builds the folder and the rest wait."""
    cache = folder.parent
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                remove_leftovers(cache, folder.name)
                with new_folder(folder) as temporary:
                    digest, report = fill(temporary)
                    write_json(temporary / REPORT_FILE, asdict(report))
                    write_json(temporary / "prepared.json", {"digest": digest, "sizes": _sizes(temporary)})
    except OSError as error:
        raise UserError(f"cannot write to {cache}: {error}. Set data.cache_dir to a writable folder.") from error


def open_prepared(folder: Path, config: Config) -> Prepared:
    """Open a folder that `fill_cache` has made."""
    try:
        record = read_json(folder / "prepared.json")
        if record["sizes"] != _sizes(folder):
            raise ValueError("files are missing or cut short")
        report = read_report(folder)
    except (ValueError, UserError) as error:
        raise UserError(f"the prepared data in {folder} is damaged. Delete that folder and run again.") from error
    weights = [corpus.weight for corpus in corpus_specs(config.data.train)]
    return Prepared(
        folder,
        record["digest"] + ("" if set(weights) == {1} else f" {weights} {report.kept_by_corpus}"),
        report,
        Tokenizers.load(folder, config.tokenizer.source_bos),
        TokenStore.open(folder / "train", report.kept_by_corpus),
        TokenStore.open(folder / "dev"),
        list(read_pairs(folder / "dev.tsv")),
        list(read_pairs(folder / "test.tsv")),
        (folder / LINKS_FILE).exists(),
        LexicalTable.read(folder / LEXICAL_TABLE_FILE) if (folder / LEXICAL_TABLE_FILE).exists() else None,
        np.load(folder / LIKENESS_FILE, mmap_mode="r") if (folder / LIKENESS_FILE).exists() else None,
        SeenSentences.read(folder / SEEN_FILE),
    )


def _sizes(folder: Path) -> list[int]:
    patterns = "*.model", "*.vocabulary.json", "*.tsv", "*.bin", "*.npy", "*/source.*", "*/target.*"
    return [path.stat().st_size for pattern in patterns for path in sorted(folder.glob(pattern))]


def _own_tokenizers(config: Config) -> Given:
    settings = config.tokenizer
    source = Tokenizer.load(Path(settings.model)) if settings.model else None
    target = Tokenizer.load(Path(settings.target_model)) if settings.target_model else None
    return (source, source) if settings.shared else (target, source) if config.data.reverse else (source, target)
