"""`nmt translate` on plain text: as a stream, or from one file to another as a job that survives a stop."""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, TextIO

from nmt.checkpoints.foreign import library_of
from nmt.checkpoints.retention import despite_pruning, find_model
from nmt.cli.output import as_json
from nmt.corpus.corpus import digest_files
from nmt.corpus.provenance import synthetic_pair
from nmt.runs.outputs import OutputFile
from nmt.runtime.files import COMPRESSED, File
from nmt.runtime.hub import model_folder, public_name
from nmt.runtime.launcher import is_main_process, process_count
from nmt.runtime.logging import log
from nmt.runtime.pipes import is_pipe
from nmt.translation.documents.encodings import decode_lines
from nmt.translation.engine import Check, RankedTranslation
from nmt.translation.job import Job
from nmt.translation.translator import Translator

_MOST_FLAGGED = 100  # lines warned of one by one; a weak model on a large file would flood a notebook


@dataclass
class Flags:
    """Shows the translations' warnings, and after many only counts them."""

    limited: bool  # False for someone who is typing
    seen: int = 0
    flagged: int = 0

    def show(self, place: str, warnings: list[str]) -> None:
        """Count a line, and show its warnings."""
        self.seen += 1
        self.flagged += bool(warnings)
        if self.flagged <= _MOST_FLAGGED or not self.limited:
            for warning in warnings:
                log.warning(f"{place}: {warning}")

    def conclude(self) -> None:
        """Say how many were not shown."""
        if self.flagged > _MOST_FLAGGED and self.limited:
            log.warning(
                f"{self.flagged:,} of {self.seen:,} lines were flagged, the first {_MOST_FLAGGED} above. "
                "For plain text, --jsonl marks all."
            )


class _OutOfTime(Exception):
    """--max-time has run out."""


@dataclass(frozen=True)
class LineTranslator:
    """Turns groups of lines into the text that the command's options ask for."""

    translator: Translator
    options: Namespace
    flags: Flags

    def stream(self, source: Path | None, output: TextIO) -> None:
        """Write each group's translation as soon as it is there."""
        for group in self._groups(self._read(source)):
            output.write(self._translate(group, first=self.flags.seen + 1))
            output.flush()

    def run_job(self, source: Path, target: OutputFile, deadline: float = math.inf) -> None:
        """Translate the parts of the file that no earlier launch has translated."""
        sizes = [len(group) for group in self._groups(self._read(source))]
        is_long = self.options.pairs or self.options.max_time
        if len(sizes) <= 1 and not is_long and process_count() == 1:
            with target.open() as output:
                return self.stream(source, output)
        job = Job(target, self._description(source, sizes))
        if job.is_finished():
            log.info(f"{target.path} is finished, and is left as it is")
            return
        target.check()
        with job.working():
            with suppress(_OutOfTime):
                self._translate_parts(job, source, sizes, deadline)
            job.wait_for_all()
            if not is_main_process():
                return
            if (done := _lines_done(job, sizes)) < sum(sizes):
                log.info(f"Stopped by --max-time with {done:,} of {sum(sizes):,} lines saved in {job.folder}")
                log.info("Run the same command to continue" + ("." if done else ", but allow it more time."))
                return
            job.join(len(sizes), receipt=bool(is_long))
        if self.options.pairs:
            with target.path.open("rb") as file:
                log.info(f"Wrote {sum(1 for _ in file):,} pairs from {sum(sizes):,} lines to {target.path}")

    def _translate_parts(self, job: Job, source: Path, sizes: list[int], deadline: float) -> None:
        def check() -> None:
            if time.monotonic() > deadline:
                raise _OutOfTime

        total, before, began = sum(sizes), _lines_done(job, sizes), time.monotonic()
        if before:
            log.info(f"Continuing from {job.folder}, which has {before:,} of {total:,} lines")
        first = 1
        for part, group in enumerate(self._groups(self._read(source))):
            if job.is_mine(part) and not job.has(part):
                check()
                job.save(part, self._translate(group, first, check))
                done = _lines_done(job, sizes)
                minutes = (time.monotonic() - began) / (done - before) * (total - done) / 60
                log.info(f"Translated {done:,} of {total:,} lines; about {minutes:,.0f} min to go")
            first += len(group)

    def _read(self, source: Path | None) -> Iterator[str]:
        with _opened(source) as stream:
            name = str(source or "standard input")
            yield from decode_lines(stream, name, self.options.encoding, known_plain=self.options.format == "text")

    def _groups(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return self.translator.groups(lines, len) if self.flags.limited else ([line] for line in lines)

    def _translate(self, lines: list[str], first: int, check: Check = lambda: None) -> str:
        rows = []
        for number, translation in enumerate(self.translator.ranked(lines, check), first):
            self.flags.show(f"line {number}", translation.warnings)
            if self.options.jsonl or self.options.n_best:
                rows.append(as_json(_record(number, translation, bool(self.options.n_best))))
            elif not self.options.pairs:
                rows.append(translation.text)
            elif not translation.warnings and translation.text.strip() not in ("", translation.source):
                rows.append(as_json(self._pair(translation)))
        return "".join(f"{row}\n" for row in rows)

    def _pair(self, translation: RankedTranslation) -> dict[str, Any]:
        info = self.translator.engine.info
        texts = {info.source_lang: translation.source, translation.target_lang: translation.text.strip()}
        licenses = dict.fromkeys(filter(None, (info.parents | info.teachers | info.corpora).values()))
        return synthetic_pair(texts, " + ".join(map(public_name, self.options.models)), "; ".join(licenses) or None)

    def _description(self, source: Path, sizes: list[int]) -> object:
        """All that shapes the output. It names no path, so that a job may move to another machine."""
        options, info = self.options, self.translator.engine.info
        glossary = options.glossary_table
        inputs = digest_files([source, *([glossary] if glossary and glossary.is_file() else [])])
        decoding = replace(self.translator.options, glossary=None, batch_tokens=None)
        form = options.jsonl, options.n_best, options.pairs, glossary and glossary.name, options.encoding
        return inputs, sizes, [*map(_digest_model, options.models)], info.source_lang, info.target_lang, decoding, form


def _digest_model(name: Path) -> str:
    folder = model_folder(name)
    if library_of(folder) == "nmt":
        return despite_pruning(folder, lambda: digest_files([find_model(folder) / "checksums.json"]))
    return digest_files(sorted(path for path in folder.iterdir() if path.suffix in (".safetensors", ".bin", ".json")))


def _lines_done(job: Job, sizes: list[int]) -> int:
    return sum(size for part, size in enumerate(sizes) if job.has(part))


def _opened(path: Path | None) -> AbstractContextManager[IO[bytes]]:
    """A pipe is translated as it comes, and needs no copy."""
    if not path:
        return nullcontext(sys.stdin.buffer)
    return path.open("rb") if is_pipe(path) and path.suffix.lower() not in COMPRESSED else File(path).open()


def _record(number: int, translation: RankedTranslation, n_best: bool) -> dict[str, Any]:
    record: dict[str, Any] = {
        "line": number,
        "source": translation.source,
        "translation": translation.text,
        "score": translation.score,
        "warnings": translation.warnings,
    }
    if n_best:
        record["n_best"] = [{"translation": one.text, "score": one.score} for one in translation.candidates]
    return record
