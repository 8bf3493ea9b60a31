"""Cleaning a corpus, training its tokenizers and encoding it. The text is never all in memory."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

import numpy as np

from nmt.config import MAX_POSITIONS, Config
from nmt.corpus.cleaning import Cleaner
from nmt.corpus.corpus import Corpus, Pair, digest_files
from nmt.corpus.holding_out import Draw, Pool, count_seen, hold_out
from nmt.corpus.report import PARENT_SEEN_FILE, SIMILARITIES_FILE, Report, SideFigures
from nmt.corpus.seen import SEEN_FILE, SeenSentences
from nmt.data.clean_text import CleanText, write_pairs
from nmt.data.coverage import check_coverage
from nmt.data.encoding import write_store
from nmt.data.history import History, ParentData, StoredData, check_unseen, new_to_parent, seen_by_parent
from nmt.data.lexical_embeddings import CONTEXT_VECTORS_FILE, learn_context_vectors
from nmt.data.lexical_table import LEXICAL_TABLE_FILE, LexicalTable, learn_lexical_table
from nmt.data.likeness import LIKENESS_FILE, likeness_to_dev
from nmt.data.links import LINKS_FILE, write_links
from nmt.data.store import TokenStore
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.process import release_free_memory
from nmt.text.tags import marker, split_tag
from nmt.text.tokenizer import Tokenizer, Tokenizers

Given = tuple[Tokenizer | None, Tokenizer | None]  # the source's and the target's, where they need no training

_SAMPLE = 5000  # pairs, for the figures and checks of the tokenizers
_SMALL_VOCABULARY = 1000
_LEAST_USES = 20  # the mean number of uses of a subword in the training text
_PERCENTILES = {"shortest": 0, "25%": 25, "median": 50, "75%": 75, "99%": 99, "longest": 100}


def build(folder: Path, config: Config, corpora: list[Corpus], given: Given, history: History) -> tuple[str, Report]:
    """Fill a new folder. Returns a digest of the cleaned train and dev text, and the report."""
    data, names = config.data, ", ".join(corpus.name for corpus in corpora)
    log.info(f"Cleaning {names}")
    cleaner = Cleaner(data, history.folder if isinstance(history, StoredData) else None)
    report, text = cleaner.report, CleanText.write(folder / "train.tsv", cleaner, corpora)
    if cleaner.similarities:
        cleaner.similarities.save(folder / SIMILARITIES_FILE)

    # Not run.seed: runs that differ by their seed should share one dev set and one vocabulary.
    lots, fingerprints = np.random.RandomState(0).permutation(report.kept), cleaner.fingerprints
    parent_seen = seen_by_parent(history, data, fingerprints, text.corpus)
    draw = _draw(text, lots, cleaner, parent_seen, history)
    dev, test = cleaner.dev or text.distinct(draw.dev), cleaner.test or text.distinct(draw.test)
    report.held_out, report.held_out_for_test = int(draw.dev.sum()), int(draw.test.sum())
    text.report_removed(draw.dropped, "in_dev_or_test", report)
    write_pairs(folder / "dev.tsv", dev)
    write_pairs(folder / "test.tsv", test)
    report.digests = {role: digest_files([folder / f"{role}.tsv"])[:16] for role in ("dev", "test")}

    sampled = np.flatnonzero(draw.training & (lots < report.held_out + config.tokenizer.sample))
    tokenizers = _complete_tokenizers(given, text, sampled, config)
    tokenizers.save(folder)
    sample = list(text.at(np.flatnonzero(lots < _SAMPLE)))
    for side, tokenizer in enumerate(given):
        if tokenizer:  # a tokenizer trained here can spell anything, in bytes
            texts = [split_tag(pair[side], data.tags)[1] for pair in sample]
            check_coverage(tokenizer, texts, data.direction[side], report, cleaner.rules)

    release_free_memory()  # what training the tokenizers took
    log.info("Encoding")
    kept = write_store(folder / "train", text.at, draw.training, tokenizers, data.max_length)
    too_long = draw.training & ~kept
    report.kept = int(kept.sum())
    report.kept_by_corpus = np.bincount(text.corpus[kept], minlength=len(corpora)).tolist()
    report.seen_in_training = count_seen(fingerprints[kept, 0], {"dev": dev, "test": test}, data)
    cleaner.warn_of_losses(np.bincount(text.corpus[too_long], minlength=len(corpora)).tolist())
    text.report_removed(too_long, "too_long", report)
    if not report.kept:
        raise UserError(f"every pair in {names} is over data.max_length={data.max_length} tokens. Raise it.")
    _write_dev_store(folder / "dev", dev, tokenizers)
    digest = digest_files([text.path, folder / "dev.tsv"])
    text.path.unlink()  # the largest file, so it goes before more are written

    if parent_seen:
        (folder / PARENT_SEEN_FILE).write_bytes(parent_seen.bitmap)
    if parent_seen or not (config.run.init_from or config.run.transfer_from):  # a partial record would mislead
        (folder / SEEN_FILE).write_bytes((parent_seen or SeenSentences()).with_more(fingerprints[kept]).bitmap)
    store = TokenStore.open(folder / "train")
    report.sides = list(_describe(store, sample, tokenizers, data.direction))
    report.warnings += _vocabulary_warnings(store, tokenizers, given, config)
    if config.augment.placeholders and tokenizers.have_placeholders:
        log.info("Linking words for placeholders")
        write_links(folder / LINKS_FILE, folder / "train", tokenizers)
    if config.needs_lexical_table:
        log.info("Learning which tokens translate which")
        np.save(folder / LEXICAL_TABLE_FILE, learn_lexical_table(store, len(tokenizers.target.start)))
        table = LexicalTable.read(folder / LEXICAL_TABLE_FILE).matrix(tokenizers.source.size, tokenizers.target.size)
        np.save(folder / CONTEXT_VECTORS_FILE, learn_context_vectors(store, table))
    if data.like_dev and cleaner.dev:  # one that is held out is like the corpus already
        log.info("Weighting the pairs by their likeness to the dev set")
        np.save(folder / LIKENESS_FILE, likeness_to_dev(store, TokenStore.open(folder / "dev"), tokenizers.source.size))
    return digest, report


def _write_dev_store(folder: Path, dev: list[Pair], tokenizers: Tokenizers) -> None:
    def read(indices: np.ndarray) -> list[Pair]:
        return [dev[index] for index in indices]

    if not write_store(folder, read, np.ones(len(dev), bool), tokenizers, MAX_POSITIONS - 2).any():
        raise UserError(f"every dev pair is over {MAX_POSITIONS - 2} tokens. Put one sentence on a line.")


def _draw(text: CleanText, lots: np.ndarray, cleaner: Cleaner, seen: SeenSentences | None, history: History) -> Draw:
    """Hold out the sets that were not given. Synthetic pairs, and those that the parent has `seen`, are not used."""
    data, rules, names = cleaner.data, cleaner.rules, ", ".join(corpus.name for corpus in text.corpora)
    has_record = isinstance(history, ParentData) and history.seen
    for role, pairs in ("dev", cleaner.dev), ("test", cleaner.test):
        if seen and has_record and pairs:
            check_unseen(seen, pairs, role, data, cleaner.report)
    dev_size, test_size = 0 if cleaner.dev else data.dev_size, 0 if cleaner.test else data.test_size or 0
    if not dev_size + test_size:
        return Draw(*np.zeros((3, len(lots)), bool))

    eligible = np.array([not (one.synthetic and rules.holds_out_real_only) for one in text.corpora])[text.corpus]
    if seen and rules.holds_out_unseen_only:
        eligible = new_to_parent(seen, cleaner.fingerprints, text.corpus, eligible, names)
    if isinstance(history, ParentData) and not has_record:
        cleaner.report.warnings.append(
            "the parent model has no record of its training sentences. Nothing is held out of a corpus that it names, "
            "or that has a small weight; if it was trained on any of the others, give a data.dev that it has not seen."
        )
    return hold_out(Pool(names, text.pairs, cleaner.fingerprints, lots, eligible), data, dev_size, test_size)


def _describe(store: TokenStore, sample: list[Pair], tokenizers: Tokenizers, languages: Pair) -> Iterator[SideFigures]:
    special_tokens = len(tokenizers.add_source_special_tokens([])), len(tokenizers.target.start)
    lengths = store.source.lengths - special_tokens[0], store.target.lengths - special_tokens[1]
    for side, tokenizer in enumerate((tokenizers.source, tokenizers.target)):
        texts = [pair[side] for pair in sample]
        tokens, words = sum(map(len, tokenizer.encode(texts))), sum(len(text.split()) for text in texts)
        spread = {name: int(np.percentile(lengths[side].numpy(), share)) for name, share in _PERCENTILES.items()}
        yield SideFigures(languages[side], tokenizer.size, round(tokens / words, 3), spread)


def _vocabulary_warnings(store: TokenStore, tokenizers: Tokenizers, given: Given, config: Config) -> Iterator[str]:
    """A warning for each vocabulary that was trained here and whose subwords are too rare to be learned."""
    source_tokens, target_tokens = len(store.source.tokens), len(store.target.tokens)
    if config.tokenizer.shared:
        vocabularies = [("shared", given[0], tokenizers.source.size, source_tokens + target_tokens)]
    else:
        vocabularies = [
            ("source", given[0], tokenizers.source.size, source_tokens),
            ("target", given[1], tokenizers.target.size, target_tokens),
        ]
    for name, supplied, size, tokens in vocabularies:
        if not supplied and size > _SMALL_VOCABULARY and tokens < _LEAST_USES * size:
            better = max(_SMALL_VOCABULARY, round(tokens // (2 * _LEAST_USES), -3))
            yield (
                f"the {name} vocabulary of {size:,} subwords is far too large for {tokens:,} tokens of text: most "
                "subwords "
                f"are too rare to be learned. Try {better} as tokenizer.vocab_size (or target_vocab_size)."
            )


def _complete_tokenizers(given: Given, text: CleanText, sampled: np.ndarray, config: Config) -> Tokenizers:
    settings, markers = config.tokenizer, [marker(tag) for tag in config.data.tags if tag]
    placeholders = bool(config.augment.placeholders)

    def make(sides: slice, size: int) -> Tokenizer:
        if supplied := given[sides.start]:
            return supplied
        log.info(f"Training a {settings.kind} tokenizer of up to {size:,} subwords")
        sentences = chain.from_iterable(pair[sides] for pair in text.at(sampled))
        return Tokenizer.train(sentences, size, settings, markers, placeholders)

    if settings.shared and not given[1]:
        source = target = make(slice(0, 2), settings.vocab_size)
    else:  # a parent has two, whatever the recipe says
        sizes = (settings.vocab_size, settings.target_vocab_size or settings.vocab_size)
        with ThreadPoolExecutor() as pool:
            source, target = pool.map(make, (slice(0, 1), slice(1, 2)), sizes[::-1] if config.data.reverse else sizes)
    return Tokenizers(source, target, settings.source_bos)
