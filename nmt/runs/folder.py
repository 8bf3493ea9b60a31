"""A run's folder, which owns what is stored: its paths, lock, record and summary, and the choice of a checkpoint."""

import glob
import os
import shutil
import uuid
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import yaml
from filelock import BaseFileLock, FileLock, Timeout

from nmt import migrations
from nmt.checkpoints.checksums import verify_checksums
from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import checkpoint_folders, checkpoint_path, find_model, list_checkpoints
from nmt.config import Config, CorpusSpec
from nmt.config.loading import read_settings, typed_settings
from nmt.config.recipes import Recipe
from nmt.corpus.report import KEPT_WITH_RUN, REPORT_FILE
from nmt.data.history import StoredData
from nmt.runs.logs import METRICS_FILE, SAMPLES_FILE, TRANSLATIONS_FILE
from nmt.runtime.errors import UserError
from nmt.runtime.lines import read_lines
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file, read_json, remove_leftovers, write_json, writing
from nmt.runtime.version import code_version
from nmt.text.tokenizer import Tokenizers

RUN_FILE = "run.json"
SUMMARY_FILE = "summary.json"
CONFIG_FILE = "config.yaml"
_PATHS_COMMENT = "# Relative paths are from "  # the first line of CONFIG_FILE
# Every name that a run writes, replaces or deletes. It also adds to wandb/, and keeps an empty .lock.
RUN_NAMES = (
    *(RUN_FILE, CONFIG_FILE, REPORT_FILE, METRICS_FILE, SAMPLES_FILE, TRANSLATIONS_FILE, SUMMARY_FILE),
    *(*KEPT_WITH_RUN, "checkpoints", "model"),
)


@dataclass(frozen=True)
class RunRecord:
    """What run.json holds."""

    id: str
    data_digest: str
    settings: dict[str, Any]  # that it last ran with
    recipe: dict[str, Any] | None  # the name and the settings of the shipped recipe that it began with
    code: list[dict[str, str | None]]  # each version and commit that it has run under

    @property
    def config(self) -> Config:
        """The settings, to train with. One that this code does not know is refused."""
        return Config().updated(typed_settings(self.settings, f"{RUN_FILE}: "))

    @property
    def own_recipe(self) -> Recipe | None:
        """The shipped recipe, as it was when the run began."""
        if not self.recipe:
            return None
        return Recipe(self.recipe["name"], typed_settings(self.recipe["settings"], f"{RUN_FILE}: "))


@dataclass(frozen=True)
class DiskNeeds:
    """The most that a run holds at once, in bytes."""

    checkpoints: int  # those that are kept, and the one being written
    checkpoint: int
    model: int  # the final one, and a parent that is kept

    @property
    def total(self) -> int:
        """The checkpoints and the final model together."""
        return self.checkpoints * self.checkpoint + self.model


def disk_needs(config: Config, learning: int, frozen: int = 0) -> DiskNeeds:
    """The disk space that a run will take, with so many parameters that learn and so many that do not."""
    optimizer_copies = 3 if config.optimizer.moving_average else 2  # Adam's two moments
    model = 4 * (learning + frozen)
    checkpoints = config.checkpoint.keep + config.checkpoint.keep_best + 1
    checkpoints += config.schedule.kind == "constant"  # the one before its decay
    if config.train.lora_rank:  # the frozen weights are only in the kept parent and in the final model
        return DiskNeeds(checkpoints, 4 * (1 + optimizer_copies) * learning, 2 * 4 * frozen)
    return DiskNeeds(checkpoints, model + 4 * optimizer_copies * learning, model * (1 + config.validate.parent))


