"""Prepared data is made once, and cached under a digest of everything that shapes it."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from nmt.config import Config, corpus_specs, flagged
from nmt.corpus.corpus import Corpus, Pair, cache_folder
from nmt.corpus.provenance import is_synthetic
from nmt.corpus.readers.locate import open_corpora
from nmt.corpus.report import REPORT_FILE, Report, read_report
from nmt.data.build import Given, build, read_pairs
from nmt.data.links import LINKS_FILE
from nmt.data.store import TokenStore
from nmt.runtime.errors import UserError
from nmt.runtime.storage import new_folder, read_json, remove_leftovers, write_json
from nmt.text.tokenizer import Tokenizer, Tokenizers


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
    links: np.ndarray | None  # for placeholders


def prepare(config: Config, tokenizers: Tokenizers | None = None) -> Prepared:
    """Find the prepared data in the cache, or make it. Given `tokenizers` take the place of the configured ones."""
    return open_prepared(fill_cache(config, tokenizers), config)


def fill_cache(config: Config, tokenizers: Tokenizers | None = None) -> Path:
    """The folder of the prepared data. A cache that already holds it is only read.

    A folder is named after the text that went into it, and knowing that can take a download. So each folder also keeps
    an empty file for every request that led to it, by which the same request finds it again without the Hub.
    """
    data = config.data
    cache = cache_folder(data)
    corpora = [open_corpora(data, role) for role in ("train", "dev", "test")]
    asked = [[(corpus.identity(), corpus.tag, corpus.languages) for corpus in group] for group in corpora]
    given = (tokenizers.source, tokenizers.target) if tokenizers else _own_tokenizers(config)

    def requested(given: Given) -> Path | None:
        return min((mark.parent for mark in cache.glob(f"*/request-{_key(asked, config, given)}")), default=None)

    if folder := requested(given) or _if_trained(requested((None, None)), tokenizers):
        return folder
    folder = _find_or_build(cache, config, corpora[0], given, tokenizers)
    with suppress(OSError):  # the cache may be read-only
        (folder / f"request-{_key(asked, config, given)}").touch()
    return folder


def _key(text: object, config: Config, given: Given) -> str:
    """A digest of the text, and of the settings and tokenizers that shape it."""
    settings = {key: value for key, value in config.flat().items() if key in flagged("affects_data")}
    options = [(is_synthetic(corpus), corpus.keep_overlap) for corpus in corpus_specs(config.data.train)]
    shaping = text, settings, options, bool(config.augment.placeholders)
    protos = [one and hashlib.sha256(one.fingerprint).hexdigest() for one in given]
    return hashlib.sha256(repr((shaping, protos)).encode()).hexdigest()[:20]


def _if_trained(folder: Path | None, tokenizers: Tokenizers | None) -> Path | None:
    """A resumed run brings its tokenizers, which are usually those that its first start trained in `folder`."""
    if tokenizers and folder and folder.is_dir() and tokenizers.same_as(Tokenizers.load(folder, tokenizers.source_bos)):
        return folder
    return None


def _find_or_build(
    cache: Path, config: Config, train: list[Corpus], given: Given, tokenizers: Tokenizers | None
) -> Path:
    groups = train, *(open_corpora(config.data, role) for role in ("dev", "test"))
    text = [[(corpus.digest(), corpus.tag, corpus.languages) for corpus in group] for group in groups]
    if trained := _if_trained(cache / _key(text, config, (None, None)), tokenizers):
        return trained
    folder = cache / _key(text, config, given)
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # of ranks that start together, one works and the rest wait
            if not folder.is_dir():
                remove_leftovers(cache, folder.name)
                with new_folder(folder) as aside:
                    digest, report = build(aside, config, train, given)
                    write_json(aside / REPORT_FILE, asdict(report))
                    write_json(aside / "prepared.json", {"digest": digest, "sizes": _sizes(aside)})
    except OSError as error:
        raise UserError(f"cannot write to {cache}: {error}. Set data.cache_dir to a writable folder.") from error
    return folder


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
        np.load(folder / LINKS_FILE, mmap_mode="r") if (folder / LINKS_FILE).exists() else None,
    )


def _sizes(folder: Path) -> list[int]:
    patterns = ("*.model", "*.vocabulary.json", "*.tsv", "*/*.tokens", "*/*.lengths", LINKS_FILE)
    return [path.stat().st_size for pattern in patterns for path in sorted(folder.glob(pattern))]


def _own_tokenizers(config: Config) -> Given:
    settings = config.tokenizer
    source = Tokenizer.load(Path(settings.model)) if settings.model else None
    target = Tokenizer.load(Path(settings.target_model)) if settings.target_model else None
    return (source, source) if settings.shared else (target, source) if config.data.reverse else (source, target)
