"""Scoring a system, which is a model or a file of its translations, on a test set."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any, TextIO

from nmt.checkpoints.foreign import exported_info, library_of
from nmt.checkpoints.info import ModelInfo, Scores, read_info
from nmt.checkpoints.retention import despite_pruning, find_model
from nmt.config import DataSettings
from nmt.config.loading import parse_overrides
from nmt.corpus.corpus import Pair
from nmt.corpus.in_memory import stored
from nmt.corpus.references import References
from nmt.evaluation.scores import count_matches
from nmt.evaluation.significance import Interval, intervals
from nmt.evaluation.test_sets import TestSet, require_unsegmented
from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.files import FileName
from nmt.runtime.hub import is_model, model_folder
from nmt.runtime.pipes import keeping_pipes, rereadable
from nmt.translation.backends.prompts import Languages
from nmt.translation.scored_files import ScoredFiles
from nmt.translation.translator import Translator


@dataclass(frozen=True)
class Evaluation(Scores):
    """BLEU and chrF++, each with its signature and its 95% interval."""

    intervals: dict[str, Interval]


def evaluate(
    system: Translator | FileName | Sequence[str],
    corpus: Any = None,
    *,
    references: Sequence[Sequence[str]] | None = None,
    tokenize: str | None = None,
    target_lang: str | None = None,
) -> Evaluation:
    """Score a model on a `corpus`, which is anything that `data.test` may be, or translations against `references`.

    `system` is a Translator, a model's name, or a list of translations. `references` has a list of lines for each
    translator. `tokenize` is as `nmt evaluate --tokenize`.
    """
    with explaining_system_errors(), keeping_pipes():
        if isinstance(system, str | os.PathLike):
            system = Translator.load(system, target_lang=target_lang)
        if isinstance(system, Translator):
            if corpus is None or references is not None:
                raise UserError("a model is scored on a corpus of pairs. Write nmt.evaluate(model, pairs_or_path).")
            target_lang = system.target_lang
            data = DataSettings(source_lang=system.source_lang, target_lang=target_lang)
            test_set = read_test_set(stored(corpus, "test", data), data)
            pairs, own = list(translated(system, test_set.pairs())), system.bleu_tokenize
        else:
            pairs, own = _in_memory(list(system), references), None
        scoring = TestSet("", len(pairs), lambda: iter(pairs)).scoring(tokenize, own, target_lang)
        return evaluation_of(pairs, *scoring)


def _in_memory(translations: list[str], references: Sequence[Sequence[str]] | None) -> list[Pair]:
    streams = [stream if isinstance(stream, str) else list(stream) for stream in references or ()]
    if not translations or not streams or any(isinstance(one, str) or len(one) != len(translations) for one in streams):
        raise UserError("give a reference for each translation, as in nmt.evaluate(lines, references=[right_lines]).")
    if not all(isinstance(line, str) for lines in (translations, *streams) for line in lines):
        raise UserError('a translation or a reference is not text. Give "" for a missing line.')
    require_unsegmented(translations, "the translations")
    for stream in streams:
        require_unsegmented(stream, "the references")
    return [(translation, References(*targets)) for translation, *targets in zip(translations, *streams, strict=True)]


def evaluation_of(pairs: Iterable[Pair], tokenize: str, language: str) -> Evaluation:
    """The scores of translations, each paired with its references."""
    matches = count_matches(pairs, tokenize, language)
    return Evaluation(**vars(matches.scores()), intervals=intervals(matches))


def read_test_files(source: Path | None, references: Sequence[Path]) -> TestSet:
    """The test set in these files, which may be lines or documents."""
    rereadable(*references, *filter(None, [source]))
    return TestSet.of_files(source, references, ScoredFiles(references[0]))


def read_test_set(corpus: Any, data: DataSettings) -> TestSet:
    """The test set that a value of `data.test` names."""
    return TestSet.of_corpus(replace(data, test=parse_overrides({"data.test": corpus})["data.test"]), ScoredFiles())


def translated(translator: Translator, pairs: Iterable[Pair], keep: TextIO | None = None) -> Iterator[Pair]:
    """The pairs, with each source replaced by its translation, which is also written to `keep`."""
    ahead, behind = tee(pairs)
    for translation, (_, reference) in zip(translator.ranked(source for source, _ in ahead), behind, strict=True):
        if keep:
            keep.write(f"{translation.text}\n")
        yield translation.text, reference


def first_description(systems: Iterable[Path]) -> ModelInfo | None:
    """What the first of these systems that is a model of ours, or an export of one, says of itself."""
    for folder in (model_folder(system, weights=False) for system in systems if is_model(system)):
        if info := exported_info(folder):
            return info
        if library_of(folder) == "nmt":
            return despite_pruning(folder, partial(_info_of, folder))
    return None


def _info_of(run: Path) -> ModelInfo:
    return read_info(find_model(run))


def languages_of(named: Languages, info: ModelInfo | None) -> Languages:
    """The languages that were named, or else a model's."""
    return (named[0] or info.source_lang, named[1] or info.target_lang) if info else named
