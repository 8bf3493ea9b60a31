"""XLIFF 1.2 and 2.0, in which translation tools exchange their work."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.readers.table import OtherLanguages, checked_cell, is_reversed
from nmt.corpus.readers.xml_stream import XmlStream
from nmt.runtime.files import File

_UNITS = ("trans-unit", "segment")  # 1.2's and 2.0's
# Formatting codes. A <ph> is kept, since it holds what stands in the sentence, as {name} does.
_MARKUP = {"bpt", "ept", "it"}
_NOT_TRANSLATED = ("new", "needs-translation")


@dataclass
class _Unit:
    line: int
    languages: tuple[str, str]
    texts: dict[str, str] = field(default_factory=lambda: {"source": "", "target": ""})
    wanted: bool = True


def read_xliff(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """The translated units. Suggestions are left out, and so are parts of the file in other languages."""
    refusal, paired = None, False
    for unit in _Units(file):
        try:
            turn = is_reversed(str(file), *unit.languages, data)
        except OtherLanguages as error:
            refusal = error
            continue
        source, target = (checked_cell(text, str(file), "line", unit.line) for text in unit.texts.values())
        if unit.wanted and target.strip():
            paired = True
            yield (unit.line, target, source) if turn else (unit.line, source, target)
    if refusal and not paired:
        raise refusal


class _Units(XmlStream[_Unit]):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._unit = _Unit(0, ("", ""))
        self._languages = "", ""
        self._translatable = [True]  # for each open element, which inherits it

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        marked = attributes.get("translate")
        self._translatable.append(self._translatable[-1] if marked is None else marked != "no")
        if "srcLang" in attributes:
            self._languages = attributes["srcLang"], attributes.get("trgLang", "")
        elif tag == "file" and "source-language" in attributes:
            self._languages = attributes["source-language"], attributes.get("target-language", "")
        elif tag in _UNITS:
            self._unit = _Unit(self.line, self._languages, wanted=self._translatable[-1])
        elif tag == "target" and self._side() and attributes.get("state") in _NOT_TRANSLATED:
            self._unit.wanted = False

    def text(self, text: str) -> None:
        if (side := self._side()) and _MARKUP.isdisjoint(self.open):
            self._unit.texts[side] += text

    def end(self, tag: str) -> None:
        self._translatable.pop()
        if tag in _UNITS:
            self.ready.append(self._unit)

    def _side(self) -> str | None:
        """Which of a unit's own two texts is open, if either is."""
        children = (child for parent, child in zip(self.open, self.open[1:], strict=False) if parent in _UNITS)
        return next((child for child in children if child in self._unit.texts), None)
