"""A corpus, whatever its format."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from nmt.config import DEMO_CORPUS, CorpusSpec, DataSettings
from nmt.runtime.files import reading
from nmt.runtime.pipes import rereadable

Pair = tuple[str, str]
Entry = tuple[int, str, str | None]  # its line or row, source and target; a malformed row has its text and None
Log = Callable[[str], None]

_LICENSES = {  # of data sets on the Hub
    "ai4bharat/BPCC": "CC0 1.0 for its mined pairs, and CC BY 4.0 for its new human translations",
    "ai4bharat/samanantar": "CC BY-NC 4.0",
    "bentrevett/multi30k": "for research use",
    "cfilt/iitb-english-hindi": "CC BY-NC 4.0",
    "mteb/NTREX": "CC BY-SA 4.0",
    "openlanguagedata/flores_plus": "CC BY-SA 4.0",
}


@dataclass(frozen=True)
class Corpus:
    """An opened corpus, in any format, which can be read many times."""

    name: str
    unit: str  # what an entry's number counts: line, row or record
    entries: Callable[[Log], Iterable[Entry]]  # as written, not yet normalized; says which columns it chose
    digest: Callable[[], str]  # changes when the content does, wherever it lies
    languages: Pair = ("", "")  # `open_corpora` fills in these five
    tag: str = ""
    synthetic: bool = False  # written by a model
    keep_overlap: bool = False  # its pairs stay, though they share a sentence with a given dev or test set
    selection: str = ""  # its own options that choose columns and rows, if it has any
    stands_for: Callable[[], str] | None = None  # for a corpus whose digest needs the network or a slow library
    is_on_hub: bool = False  # its content may then change while its identity stays

    def identity(self) -> str:
        """What tells this corpus from others, at the least cost."""
        return (self.stands_for or self.digest)()


def credit(corpus: CorpusSpec) -> tuple[str, str | None]:
    """A name that may be published, so without the user's folders, and the licence where it is known."""
    if corpus.path == DEMO_CORPUS:
        return "the demo's synthetic corpus, from a model-written grammar", "MIT"
    if corpus.path.startswith("hf:") and (repository := hub_repository(corpus.path.removeprefix("hf:"))):
        return corpus.path, corpus.licence or _LICENSES.get(repository)
    path = Path(corpus.path.removeprefix("hf:")).absolute()
    name = f"{path.parent.name}/{path.name}" if path.name == "train" else path.name
    return name.encode(errors="replace").decode(), corpus.licence  # a folder's name may not be valid text


def hub_repository(name: str) -> str:
    """The OWNER/NAME in what follows `hf:`, without a config, a split or a file; "" for a folder on the disk."""
    path = name.partition(":")[0]
    return "" if Path(path).expanduser().is_dir() else "/".join(path.split("/")[:2])


def cache_folder(data: DataSettings) -> Path:
    """Where prepared data is kept."""
    return Path(data.cache_dir or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "anuvad-nmt"))


def digest_files(paths: Iterable[Path]) -> str:
    """One digest of the bytes of all these files."""
    total = hashlib.sha256()
    for path in rereadable(*paths):
        with reading(str(path)), path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()


def digest_folder(folder: Path) -> str:
    """One digest of the names and bytes of all the files in a folder, but for hidden ones."""
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    described = digest_files(folder / name for name in visible), [name.as_posix() for name in visible]
    return hashlib.sha256(ascii(described).encode()).hexdigest()
