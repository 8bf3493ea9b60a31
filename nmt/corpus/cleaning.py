"""From corpora as written to normalized pairs that are fit to train on."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np

from nmt.config import DataSettings
from nmt.corpus.corpus import Corpus, Entry, Pair
from nmt.corpus.filters import Filters
from nmt.corpus.fingerprints import are_among, fingerprints, pair_fingerprints
from nmt.corpus.inspection import Inspector, in_blocks
from nmt.corpus.readers.locate import open_corpora
from nmt.corpus.references import References, has_tabbed_references, references_of, split_references
from nmt.corpus.report import FILTERS, Report, loss_warning
from nmt.corpus.rules import Rules, rules_of
from nmt.corpus.similarity import Similarities
from nmt.runtime.errors import UserError
from nmt.runtime.lines import in_groups_of_text
from nmt.runtime.logging import log
from nmt.runtime.workers import parallel_map
from nmt.text.normalize import normalize
from nmt.text.tags import split_tag, with_tag

MAX_CHARACTERS = 10_000  # a longer side is over-long whatever the tokenizer, and is dropped before it costs memory
_SAMPLE = 2000
_GROUP = 5000, 2_000_000  # the most pairs, and characters, that a worker is given at once
_SPREAD = 1, 5, 25, 50, 75, 95  # percentiles

Numbered = tuple[int, str, str]  # a line or row, with its source and target


@dataclass(frozen=True)
class _Group:
    """Some pairs of one corpus, with a row for each in both arrays."""

    pairs: list[Numbered]
    keys: np.ndarray  # a hash of what makes a pair a duplicate
    fingerprints: np.ndarray

    def where(self, kept: np.ndarray) -> "_Group":
        return _Group(list(compress(self.pairs, kept.tolist())), self.keys[kept], self.fingerprints[kept])


class Cleaner:
    """Gives the pairs in their own order, keeping the first of each repeat, and fills in `report` as it goes."""

    def __init__(self, data: DataSettings, run: Path | None = None) -> None:
        """Read the dev and test sets, if they are given. `run` is the folder of a run that is continued."""
        self.data, self.rules, self.report = data, rules_of(data), Report()
        self.similarities = Similarities(data, run) if data.min_similarity else None
        self._inspector, self._seen = Inspector(self.rules, self.report), _Seen()
        dev_sets, test_sets = ([self._checked(one) for one in open_corpora(data, role)] for role in ("dev", "test"))
        self.dev, self.test = list(chain(*dev_sets)), list(chain(*test_sets))
        self.report.test_sizes = [len(pairs) for pairs in test_sets]
        tags = data.tags
        given = [(split_tag(source, tags)[1], references_of(target)) for source, target in self.dev + self.test]
        self._reserved = {(source, one) for source, references in given for one in references}
        self._reserved_sentences = fingerprints(text for source, references in given for text in (source, *references))
        self._fingerprints: list[np.ndarray] = []
        self._counts: list[tuple[str, int, Counter[str]]] = []  # each corpus's name, pairs read, and pairs removed

    def pairs(self, corpora: list[Corpus]) -> Iterator[tuple[int, int, str, str]]:
        """Each pair, after the index of its corpus and its line there."""
        for index, corpus in enumerate(corpora):
            read, before = self.report.read, Counter(self.report.removed)
            if self.similarities:
                self.similarities.embed.warn_of_unknown(corpus.languages)
            for filtered in self._filtered(corpus):
                group = self._without_overlap(corpus, self._similar(corpus, self._unique(corpus, filtered)))
                self._fingerprints.append(group.fingerprints)
                self.report.kept += len(group.pairs)
                for line, source, target in group.pairs:
                    yield index, line, source, target
            if self.report.read == read:
                raise _empty(corpus.name)
            self._counts.append((corpus.name, self.report.read - read, Counter(self.report.removed) - before))
        if self.similarities and len(scores := self.similarities.scores):
            self.report.similarity = {f"{share}%": round(float(np.percentile(scores, share)), 3) for share in _SPREAD}
        if not self.report.kept:
            names, removed = ", ".join(corpus.name for corpus in corpora), self.report.removed
            if not (setting := FILTERS[max(removed, key=lambda reason: removed[reason])][1]) and removed["empty"]:
                raise _empty(names)
            raise UserError(f"nothing is left of {names}: {self.report.headline()}. Check {setting or 'data.dev'}.")

    @property
    def fingerprints(self) -> np.ndarray:
        """A row for each pair that it has given."""
        if len(self._fingerprints) > 1:
            self._fingerprints = [np.concatenate(self._fingerprints)]
        return self._fingerprints[0]

    def warn_of_losses(self, too_long: Sequence[int] = ()) -> None:
        """Add a warning for each corpus that lost much. `too_long` counts, for each, what encoding then removed."""
        for index, (name, read, removed) in enumerate(self._counts):
            later = Counter(too_long=too_long[index] if too_long else 0)
            if warning := loss_warning(name, read, removed + later):
                self.report.warnings.append(warning)

    def _checked(self, corpus: Corpus) -> list[Pair]:
        """A dev or test set. None of it may be dropped, so even a short broken stretch is refused."""
        entries = self._inspector.entries(corpus, _entries_to_score(corpus, self.rules), may_drop=False)
        return _tagged(corpus, (entry for entry, _ in entries))

    def _normalized(self, corpus: Corpus) -> Iterator[Entry]:
        invisible = self.rules.removes_invisible

        def normalized(block: list[Entry]) -> list[Entry]:
            return [
                (line, normalize(source, invisible), target and normalize(target, invisible))
                for line, source, target in block
            ]

        blocks = in_blocks(corpus.entries(self.report.notes.append), *_GROUP)
        return chain.from_iterable(parallel_map(normalized, blocks))

    def _whole(self, corpus: Corpus) -> Iterator[Numbered]:
        report = self.report
        for (line, source, target), problem in self._inspector.entries(corpus, self._normalized(corpus), may_drop=True):
            report.read += 1
            if not source or not target:
                report.remove("malformed" if target is None else "empty", corpus, line, source, target or "")
            elif problem or len(source) > MAX_CHARACTERS or len(target) > MAX_CHARACTERS:
                report.remove(problem or "too_long", corpus, line, source, target)
            else:
                yield line, source, target

    def _filtered(self, corpus: Corpus) -> Iterator[_Group]:
        whole = self._whole(corpus)
        head = list(islice(whole, _SAMPLE))
        filters = Filters(corpus, [(source, target) for _, source, target in head], self.data)
        self.report.warnings += filters.warnings
        waiting = deque[list[Numbered]]()  # the workers send back no text

        def groups() -> Iterator[list[Numbered]]:
            for group in in_groups_of_text(chain(head, whole), lambda one: len(one[1]) + len(one[2]), *_GROUP):
                waiting.append(group)
                yield group

        for reasons, keys, prints in parallel_map(partial(self._examined, corpus.tag, filters), groups()):
            pairs = waiting.popleft()
            for numbered, reason in compress(zip(pairs, reasons, strict=True), reasons):
                self.report.remove(reason, corpus, *numbered)
            if corpus.tag:
                pairs = [(line, with_tag(corpus.tag, source), target) for line, source, target in pairs]
            yield _Group(pairs, keys, prints).where(np.array([not reason for reason in reasons]))

    def _examined(self, tag: str, filters: Filters, group: list[Numbered]) -> tuple[list[str], np.ndarray, np.ndarray]:
        """What needs no other pair, and so is done on every core: why each is removed, its key and its fingerprints."""
        pairs = [(source, target) for _, source, target in group]
        reasons = [
            "in_dev_or_test" if pair in self._reserved else filters.reason_to_drop(*pair) or "" for pair in pairs
        ]
        keys = (source if self.data.dedupe == "source" else f"{source}\t{target}" for source, target in pairs)
        digests = b"".join(hashlib.blake2b(with_tag(tag, key).encode(), digest_size=8).digest() for key in keys)
        return reasons, np.frombuffer(digests, np.uint64), pair_fingerprints(pairs, [])

    def _unique(self, corpus: Corpus, group: _Group) -> _Group:
        if self.data.dedupe == "none":
            return group
        return self._without(corpus, group, ~self._seen.add(group.keys), "duplicate")

    def _similar(self, corpus: Corpus, group: _Group) -> _Group:
        """It comes late, since it is by far the slowest."""
        if not (self.similarities and (threshold := self.data.min_similarity)):
            return group
        scores = self.similarities([(split_tag(source, [corpus.tag])[1], target) for _, source, target in group.pairs])
        self.report.note_borderline(scores.tolist(), group.pairs, threshold)
        return self._without(corpus, group, ~(scores >= threshold), "dissimilar")

    def _without_overlap(self, corpus: Corpus, group: _Group) -> _Group:
        """Drop each pair that has a dev or test sentence on either side, in either language."""
        if corpus.keep_overlap or not self.rules.matches_sentences:
            return group
        overlaps = are_among(group.fingerprints, self._reserved_sentences).sum(axis=1) > 0
        return self._without(corpus, group, overlaps, "in_dev_or_test")

    def _without(self, corpus: Corpus, group: _Group, removed: np.ndarray, reason: str) -> _Group:
        for index in np.flatnonzero(removed):
            self.report.remove(reason, corpus, *group.pairs[index])
        return group.where(~removed)


class _Seen:
    """A set of 64-bit hashes at eight bytes each, a tenth of what a Python set takes.

    It keeps sorted runs and merges those of like size, so n additions take about n log n steps.
    """

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Add these hashes, and return for each whether it was new."""
        hashes, indices = np.unique(keys, return_index=True)
        for run in self._runs:
            new = run[np.searchsorted(run, hashes).clip(max=len(run) - 1)] != hashes
            hashes, indices = hashes[new], indices[new]
        while self._runs and len(self._runs[-1]) <= 2 * len(hashes):
            hashes = np.sort(np.concatenate([self._runs.pop(), hashes]))
        if len(hashes):
            self._runs.append(hashes)
        return np.isin(np.arange(len(keys)), indices)


