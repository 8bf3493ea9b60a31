"""WMT's test sets: the XML that holds both languages, and the older SGML with a file for each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.readers.table import OtherLanguages, checked_cell, is_reversed
from nmt.corpus.readers.xml_stream import XmlStream
from nmt.corpus.references import References
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.runtime.lines import MAX_LINE, read_lines

SGML_SUFFIXES = (".sgm", ".sgml")
_SEGMENT_TAG = re.compile(r"(<seg(?:\s[^<>]*)?>|</seg\s*>)", re.IGNORECASE)


def read_sgml(file: File, encoding: str | None = None) -> Iterator[str]:
    """The text of each <seg>. These files are not XML, and hold & and < as they are, so nothing is unescaped."""
    segment: str | None = None
    for number, line in enumerate(read_lines(file, encoding), 1):
        for index, part in enumerate(_SEGMENT_TAG.split(f"{line} ")):
            if index % 2 == 0:
                segment = None if segment is None else segment + part
            elif part.startswith("</") == (segment is None):
                raise UserError(f"{file}, line {number}: a <seg> and its </seg> do not match. Fix that line.")
            elif segment is None:
                segment = ""
            else:
                yield segment.strip()
                segment = None
        if len(segment or "") > MAX_LINE:
            raise UserError(f"{file}, line {number}: a segment is over the limit of {MAX_LINE:,} characters. Split it.")
    if segment is not None:
        raise UserError(f"{file} ends within a <seg>. Check that it is complete.")


@dataclass
class _Text:
    """A document's source, or one translator's version of it."""

    tag: str
    language: str
    segments: dict[str, str] = field(default_factory=dict)  # by id
    lines: dict[str, int] = field(default_factory=dict)


def read_wmt_xml(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """Each source with its references. Systems' outputs, and sources with no reference, are left out."""
    refusal, paired = None, False
    for texts in _Documents(file):
        source = next((text for text in texts if text.tag == "src"), _Text("src", ""))
        references, turn = [], False
        for text in texts:
            try:
                if text.tag == "ref":
                    turn = is_reversed(str(file), source.language, text.language, data)
                    references.append(text)
            except OtherLanguages as error:
                refusal = error
        for key, sentence in source.segments.items():
            line = source.lines[key]
            found = [one.segments[key] for one in references if one.segments.get(key, "").strip()]
            if found:
                paired = True
                sentence, *found = (checked_cell(one, str(file), "line", line) for one in (sentence, *found))
                yield (line, found[0], sentence) if turn else (line, sentence, References(*found))
    if refusal and not paired:
        raise refusal


class _Documents(XmlStream[list[_Text]]):
    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._texts: list[_Text] = []
        self._key = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("src", "ref", "hyp"):
            self._texts.append(_Text(tag, attributes.get("lang", "")))
        elif tag == "seg" and self._texts:
            text = self._texts[-1]
            self._key = attributes.get("id", "")
            while self._key in text.segments:  # ids may be missing, or start again in each paragraph
                self._key = f"{self._key}/{len(text.segments)}"
            text.segments[self._key], text.lines[self._key] = "", self.line

    def text(self, text: str) -> None:
        if "seg" in self.open and self._texts and self._key in self._texts[-1].segments:
            self._texts[-1].segments[self._key] += text

    def end(self, tag: str) -> None:
        if tag == "doc":
            self.ready.append(self._texts)
            self._texts = []
