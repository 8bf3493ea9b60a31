"""The way to translate: for a user's program, for the commands and for the server."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nmt.runtime.errors import UserError, explaining_system_errors
from nmt.runtime.files import FileName
from nmt.runtime.lines import in_groups_of_text
from nmt.text.glossary import Glossary
from nmt.translation.engine import Candidate, Check, Engine, Options, RankedTranslation
from nmt.translation.loading import load_engine

if TYPE_CHECKING:
    from nmt.translation.scoring import PairScore

# A translation changes torch's threads and attention kernels while it lasts. Two at once could not put them back.
_ONE_AT_A_TIME = threading.Lock()
_MOST_ALTERNATIVES = 63
CHARACTERS_AT_ONCE = 500_000  # so that long lines take no more memory than short ones

Terms = str | os.PathLike[str] | Mapping[str, str]  # a table's path, or each term's translation
T = TypeVar("T")


@dataclass(frozen=True)
class Translation:
    """A line's translation, with its alternatives and its warnings."""

    text: str
    alternatives: list[str]
    warnings: list[str]


class Translator:
    """A trained model, with its decoding options. `Translator.load` opens one."""

    def __init__(self, engine: Engine, options: Options = Options()) -> None:
        self.engine = engine
        self.options = options
        self.source_lang: str = engine.info.source_lang
        self.target_lang: str = engine.info.target_of(options.tag)
        self.bleu_tokenize: str = engine.info.decode.bleu_tokenize

    @classmethod
    def load(
        cls,
        path: FileName,
        *ensemble: FileName,
        device: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        own_process: bool = False,
    ) -> "Translator":
        """Open any MODEL that the commands take, on a `device` such as cpu or cuda:1; by default, the best.

        A command says that this is its `own_process`, which is then tuned for translating.
        """
        languages, device = (source_lang, target_lang), device and str(device)
        with explaining_system_errors():
            engine = load_engine(path, *ensemble, languages=languages, device=device, own_process=own_process)
        return cls(engine, Options(tag=(target_lang and engine.tag_for(target_lang)) or ""))

    def using(self, glossary: Terms | None = None, **options: Any) -> "Translator":
        """The same model with other `Options`. One that is None stays as it is."""
        chosen = replace(self.options, **{name: value for name, value in options.items() if value is not None})
        if glossary is not None:
            with explaining_system_errors():
                chosen = replace(chosen, glossary=self._glossary(glossary, chosen.tag))
        return Translator(self.engine, chosen)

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
        """The same translations, each with its warnings and at most this many `alternatives`."""
        lines = _checked(lines)
        if beam is not None and not 1 <= beam <= 64:
            raise UserError(f"beam={beam} is not allowed. It should be from 1 to 64.")
        if not 0 <= alternatives <= _MOST_ALTERNATIVES:
            raise UserError(f"alternatives={alternatives} is not allowed. It should be from 0 to {_MOST_ALTERNATIVES}.")
        searches = self.engine.searches_for(self.using(glossary, beam=beam, tag=tag).options, alternatives)
        found = [list(Translator(self.engine, search).ranked(lines)) for search in searches]
        return in_detail(choices(found, alternatives))

    def ranked(self, lines: Iterable[str], check: Check = lambda: None) -> Iterator[RankedTranslation]:
        """All that is found for each line. Any number of lines take little memory."""
        for group in self.groups(lines, len):
            with _ONE_AT_A_TIME, explaining_system_errors():
                found = self.engine.translate(group, self.options, check)
            yield from found

    def score(self, pairs: Iterable[tuple[str, str]]) -> Iterator["PairScore"]:
        """The model's log-probability for each given translation."""
        from nmt.translation.backends.transformer import TransformerEngine
        from nmt.translation.scoring import score_pairs

        if not isinstance(self.engine, TransformerEngine):
            raise UserError("scoring given pairs needs a model in anuvad-nmt's own format. See nmt import.")
        for group in self.groups(pairs, lambda pair: max(map(len, pair))):
            yield from score_pairs(self.engine, group, self.options.tag)

    def groups(self, items: Iterable[T], characters: Callable[[T], int]) -> Iterator[list[T]]:
        """As many at a time as the model should be given."""
        return in_groups_of_text(items, characters, self.engine.lines_at_once, CHARACTERS_AT_ONCE)

    def _glossary(self, terms: Terms, tag: str) -> Glossary:
        from nmt.translation.glossaries import make_glossary, read_glossary

        if isinstance(terms, Mapping):
            return make_glossary(
                zip(_checked(terms), _checked(terms.values()), strict=True), "the glossary", self.engine
            )
        return read_glossary(Path(terms).expanduser(), self.engine, self.engine.info.target_of(tag))


def choices(searches: list[list[RankedTranslation]], alternatives: int) -> list[list[Candidate]]:
    """From the results of `Engine.searches_for`: each line's best from the first, and alternatives from the last."""
    found = []
    for usual, widest in zip(searches[0], searches[-1], strict=True):
        others = [candidate for candidate in widest.candidates if candidate.text != usual.text]
        found.append([*usual.candidates[:1], *others[:alternatives]] or [Candidate("", 0.0, [])])
    return found


def in_detail(found: list[list[Candidate]]) -> list[Translation]:
    """A `Translation` for each line's choices."""
    return [Translation(best.text, [other.text for other in others], best.warnings) for best, *others in found]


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