@dataclass(frozen=True)
class RunFolder:
    """A folder that holds a run, or may come to."""

    path: Path

    @property
    def exists(self) -> bool:
        """Whether it holds a run."""
        return (self.path / RUN_FILE).is_file()

    @property
    def has_begun(self) -> bool:
        """Whether the run has something to lose. One that stopped before its first checkpoint starts afresh."""
        return self.exists and (bool(checkpoint_folders(self.path)) or (self.path / "model").exists())

    def record(self) -> RunRecord:
        """Its run.json. A setting that is newer than the run has its default."""
        try:
            record = RunRecord(**migrations.run_record(read_json(self.path / RUN_FILE)))
            return replace(record, settings=Config().flat() | record.settings)
        except (TypeError, KeyError) as error:
            raise UserError(
                f"{self.path / RUN_FILE} is damaged, or not a run's. Restore it, or choose another folder."
            ) from error

    def data(self) -> StoredData:
        """What is needed to find its prepared data again."""
        return StoredData(self.path, self.record().data_digest)

    def write_record(self, config: Config, recipe: Recipe, data_digest: str) -> str:
        """Store the settings, in run.json and as a recipe. Returns the run's id, which stays when it resumes."""
        stated = {
            key: value for key, value in Config().updated(recipe.settings).flat().items() if key in recipe.settings
        }
        own = {"name": recipe.name, "settings": stated} if recipe.is_shipped else None
        record = RunRecord(uuid.uuid4().hex[:12], data_digest, config.flat(), own, [])
        if self.has_begun:
            record = replace(self.record(), settings=config.flat())
        elif self.exists:
            record = replace(record, id=self.record().id)
        if code_version() not in record.code[-1:]:
            record.code.append(code_version())
        if (summary := self.summary()).get("finished"):  # under other settings; a kill must not leave it looking done
            self.write_summary(summary | {"finished": False})
        with writing(self.path):
            write_json(self.path / RUN_FILE, asdict(record))
            with new_file(self.path / CONFIG_FILE) as file:
                print(_PATHS_COMMENT + quote(os.getcwdb()), file=file)
                yaml.safe_dump(config.nested(), file, sort_keys=False, allow_unicode=True)
        return record.id

    def recipe_settings(self) -> dict[str, Any]:
        """Its config.yaml. The run may have begun in another working folder, and its corpora are then still there."""
        settings, first_line = read_settings(self.path / CONFIG_FILE), next(read_lines(self.path / CONFIG_FILE))
        if first_line.startswith(_PATHS_COMMENT):
            base = Path(unquote(first_line.removeprefix(_PATHS_COMMENT), errors="surrogateescape"))
            settings |= {key: _found_from(base, settings.get(key)) for key in ("data.train", "data.dev", "data.test")}
        return settings

    def summary(self) -> dict[str, Any]:
        """Its summary.json, or nothing if it has none or has saved a later checkpoint since."""
        summary = read_json(self.path / SUMMARY_FILE) if (self.path / SUMMARY_FILE).exists() else {}
        newest = max(checkpoint_folders(self.path), default=None)
        return {} if newest and newest > checkpoint_path(self.path, summary.get("step", 0)) else summary

    def write_summary(self, summary: dict[str, Any]) -> None:
        """Replace its summary.json."""
        with writing(self.path / SUMMARY_FILE):
            write_json(self.path / SUMMARY_FILE, summary)

    def newest_complete_checkpoint(self) -> Path:
        """The newest checkpoint whose files all match their checksums."""
        errors = []
        for folder in reversed(checkpoint_folders(self.path)):
            try:
                verify_checksums(folder)
                return folder
            except UserError as error:
                errors.append(str(error))
        raise UserError(
            f"no checkpoint of {self.path} is complete. {errors[0]} Or choose another run.dir to start again."
        )

    def tokenizers(self, source_bos: bool) -> Tokenizers:
        """The tokenizers that it was trained with."""
        folder = self.newest_complete_checkpoint() if checkpoint_folders(self.path) else self.path / "model"
        return Tokenizers.load(folder, source_bos)

    def lock(self) -> BaseFileLock:
        """Take the folder for this process. The system frees the lock when it dies, so a dead run never blocks."""
        held = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held.acquire()
        except Timeout as error:
            raise UserError(f"another run is using {self.path}. Stop it, or choose another run.dir.") from error
        except OSError as error:
            raise UserError(
                f"cannot write to {self.path}: {error.strerror}. Choose a writable run.dir; "
                "to continue a run that is read-only, give its folder as run.resume_from."
            ) from error
        for place in (self.path, self.path / "checkpoints"):
            remove_leftovers(place)
        return held

    def require_usable(self) -> None:
        """Refuse a folder in which a run would replace something that is not its own."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"run.dir={self.path} is a file. Choose a folder.")
        if self.exists:
            self.record()
            return
        lock = self.path / ".lock"
        taken = [name for name in RUN_NAMES if os.path.lexists(self.path / name)]
        if lock.is_dir() or (lock.exists() and lock.stat().st_size):
            taken.append(".lock")
        if (self.path / "wandb").is_file():
            taken.append("wandb")
        if taken:
            raise UserError(f"{self.path} has a {taken[0]}, and is not a run. Choose another run.dir.")

    def require_space(self, needs: DiskNeeds) -> None:
        """Refuse a run that would fill its disk before it ends."""
        shards = (file for folder in checkpoint_folders(self.path) for file in folder.glob("*.safetensors"))
        needed = max(needs.checkpoint + needs.model, needs.total - sum(file.stat().st_size for file in shards))
        if needed > (free := shutil.disk_usage(self.path).free):
            raise UserError(
                f"{self.path} needs {needed / 1e6:,.0f} MB more, for {needs.checkpoints} checkpoints of "
                f"{needs.checkpoint / 1e6:,.0f} MB and the final model, but its disk has {free / 1e6:,.0f} MB free. "
                "Free some, or lower checkpoint.keep."
            )


def is_part_of_run(path: Path) -> bool:
    """Whether a run writes to this path: as one of its own files, or as a checkpoint."""
    if path.parent.name == "checkpoints" and path.name.startswith(("step-", "parent")):
        path = path.parent
    return path.name in RUN_NAMES and (path.parent / RUN_FILE).exists()


def choose_model(path: Path) -> Path:
    """The model folder that `find_model` gives, logged by name, with a warning if it is out of date."""
    folder = find_model(path)
    steps = read_info(folder).steps
    if folder != path:
        log.info(f"Using {folder}, from update {', '.join(map(str, steps))}")
    run = folder.parent
    if folder.name == "model" and RunFolder(run).exists and not RunFolder(run).summary().get("finished"):
        newer = [checkpoint for checkpoint in list_checkpoints(run) if checkpoint.step > max(steps, default=0)]
        if newer:
            log.warning(
                f"{folder} was written before the run was continued. The run has newer weights, up to update "
                f"{newer[-1].step}. "
                f"Finish the run, or give {newer[-1].path}."
            )
    return folder


def _found_from(base: Path, corpora: Any) -> Any:
    """A run may be continued from another folder than it began in. Its corpora are then where they were."""
    if isinstance(corpora, tuple):
        return tuple(_found_from(base, corpus) for corpus in corpora)
    if isinstance(corpora, CorpusSpec):
        return replace(corpora, path=_found_from(base, corpora.path), target=_found_from(base, corpora.target))
    if corpora and not _names_a_file(Path(corpora)) and _names_a_file(base / corpora):
        return str(base / corpora)
    return corpora


def _names_a_file(corpus: Path) -> bool:
    """As a file, a folder, the prefix of aligned files, or a member of a zip or a workbook."""
    is_prefix = any(corpus.parent.glob(f"{glob.escape(corpus.name)}.*"))
    return corpus.exists() or is_prefix or any(parent.is_file() for parent in corpus.parents)
