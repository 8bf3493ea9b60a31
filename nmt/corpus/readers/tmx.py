"""Translation memories in TMX, streamed through expat. XML declares its own encoding."""

from collections.abc import Iterator
from xml.parsers import expat

from nmt.config import DataSettings
from nmt.corpus.corpus import Entry, Say
from nmt.corpus.readers.table import MAX_DEPTH, MAX_RECORD, checked_cell
from nmt.runtime.errors import UserError
from nmt.runtime.files import File
from nmt.text.languages import base_code

_MARKUP = {"bpt", "ept", "it", "ph", "ut"}  # these hold a document's formatting codes, not its text


def read_tmx(file: File, data: DataSettings, say: Say) -> Iterator[Entry]:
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
            say(f"{file}: {data.source_lang} from {sides[0]}, {data.target_lang} from {sides[1]}")
            paired = True
        yield line, source, target
    if seen and not paired:
        raise UserError(
            f"{file} has no unit with both {wanted[0]} and {wanted[1]}, only {', '.join(list(seen)[:20])}. "
            "Set data.source_lang and data.target_lang."
        )


class _Units:
    """For each translation unit, its line and its text by language."""

    def __init__(self, file: File) -> None:
        self.file, self._parser = file, expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._entity
        self._open: list[str] = []
        self._ready: list[tuple[int, dict[str, str]]] = []
        self._segments: dict[str, list[str]] = {}
        self._line, self._language = 0, ""

    def __iter__(self) -> Iterator[tuple[int, dict[str, str]]]:
        size, block = 0, b"?"
        with self.file.open() as stream:
            while block:
                block = stream.read(2**16)
                try:
                    self._parser.Parse(block, not block)
                except (expat.ExpatError, LookupError, ValueError) as error:
                    raise UserError(f"{self.file} is not valid XML: {error}. Export it again, as UTF-8.") from error
                if (size := 0 if self._ready else size + len(block)) > MAX_RECORD:
                    raise self._error(f"a unit is over the limit of {MAX_RECORD:,} bytes. Store a sentence in each")
                yield from self._ready
                self._ready.clear()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) == MAX_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH}. Export it again")
        self._open.append(tag)
        if tag == "tu":
            self._line, self._segments = self._parser.CurrentLineNumber, {}
        elif tag == "tuv":
            self._language = (attributes.get("xml:lang") or attributes.get("lang", "")).lower().replace("_", "-")
            self._segments[self._language] = []

    def _text(self, text: str) -> None:
        if "seg" in self._open and self._language in self._segments and _MARKUP.isdisjoint(self._open):
            self._segments[self._language].append(text)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag == "tu":
            self._ready.append((self._line, {code: "".join(parts) for code, parts in self._segments.items()}))

    def _entity(self, name: str, *_: object) -> None:
        raise self._error(f"the entity {name} is not expanded, for safety. Write the text in its place")

    def _error(self, fault: str) -> UserError:
        return UserError(f"{self.file}, line {self._parser.CurrentLineNumber}: {fault}.")
