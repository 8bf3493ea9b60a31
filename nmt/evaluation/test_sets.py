"""What a system is scored on: sources with their references, from files or from any corpus that training reads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path

from nmt.config import DataSettings, corpus_specs
from nmt.corpus.cleaning import held_out_pairs
from nmt.corpus.corpus import Pair, credit
from nmt.corpus.readers.parallel import read_sentences, read_with_references
from nmt.corpus.references import has_tabbed_references, split_references
from nmt.evaluation import indic
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.pipes import rereadable
from nmt.text.word_breaks import bleu_tokenizer_for, language_by_script

_SCRIPT_SAMPLE = 200  # references


@dataclass(frozen=True)
class TestSet:
    """Pairs that can be read many times. Each target may be several `References`."""

    __test__ = False  # pytest would take it for one of its own

    name: str
    size: int
    pairs: Callable[[], Iterator[Pair]]
    has_sources: bool = True  # if not, only a file of translations can be scored on it

    @classmethod
    def of_files(cls, source: Path | None, references: Sequence[Path]) -> "TestSet":
        """Files that do not match are refused now, before any work is done. They are not held in memory."""
        rereadable(*references, *filter(None, [source]))
        tabbed = len(references) == 1 and has_tabbed_references(read_sentences(references[0]))

        def pairs() -> Iterator[Pair]:
            for text, target in read_with_references(source or references[0], references):
                yield text, split_references(target) if tabbed else target

        size, has_text = 0, False
        for text, target in pairs():
            size += 1
            has_text = has_text or bool(text.strip() and target.strip())
        if not has_text:
            files = " and ".join(map(str, filter(None, [source, *references])))
            raise UserError(f"{files} have no pair of lines with text. Check the files.")
        return cls(references[0].name, size, pairs, has_sources=bool(source))

    @classmethod
    def of_corpus(cls, data: DataSettings) -> "TestSet":
        """The settings' `data.test`, as training would score it."""
        pairs = held_out_pairs(data, "test")
        name = " + ".join(credit(corpus)[0] for corpus in corpus_specs(data.test))
        return cls(name, len(pairs), lambda: iter(pairs))

    def only(self, chosen: Iterable[int]) -> "TestSet":
        """The pairs with these numbers."""
        kept = set(chosen)
        return replace(self, size=len(kept), pairs=lambda: (pair for n, pair in enumerate(self.pairs()) if n in kept))

    def with_output(self, output: Path) -> "TestSet":
        """The same references, each with its line of a system's output in the place of its source."""

        def pairs() -> Iterator[Pair]:
            lines, surplus = 0, False
            for line, pair in zip_longest(read_sentences(output), self.pairs()):
                lines += line is not None
                if line is not None and pair is not None:
                    yield line, pair[1]
                else:  # the files may differ in their blank lines at the end
                    surplus = surplus or bool((line or (pair[1] if pair else "")).strip())
            if surplus:
                raise UserError(f"{output} has {lines} lines but {self.name} has {self.size}. Give one for each.")

        rereadable(output)
        return replace(self, size=sum(1 for _ in pairs()), pairs=pairs)

    def scoring(self, named: str | None, models_own: str | None, language: str | None) -> tuple[str, str]:
        """The tokenizer to score with, and the language for it. Unless one is named, the references' script decides."""
        sample = [target for _, target in islice(self.pairs(), _SCRIPT_SAMPLE)]
        if named == indic.INDIC:
            return named, language or language_by_script(sample, indic.LANGUAGES) or ""
        if named and named != "auto":
            return named, ""
        if not named and models_own not in (None, "auto", "intl"):  # models of format 1 say intl for any language
            return str(models_own), ""
        written = language_by_script(sample)
        if written == "ja" and bleu_tokenizer_for(written) == "char":
            log.warning("Japanese is scored by characters. For the usual ja-mecab: pip install 'sacrebleu[ja]'")
        return bleu_tokenizer_for(written or "en"), ""
