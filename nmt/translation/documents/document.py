"""A document, taken apart into the texts to translate. The command and the server both use it so:

document = parse_document(decode_document(stream, name, kind), kind, languages)
result = document.translated(engine.translate(document.texts))
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from nmt.text.marks import MARK

Translations = Mapping[str, str]  # of each unit's text


class Answer(Protocol):
    """A text's translation, which has each of that text's marks exactly once."""

    @property
    def text(self) -> str:
        """The translation."""

    @property
    def warnings(self) -> list[str]:
        """What may be wrong with it."""


@dataclass(frozen=True)
class Unit:
    """A text for the model, with marks in place of its markup."""

    text: str
    place: str  # for warnings, such as "cue 7"
    is_attribute: bool = False  # such as a picture's alt, which is no part of the running text


@dataclass(frozen=True)
class TranslatedDocument:
    """The whole file. Each warning begins with the cue, the entry or the line that it is about."""

    text: str
    warnings: list[str]


@dataclass(frozen=True)
class Document:
    """A file's units, and the way to write the file again."""

    units: list[Unit]
    write: Callable[[Translations], TranslatedDocument]
    warnings: Sequence[str] = ()  # about the file as it was read

    @property
    def texts(self) -> list[str]:
        """What the model must translate. A text that is repeated stands here once."""
        return list(dict.fromkeys(unit.text for unit in self.units))

    def translated(self, answers: Sequence[Answer]) -> TranslatedDocument:
        """The file with these translations of `texts`."""
        translations, problems = {}, {}
        for source, answer in zip(self.texts, answers, strict=True):
            if MARK.sub("", answer.text).strip():
                translations[source], problems[source] = _one_line(answer.text), answer.warnings
            else:
                translations[source], problems[source] = source, ["the model wrote nothing, so the text stays as it is"]
        written = self.write(translations)
        of_units = [f"{unit.place}: {problem}" for unit in self.units for problem in problems[unit.text]]
        return TranslatedDocument(written.text, list(dict.fromkeys([*self.warnings, *written.warnings, *of_units])))


def _one_line(text: str) -> str:
    """A line break that the model wrote could end a cue. Spaces within numbers stay as they are."""
    return " ".join(text.splitlines()).strip()
