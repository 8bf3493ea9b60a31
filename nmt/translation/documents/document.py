"""A document, taken apart into the texts to translate. The command and the server both use it so:

document = parse_document(decode_document(stream, name, kind), kind, languages)
result = document.translated(engine.translate(document.texts))
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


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


@dataclass(frozen=True)
class TranslatedDocument:
    """The whole file. Each warning begins with the cue, the entry or the line that it is about."""

    text: str
    warnings: list[str]


@dataclass(frozen=True)
class Document:
    """A file's units, and the way to write the file again."""

    units: list[Unit]
    write: Callable[[Mapping[str, str]], str]  # is given each text's translation
    warnings: Sequence[str] = ()  # about the file as it was read

    @property
    def texts(self) -> list[str]:
        """What the model must translate. A text that is repeated stands here once."""
        return list(dict.fromkeys(unit.text for unit in self.units))

    def translated(self, answers: Sequence[Answer]) -> TranslatedDocument:
        """The file with these translations of `texts`."""
        answer_to = dict(zip(self.texts, answers, strict=True))
        warnings = [f"{unit.place}: {warning}" for unit in self.units for warning in answer_to[unit.text].warnings]
        text = self.write({source: answer.text.strip() for source, answer in answer_to.items()})
        return TranslatedDocument(text, list(dict.fromkeys([*self.warnings, *warnings])))
