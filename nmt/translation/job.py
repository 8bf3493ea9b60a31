"""A long translation that survives a stop. Each part of it is saved as it is done, and the parts are joined at last."""

import glob
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TextIO

from filelock import FileLock, Timeout

from nmt.corpus.corpus import digest_files
from nmt.runs.outputs import OutputFile
from nmt.runtime.errors import UserError
from nmt.runtime.launcher import process_count, process_rank
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file, remove_folder, remove_leftovers, writing

_LONGEST_WAIT = timedelta(days=7)  # for the slowest process; a dead one ends the wait at once


class Job:
    """The parts of one output file, in a folder beside it. Under a launcher, the processes take the parts in turn."""

    def __init__(self, file: OutputFile, description: object) -> None:
        """`description` covers all that shapes the output, so that two different jobs never share a part."""
        self._file = file
        self.output = output = file.path.resolve()
        self.rank = process_rank()
        self._name = hashlib.sha256(repr(description).encode()).hexdigest()[:12]
        self.folder = output.with_name(f"{output.name}.unfinished-{self._name}")
        self._receipt = output.with_name(f".{output.name}.finished")

    def is_finished(self) -> bool:
        """Whether the output is what this very job left there, with a receipt."""
        return self._receipt.is_file() and self.output.is_file() and self._receipt.read_bytes() == self._signature()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Take the job's folder. The processes enter together."""
        with ExitStack() as stack:
            stack.enter_context(_process_group())
            if self.rank == 0:
                self._take_folder(stack)
            self.wait_for_all()
            yield

    def wait_for_all(self) -> None:
        """Return once every process has come this far."""
        if process_count() > 1:
            import torch.distributed as dist

            dist.barrier()

    def is_mine(self, part: int) -> bool:
        """Whether this process is the one to translate a part."""
        return part % process_count() == self.rank

    def has(self, part: int) -> bool:
        """Whether a part is done."""
        return self._path(part).exists()

    def save(self, part: int, text: str) -> None:
        """A part is there whole, or not at all."""
        with writing(self._path(part)), new_file(self._path(part)) as file:
            file.write(text)

    def join(self, parts: int, receipt: bool) -> None:
        """Write the output, and remove the parts. With a `receipt`, the same job will know that it is finished."""
        with writing(self.output):
            with self._file.open() as output:
                self._copy_parts(parts, output)
            if receipt:
                with new_file(self._receipt) as file:
                    file.buffer.write(self._signature())
            remove_folder(self.folder)

    def _copy_parts(self, parts: int, output: TextIO) -> None:
        for part in range(parts):
            with self._path(part).open("rb") as file:
                shutil.copyfileobj(file, output.buffer)

    def _take_folder(self, stack: ExitStack) -> None:
        for other in self.output.parent.glob(f"{glob.escape(self.output.name)}.unfinished-*"):
            if other != self.folder:
                log.warning(f"{other} is from another input, model or options, and is not used. You may delete it.")
        with writing(self.output):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.folder / ".lock", timeout=0))
            except Timeout as error:
                raise UserError(f"another command is writing {self.output}. Wait for it, or stop it.") from error
            remove_leftovers(self.folder)
            for path in (self.output, self.folder, self._receipt):
                remove_leftovers(path.parent, path.name)
        stack.callback(self._remove_if_empty)

    def _remove_if_empty(self) -> None:
        if process_count() == 1 and self.folder.is_dir() and not any(self.folder.glob("part-*")):
            remove_folder(self.folder)

    def _path(self, part: int) -> Path:
        return self.folder / f"part-{part:06}"

    def _signature(self) -> bytes:
        return f"{self._name} {digest_files([self.output])}\n".encode()


@contextmanager
def _process_group() -> Iterator[None]:
    if process_count() == 1:
        yield
        return
    import torch.distributed as dist

    dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    yield
    dist.destroy_process_group()  # not after an error, when it could wait for the others
