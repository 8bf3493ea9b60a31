"""XML, streamed through expat within our limits. It declares its own encoding, and its entities are not expanded."""

from collections.abc import Iterator
from typing import Generic, TypeVar
from xml.parsers import expat

from nmt.corpus.readers.table import MAX_DEPTH, MAX_RECORD
from nmt.runtime.errors import UserError
from nmt.runtime.files import File

Unit = TypeVar("Unit")


class XmlStream(Generic[Unit]):
    """Iterating gives a file's units. A format's subclass builds each from the events, and adds it to `ready`."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.open: list[str] = []  # the elements that are open, outermost first, without any namespace prefix
        self.ready: list[Unit] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self.text
        self._parser.EntityDeclHandler = self._parser.SkippedEntityHandler = self._entity

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        """An element begins. It is the last in `open`."""

    def text(self, text: str) -> None:
        """Some text stands in the last element of `open`."""

    def end(self, tag: str) -> None:
        """An element has ended, and has left `open`."""

    @property
    def line(self) -> int:
        """The line of the event in hand."""
        return self._parser.CurrentLineNumber

    def __iter__(self) -> Iterator[Unit]:
        size, block = 0, b"?"
        with self.file.open() as stream:
            while block:
                block = stream.read(2**16)
                try:
                    self._parser.Parse(block, not block)
                except (expat.ExpatError, LookupError, ValueError) as error:
                    raise UserError(f"{self.file} is not valid XML: {error}. Export it again, as UTF-8.") from error
                if (size := 0 if self.ready else size + len(block)) > MAX_RECORD:
                    raise self._error(f"a unit is over the limit of {MAX_RECORD:,} bytes. Store a sentence in each")
                yield from self.ready
                self.ready.clear()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self.open) == MAX_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH}. Export it again")
        self.open.append(tag.rpartition(":")[2])
        self.start(self.open[-1], attributes)

    def _end(self, tag: str) -> None:
        self.end(self.open.pop())

    def _entity(self, name: str, *_: object) -> None:
        raise self._error(f"the entity {name} is not expanded, for safety. Write the text in its place")

    def _error(self, problem: str) -> UserError:
        return UserError(f"{self.file}, line {self.line}: {problem}.")


class _Root(XmlStream[str]):
    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.ready.append(tag)


def root_of(file: File) -> str:
    """The name of a file's outermost element."""
    return next(iter(_Root(file)))