def held_out_pairs(data: DataSettings, role: str) -> list[Pair]:
    """The dev or the test set, if there is one, with every line kept so that its scores are comparable."""
    corpora = open_corpora(data, role)
    return [pair for corpus in corpora for pair in _tagged(corpus, _entries_to_score(corpus, rules_of(data)))]


def _entries_to_score(corpus: Corpus, rules: Rules) -> Iterator[Entry]:
    """A corpus's pairs, normalized but not filtered, each with all its references."""
    entries = [(line, source, target) for line, source, target in corpus.entries(log.info) if target is not None]
    tabbed = rules.splits_references and has_tabbed_references(target for _, _, target in entries)
    for line, source, written in entries:
        every = references_of(split_references(written) if tabbed else written)
        references = References(*(normalize(one, rules.removes_invisible) for one in every))
        yield line, normalize(source, rules.removes_invisible), references


def _tagged(corpus: Corpus, entries: Iterable[Entry]) -> list[Pair]:
    pairs = [(with_tag(corpus.tag, source), target) for _, source, target in entries if target is not None]
    if not any(source and target for source, target in pairs):
        raise _empty(corpus.name)
    return pairs


def _empty(name: str) -> UserError:
    return UserError(f"{name} is empty: no pair has text on both sides. Check the path and the files.")
