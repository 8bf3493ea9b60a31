"""The public way to translate."""

import os
import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.text.glossary import Glossary
from nmt.translation.engine import Engine, Options, RankedTranslation
from nmt.translation.loading import load_engine

# A translation changes torch's threads and attention kernels while it lasts. Two at once could not put them back.
_ONE_AT_A_TIME = threading.Lock()
_MOST_ALTERNATIVES = 63

Terms = str | os.PathLike[str] | Mapping[str, str]  # a table's path, or each term's translation


@dataclass(frozen=True)
class Translation:
    """A line's translation, with other ways to put it, and with what may be wrong with it."""

    text: str
    alternatives: list[str]
    warnings: list[str]


class Translator:
    """A trained model that translates lines of text. `Translator.load` opens one."""

    def __init__(self, engine: Engine, tag: str = "") -> None:
        self._engine = engine
        self._tag = tag
        self.source_lang: str = engine.info.source_lang
        self.target_lang: str = engine.info.target_of(tag)
        self.bleu_tokenize: str = engine.info.decode.bleu_tokenize

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> "Translator":
        """Open any MODEL that the commands take, on a `device` such as cpu or cuda:1; by default, the best."""
        with explaining_system_errors():
            engine = load_engine(path, languages=(source_lang, target_lang), device=device and str(device))
        return cls(engine, (target_lang and engine.tag_for(target_lang)) or "")

    def translate(
        self, lines: Iterable[str], *, beam: int | None = None, tag: str | None = None, glossary: Terms | None = None
    ) -> list[str]:
        """One translation for each line, in order."""
        return [one.text for one in self.translate_in_detail(lines, beam=beam, tag=tag, glossary=glossary)]

    def translate_in_detail(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        tag: str | None = None,
        glossary: Terms | None = None,
        alternatives: int = 0,
    ) -> list[Translation]:
        """The same translations, each with its warnings and up to so many `alternatives`."""
        lines = _checked(lines)
        if beam is not None and not 1 <= beam <= 64:
            raise UserError(f"beam={beam} is not allowed. It should be from 1 to 64.")
        if not 0 <= alternatives <= _MOST_ALTERNATIVES:
            raise UserError(f"alternatives={alternatives} is not allowed. It should be from 0 to {_MOST_ALTERNATIVES}.")
        with _ONE_AT_A_TIME, explaining_system_errors():
            options = Options(beam, tag=self._tag if tag is None else tag)
            options = replace(options, glossary=self._glossary(glossary, options.tag))
            searches = self._engine.searches_for(options, alternatives)
            found = [self._engine.translate(lines, search) for search in searches]
        return in_detail(found, alternatives)

    def _glossary(self, terms: Terms | None, tag: str) -> Glossary | None:
        if terms is None:
            return None
        from nmt.translation.glossaries import make_glossary, read_glossary

        if isinstance(terms, Mapping):
            return make_glossary(
                zip(_checked(terms), _checked(terms.values()), strict=True), "the glossary", self._engine
            )
        return read_glossary(Path(terms).expanduser(), self._engine, self._engine.info.target_of(tag))


def in_detail(searches: list[list[RankedTranslation]], alternatives: int) -> list[Translation]:
    """From the results of `Engine.searches_for`: the texts from the first, and the alternatives from the last."""
    translations = []
    for best, widest in zip(searches[0], searches[-1], strict=True):
        others = [candidate.text for candidate in widest.candidates if candidate.text != best.text]
        translations.append(Translation(best.text, others[:alternatives], best.warnings))
    return translations


def _checked(lines: Iterable[str]) -> list[str]:
    if isinstance(lines, str):
        raise UserError("translate takes a list of lines, not one string. Write translate([text]).")
    if not isinstance(lines, Iterable):
        raise UserError(f"translate takes a list of lines, not {lines!r:.80}.")
    lines = list(lines)
    for index, line in enumerate(lines):
        if not isinstance(line, str) or re.search("[\ud800-\udfff]", line):
            raise UserError(f'lines[{index}] is {line!r:.80}, which is not text. Give "" for a missing line.')
    return lines
