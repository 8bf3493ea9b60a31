"""Translation memories in TMX."""

from collections.abc import Iterator

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Log
from nmt.corpus.readers.table import checked_cell
from nmt.corpus.readers.xml_stream import XmlStream
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.text.languages import base_code

_MARKUP = {"bpt", "ept", "it", "ph", "ut"}  # these hold a document's formatting codes, not its text


def read_tmx(file: File, data: DataSettings, log: Log) -> Iterator[Entry]:
    """The pairs of a TMX translation memory."""
    seen: dict[str, None] = {}
    wanted, paired = (data.source_column or data.source_lang, data.target_column or data.target_lang), False
    for line, segments in _Units(file):
        seen.update(dict.fromkeys(segments))
        sides = []
        for side, code in zip(("source", "target"), wanted, strict=True):
            exact = code.lower().replace("_", "-")
            found = (
                [exact]
                if exact in segments
                else [language for language in segments if base_code(language) == base_code(code)]
            )
            if len(found) > 1:
                raise UserError(
                    f"{file}, line {line}: has {' and '.join(found)}. Set data.{side}_column to one of them."
                )
            sides.append(found[0] if found else "")
        source, target = (
            checked_cell(segments[language], str(file), "line", line) if language else "" for language in sides
        )
        if all(sides) and not paired:
            log(f"{file}: {data.source_lang} from {sides[0]}, {data.target_lang} from {sides[1]}")
            paired = True
        yield line, source, target
    if seen and not paired:
        raise UserError(
            f"{file} has no unit with both {wanted[0]} and {wanted[1]}, only {', '.join(list(seen)[:20])}. "
            "Set data.source_lang and data.target_lang."
        )


class _Units(XmlStream[tuple[int, dict[str, str]]]):
    """For each translation unit, its line and its text by language."""

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._segments: dict[str, list[str]] = {}
        self._first_line, self._language = 0, ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "tu":
            self._first_line, self._segments = self.line, {}
        elif tag == "tuv":
            self._language = (attributes.get("xml:lang") or attributes.get("lang", "")).lower().replace("_", "-")
            self._segments[self._language] = []

    def text(self, text: str) -> None:
        if "seg" in self.open and self._language in self._segments and _MARKUP.isdisjoint(self.open):
            self._segments[self._language].append(text)

    def end(self, tag: str) -> None:
        if tag == "tu":
            self.ready.append((self._first_line, {code: "".join(parts) for code, parts in self._segments.items()}))
