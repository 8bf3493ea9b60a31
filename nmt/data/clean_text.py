"""The cleaned pairs of a corpus, in a file from which any of them can be read."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nmt.corpus.cleaning import Cleaner
from nmt.corpus.corpus import Corpus, Pair
from nmt.corpus.references import References, references_of
from nmt.corpus.report import EXAMPLES, Report


@dataclass(frozen=True)
class CleanText:
    """The cleaned pairs, a line each, and where each came from."""

    path: Path
    corpora: list[Corpus]
    corpus: np.ndarray  # each pair's, as an index
    line: np.ndarray  # each pair's, in that corpus
    offsets: np.ndarray  # where each pair begins in the file, and where the last one ends

    @classmethod
    def write(cls, path: Path, cleaner: Cleaner, corpora: list[Corpus]) -> "CleanText":
        """Clean the corpora into a new file."""
        indices, lines, sizes = array("I"), array("I"), array("I", [0])
        with path.open("wb") as file:
            for index, line, source, target in cleaner.pairs(corpora):
                indices.append(index)
                lines.append(line)
                sizes.append(file.write(f"{source}\t{target}\n".encode()))
        return cls(path, corpora, np.asarray(indices), np.asarray(lines), np.cumsum(sizes, dtype=np.int64))

    def pairs(self) -> Iterator[Pair]:
        """All of them, in order."""
        return read_pairs(self.path)

    def at(self, indices: np.ndarray) -> Iterator[Pair]:
        """The pairs with these indices."""
        with self.path.open("rb") as file:
            for offset in self.offsets[indices].tolist():
                file.seek(offset)
                source, target = file.readline()[:-1].decode().split("\t")
                yield source, target

    def distinct(self, chosen: np.ndarray) -> list[Pair]:
        """The pairs where `chosen` is true, without repeats."""
        return list(dict.fromkeys(self.at(np.flatnonzero(chosen))))

    def report_removed(self, removed: np.ndarray, reason: str, report: Report) -> None:
        """Count the pairs where `removed` is true, and show the first few."""
        shown = np.flatnonzero(removed)[:EXAMPLES]
        for index, pair in zip(shown, self.at(shown), strict=True):
            report.remove(reason, self.corpora[self.corpus[index]], int(self.line[index]), *pair)
        report.removed[reason] += int(removed.sum()) - len(shown)


def write_pairs(path: Path, pairs: Iterable[Pair]) -> None:
    """Store a dev or test set, with every reference. Normalized text has no tabs or line breaks to quote."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join((source, *references_of(target))) + "\n" for source, target in pairs)


def read_pairs(path: Path) -> Iterator[Pair]:
    """The cleaned pairs that preparation has stored, a line each."""
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            source, _, target = line[:-1].partition("\t")
            yield source, References(*target.split("\t")) if "\t" in target else target
