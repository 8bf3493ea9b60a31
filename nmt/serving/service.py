"""What the routes do: translating lines, sentences and documents through the batcher."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from nmt.runtime.errors import UserError
from nmt.serving.batcher import Batcher
from nmt.text.glossary import Glossary
from nmt.text.languages import base_code, matching_codes, script_name, script_of
from nmt.text.sentences import sentence_separator
from nmt.translation.documents.document import TranslatedDocument
from nmt.translation.documents.formats import parse_document
from nmt.translation.engine import Candidate, Options
from nmt.translation.parts import Line, by_sentence, parts_of
from nmt.translation.translator import Translation, Translator, choices, in_detail

_ALIASES = {"zt": "zh-Hant"}  # LibreTranslate's earlier code


@dataclass(frozen=True)
class TranslatedSentence:
    """One sentence of a line."""

    before: str  # the line's indent, or the space between two sentences
    choices: list[Candidate]  # best first


class Service:
    """One model, with its glossaries by target language. The text's own work is done on threads too."""

    def __init__(self, translator: Translator, glossaries: Mapping[str, Glossary]) -> None:
        self.engine = engine = translator.engine
        self.batcher = Batcher(engine)
        self._glossaries = glossaries
        languages = list(dict.fromkeys([engine.info.source_lang, *engine.info.target_langs]))
        variants = Counter(map(base_code, languages))
        # Clients know a language by its short code, unless the model has two variants of it.
        self._codes = {code: code if variants[base_code(code)] > 1 else base_code(code) for code in languages}
        self.source = self._codes[engine.info.source_lang]
        self.targets = [self._codes[code] for code in engine.info.target_langs]

    def options_for(self, source: str, target: str) -> Options:
        """How to translate between the languages that a request names."""
        tag = self.engine.tag_for(_ALIASES.get(target, target))
        knows_source = source == "auto" or matching_codes(_ALIASES.get(source, source), [self.engine.info.source_lang])
        if tag is None or not knows_source:
            raise UserError(
                f"This model translates {self.source} to {' or '.join(self.targets)}. Check source and target."
            )
        return Options(tag=tag, glossary=self._glossaries.get(self.engine.info.target_of(tag)))

    def detect(self, text: str) -> list[dict[str, Any]]:
        """Which of the model's own languages the text may be in, by its script alone, the likeliest first."""
        rivals = Counter(map(script_name, self._codes))
        found = []
        for code, public in self._codes.items():
            share = (script.share(text) if (script := script_of(code)) else None) or 0
            found.append({"confidence": round(100 * share / rivals[script_name(code)], 1), "language": public})
        found.sort(key=lambda one: -one["confidence"])  # type: ignore[operator]
        return [one for one in found if one["confidence"]] or found[:1]

    async def lines(self, lines: list[str], options: Options, alternatives: int = 0) -> list[Translation]:
        """A translation for each line."""
        prepared = await asyncio.to_thread(self.engine.prepare, lines, options)
        return in_detail(await self._translate(prepared, options, alternatives))

    async def sentences(self, lines: list[str], options: Options, alternatives: int) -> list[list[TranslatedSentence]]:
        """For each line, a translation of each of its sentences."""
        prepared = await asyncio.to_thread(self.engine.prepare, lines, options)
        split = [by_sentence(line) for line in prepared]
        found = iter(await self._translate([one for line in split for one in line], options, alternatives))
        return [_spaced(line, list(islice(found, len(line.sentences)))) for line in prepared]

    async def document(self, text: str, kind: str, options: Options) -> TranslatedDocument:
        """The whole document, with warnings that name their cue or entry."""
        languages = self.engine.info.source_lang, self.engine.info.target_of(options.tag)
        document = await asyncio.to_thread(parse_document, text, kind, languages)
        return await asyncio.to_thread(document.translated, await self.lines(document.texts, options))

    async def _translate(self, lines: list[Line], options: Options, alternatives: int) -> list[list[Candidate]]:
        results = []
        for search in self.engine.searches_for(options, alternatives):
            found = await self.batcher.search(parts_of(lines), search)
            results.append(await asyncio.to_thread(self.engine.finish, lines, found, search.n_best))
        return choices(results, alternatives)


def _spaced(line: Line, sentences: list[list[Candidate]]) -> list[TranslatedSentence]:
    """With what stands before each, they add up to the line's translation."""
    spaced, before = [], line.indent
    for candidates in sentences:
        spaced.append(TranslatedSentence(before if candidates[0].text else "", candidates))
        if candidates[0].text:
            before = sentence_separator(line.target_lang)
    return spaced
