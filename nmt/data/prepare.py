"""Clean, train tokenisers and encode, once: the result is cached under a digest of everything that shapes it."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np
from filelock import FileLock

from nmt.config import MAX_POSITIONS, Config, TokenizerSettings
from nmt.data.cleaning import Counts, clean, normalised
from nmt.data.readers import Corpus, Pair, digest_files, open_corpus
from nmt.data.store import TokenStore, write_store
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import FORMAT_VERSION, new_folder, read_json, remove_leftovers, write_json
from nmt.text.tokeniser import Tokeniser, Tokenisers


@dataclass(frozen=True)
class Prepared:
    folder: Path
    digest: str  # of the cleaned train and dev text: what a resumed run must find unchanged
    counts: Counts
    tokenisers: Tokenisers
    train: TokenStore
    dev: TokenStore
    dev_pairs: list[Pair]


def prepare(config: Config, tokenisers: Tokenisers | None = None) -> Prepared:
    """Find the prepared data in the cache, or make it. Given `tokenisers` take the place of the configured ones."""
    return _open(fill_cache(config, tokenisers), config)


def fill_cache(config: Config, tokenisers: Tokenisers | None = None) -> Path:
    """The folder of the prepared data. A cache that already holds it is only read."""
    data = config.data
    train, dev = open_corpus(data, "train"), open_corpus(data, "dev") if data.dev else None
    dev_pairs = normalised(dev) if dev else None
    cache = Path(data.cache_dir or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "anuvad-nmt"))
    shaping = (
        FORMAT_VERSION,
        (train.digest(), dev_pairs or data.dev_size, data.dedupe, data.max_length),
        {key: value for key, value in asdict(config.tokenizer).items() if not key.endswith("model")},
    )

    def folder_for(*given: Tokeniser | None) -> Path:
        protos = [tokeniser and hashlib.sha256(tokeniser.proto).hexdigest() for tokeniser in given]
        return cache / hashlib.sha256(repr((shaping, protos)).encode()).hexdigest()[:20]

    # A resumed run brings its tokenisers, which are usually those that its first start trained.
    trained = folder_for(None, None)
    if tokenisers and trained.is_dir() and tokenisers.same_as(Tokenisers.load(trained, tokenisers.source_bos)):
        return trained
    given = (tokenisers.source, tokenisers.target) if tokenisers else _own_tokenisers(config.tokenizer)
    folder = folder_for(*given)
    if not folder.is_dir():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")):  # of ranks that start together, one works and the rest wait
                if not folder.is_dir():
                    remove_leftovers(cache, folder.name)
                    with new_folder(folder) as aside:
                        _build(aside, config, train, dev_pairs, given)
        except OSError as error:
            raise UserError(f"cannot write to {cache}: {error}. Set data.cache_dir to a writable folder.") from error
    return folder


def _open(folder: Path, config: Config) -> Prepared:
    try:
        record = read_json(folder / "prepared.json")
        if record["sizes"] != _sizes(folder):
            raise ValueError("files are missing or cut short")
    except (ValueError, UserError) as error:
        raise UserError(f"the prepared data in {folder} is damaged. Delete that folder and run again.") from error
    return Prepared(
        folder,
        record["digest"],
        Counts(**record["counts"]),
        Tokenisers.load(folder, config.tokenizer.source_bos),
        TokenStore.open(folder / "train"),
        TokenStore.open(folder / "dev"),
        list(_read_pairs(folder / "dev.tsv")),
    )


def _sizes(folder: Path) -> list[int]:
    patterns = ("*.model", "dev.tsv", "*/*.tokens", "*/*.lengths")
    return [path.stat().st_size for pattern in patterns for path in sorted(folder.glob(pattern))]


def _own_tokenisers(settings: TokenizerSettings) -> tuple[Tokeniser | None, Tokeniser | None]:
    source = Tokeniser.load(Path(settings.model)) if settings.model else None
    target = Tokeniser.load(Path(settings.target_model)) if settings.target_model else None
    return source, source if settings.shared else target


def _build(
    folder: Path,
    config: Config,
    train: Corpus,
    dev: list[Pair] | None,
    given: tuple[Tokeniser | None, Tokeniser | None],
) -> None:
    """Three passes over the text, none of which holds it all in memory."""
    log.info(f"Cleaning {train.name}")
    counts, text = Counts(), folder / "train.tsv"
    _write_pairs(text, clean(train, config.data.dedupe, counts))

    # Not run.seed: runs that differ by their seed should share one dev set and one vocabulary.
    lots = np.random.RandomState(0).permutation(counts.kept)
    if dev is None:
        if counts.kept < 2:
            raise UserError(f"{train.name} has one pair, too few to hold out a dev set. Add more, or set data.dev.")
        counts.held_out = min(config.data.dev_size, max(1, counts.kept // 10))
        dev = list(compress(_read_pairs(text), lots < counts.held_out))
    _write_pairs(folder / "dev.tsv", dev)
    training = lots >= counts.held_out

    sampled = training & (lots < counts.held_out + config.tokenizer.sample)
    tokenisers = _complete_tokenisers(given, text, sampled, config.tokenizer)
    tokenisers.save(folder)

    log.info("Encoding")
    written = write_store(folder / "train", compress(_read_pairs(text), training), tokenisers, config.data.max_length)
    counts.too_long = counts.kept - written
    if not written:
        raise UserError(
            f"every pair in {train.name} is over data.max_length={config.data.max_length} tokens. Raise it."
        )
    if not write_store(folder / "dev", dev, tokenisers, MAX_POSITIONS - 2):
        raise UserError(f"every dev pair is over {MAX_POSITIONS - 2} tokens. Put one sentence on a line.")
    digest = digest_files([text, folder / "dev.tsv"])
    text.unlink()
    write_json(folder / "prepared.json", {"digest": digest, "counts": asdict(counts), "sizes": _sizes(folder)})


def _complete_tokenisers(
    given: tuple[Tokeniser | None, Tokeniser | None], text: Path, sampled: np.ndarray, settings: TokenizerSettings
) -> Tokenisers:
    def make(sides: slice, size: int) -> Tokeniser:
        if own := given[sides][0]:
            return own
        log.info(f"Training a {settings.kind} tokeniser of up to {size:,} pieces")
        pairs = compress(_read_pairs(text), sampled)
        return Tokeniser.train(chain.from_iterable(pair[sides] for pair in pairs), size, settings)

    if settings.shared:
        source = target = make(slice(0, 2), settings.vocab_size)
    else:
        sizes = (settings.vocab_size, settings.target_vocab_size or settings.vocab_size)
        with ThreadPoolExecutor() as pool:
            source, target = pool.map(make, (slice(0, 1), slice(1, 2)), sizes)
    return Tokenisers(source, target, settings.source_bos)


def _write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    """Normalised text has no tabs or line breaks, so this needs no quoting."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{source}\t{target}\n" for source, target in pairs)


def _read_pairs(path: Path) -> Iterator[Pair]:
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            source, _, target = line[:-1].partition("\t")
            yield source, target
