"""The ids of an imported model's subwords, which are not SentencePiece's own."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json, write_json


@dataclass(frozen=True)
class Vocabulary:
    """One side's subwords, in the order of their ids, and the ids of its special tokens."""

    pieces: list[str]
    unk: int
    eos: int
    bos: int  # on the source side, this may be a language token
    pad: int
    language: int | None  # a token that follows the start token of every target
    reserved: list[int]  # tokens that are never text, such as the other languages'

    def write(self, path: Path) -> None:
        """Write it as JSON."""
        write_json(path, asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        """Read what `write` wrote."""
        damaged = UserError(f"{path} is damaged. Restore it from a copy.")
        try:
            found = TypeAdapter(cls).validate_python(read_json(path))
        except ValidationError as error:
            raise damaged from error
        special = found.unk, found.eos, found.bos, found.pad, found.language or 0, *found.reserved
        if not all(0 <= token < len(found.pieces) for token in special):
            raise damaged
        return found
