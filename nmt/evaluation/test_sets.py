"""What a system is scored on: sources with their references, from files or from any corpus that training reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Literal

from nmt.config import DataSettings, corpus_specs
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.corpus import Pair, credit
from nmt.corpus.readers.parallel import read_sentences
from nmt.corpus.references import References, has_tabbed_references, split_references
from nmt.evaluation import indic
from nmt.runtime.errors import UserError
from nmt.runtime.lines import in_groups
from nmt.runtime.logging import log
from nmt.runtime.pipes import rereadable
from nmt.text.segmented import find_segmented
from nmt.text.word_breaks import bleu_tokenizer_for, language_by_script

_SCRIPT_SAMPLE = 200  # references
_CHECKED_AT_ONCE = 1000  # lines

Role = Literal["source", "reference", "output"]
Lines = Callable[[], Iterator[str]]  # a file's sentences, which can be read many times
Reader = Callable[[Path, Role], Lines]


@dataclass(frozen=True)
class TestSet:
    """Pairs that can be read many times. Each target may be several `References`."""

    __test__ = False  # pytest would take it for one of its own

    name: str
    size: int
    pairs: Callable[[], Iterator[Pair]]
    has_sources: bool = True  # if not, only a file of translations can be scored on it
    read: Reader = lambda file, role: partial(read_sentences, file)  # how such a file is read

    @classmethod
    def of_files(cls, source: Path | None, references: Sequence[Path], read: Reader) -> "TestSet":
        """Files that do not match are refused now, before any work is done. They are not held in memory."""
        targets = [read(file, "reference") for file in references]
        sources = read(source, "source") if source else targets[0]
        files = [*zip(map(str, [source or references[0], *references]), [sources, *targets], strict=True)]
        for name, lines in files[not source :]:
            require_unsegmented(lines(), name)
        tabbed = len(targets) == 1 and has_tabbed_references(targets[0]())

        def pairs() -> Iterator[Pair]:
            for text, *right in _side_by_side(files):
                yield text, split_references(right[0]) if tabbed else References(*right)

        size, has_text = 0, False
        for text, target in pairs():
            size += 1
            has_text = has_text or bool(text.strip() and target.strip())
        if not has_text:
            names = " and ".join(dict.fromkeys(name for name, _ in files))
            raise UserError(f"{names} have no pair of lines with text. Check the files.")
        return cls(references[0].name, size, pairs, bool(source), read)

    @classmethod
    def of_corpus(cls, data: DataSettings, read: Reader) -> "TestSet":
        """The settings' `data.test`, as training would score it."""
        pairs = held_out_pairs(data, "test")
        name = " + ".join(credit(corpus)[0] for corpus in corpus_specs(data.test))
        for side in zip(*pairs, strict=True):
            require_unsegmented(side, name)
        return cls(name, len(pairs), lambda: iter(pairs), read=read)

    def only(self, chosen: Iterable[int]) -> "TestSet":
        """The pairs with these numbers."""
        kept = set(chosen)
        return replace(self, size=len(kept), pairs=lambda: (pair for n, pair in enumerate(self.pairs()) if n in kept))

    def with_output(self, output: Path) -> "TestSet":
        """The same references, each with its line of a system's output in the place of its source."""

        rereadable(output)
        lines = self.read(output, "output")
        require_unsegmented(lines(), str(output))

        def pairs() -> Iterator[Pair]:
            files = (str(output), lines), (self.name, lambda: (target for _, target in self.pairs()))
            return ((line, target) for line, target in _side_by_side(files))

        size = tokenized = 0
        for line, target in pairs():
            size += 1
            tokenized += line.endswith(" .") and not target.rstrip().endswith(" .")
        if 2 * tokenized > size:
            log.warning(
                f"{output} looks tokenized and the references do not, which can lower its scores. Detokenize it."
            )
        return replace(self, size=size, pairs=pairs)

    def scoring(self, named: str | None, models_own: str | None, language: str | None) -> tuple[str, str]:
        """The tokenizer to score with, and the language for it. Unless one is named, the references' script decides."""
        sample = [target for _, target in islice(self.pairs(), _SCRIPT_SAMPLE)]
        if named == indic.INDIC:
            return named, language or language_by_script(sample, indic.LANGUAGES) or ""
        if named and named != "auto":
            return named, ""
        if not named and models_own not in (None, "auto", "intl"):  # intl cannot cut a script without spaces
            return str(models_own), ""
        written = language_by_script(sample)
        if written == "ja" and bleu_tokenizer_for(written) == "char":
            log.warning("Japanese is scored by characters. For the usual ja-mecab: pip install 'sacrebleu[ja]'")
        return bleu_tokenizer_for(written or "en"), ""


def require_unsegmented(lines: Iterable[str], name: str) -> None:
    """Refuse text that is still cut into subwords, whose score would mean nothing."""
    first, last = 1, list[str]()
    for group in in_groups(lines, _CHECKED_AT_ONCE):
        if found := find_segmented(last + group):  # a short group at the end is not judged by itself
            raise UserError(found.message(f"{name}, line {first - len(last) + found.index}"))
        first, last = first + len(group), group


def _side_by_side(files: Sequence[tuple[str, Lines]]) -> Iterator[tuple[str, ...]]:
    """Line n of each named file. The files may differ in their blank lines at the end, but in nothing else."""
    counts, surplus = [0] * len(files), False
    for row in zip_longest(*(lines() for _, lines in files)):
        counts = [count + (line is not None) for count, line in zip(counts, row, strict=True)]
        if None not in row:
            yield row
        else:
            surplus = surplus or any(line and line.strip() for line in row)
    if surplus:
        other = next(index for index, count in enumerate(counts) if count != counts[0])
        raise UserError(
            f"{files[0][0]} has {counts[0]} lines but {files[other][0]} has {counts[other]}. "
            "Line n of one must go with line n of the other: find where they go out of step, and fix it."
        )
