"""Resuming: finding the stored run, checking that this is the same run, and choosing the checkpoint to go on from."""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nmt.checkpoints.contents import is_model_file
from nmt.checkpoints.folder import TRAINING_STATE
from nmt.checkpoints.retention import checkpoint_folders, parent_path
from nmt.checkpoints.shards import verify_checksums
from nmt.config import Config
from nmt.corpus.report import SIMILARITIES_FILE
from nmt.runs.folder import CONFIG_FILE, RUN_FILE, SUMMARY_FILE, RunRecord, read_record, stored_record
from nmt.runs.logs import METRICS_FILE, SAMPLES_FILE
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file, new_folder, read_json, remove_folder, writing
from nmt.text.tokenizer import Tokenizers
from nmt.training.checkpointer import TrainingState
from nmt.training.metrics import Seconds
from nmt.training.trainer import Trainer

# Every other setting is fixed by a run's first checkpoint. A name that ends with a dot stands for its whole section.
MAY_CHANGE = (
    *("run.dir", "run.max_time", "run.threads", "run.resume_from"),
    *("data.train", "data.dev", "data.test", "data.cache_dir", "data.on_device"),  # the text itself is compared
    *("train.max_updates", "train.max_epochs", "train.micro_tokens", "train.precision"),
    *("train.step", "train.cuda_graphs", "train.compile", "train.half_exchange"),
    *("schedule.peak", "schedule.end", "schedule.budget", "validate.every", "validate.patience", "validate.sample"),
    *("checkpoint.", "decode.", "log."),
)


@dataclass(frozen=True)
class StoredRun:
    """A run with a checkpoint or a final model."""

    folder: Path
    record: RunRecord

    @property
    def settings(self) -> dict[str, Any]:
        """What it last ran with. A setting that it does not know has its default."""
        return self.record.all_settings

    def tokenizers(self, source_bos: bool) -> Tokenizers:
        """The tokenizers that it was trained with."""
        return Tokenizers.load(self._newest_checkpoint() or self.folder / "model", source_bos)

    def progress(self) -> tuple[int, Seconds]:
        """The update that it would go on from, and the time that it has taken."""
        checkpoint = self._newest_checkpoint()
        state = read_json(checkpoint / f"{TRAINING_STATE}.json" if checkpoint else self.folder / SUMMARY_FILE)
        return state["step"], Seconds(**state["seconds"])

    def _newest_checkpoint(self) -> Path | None:
        return newest_whole_checkpoint(self.folder) if checkpoint_folders(self.folder) else None


def find_stored_run(config: Config) -> StoredRun | None:
    """The run in `run.dir`, or else the one in `run.resume_from`. None means that a new run begins."""
    folder = Path(config.run.dir)
    if record := read_record(folder):
        return StoredRun(folder, record)
    if not config.run.resume_from:
        return None
    folder = Path(config.run.resume_from)
    if not (folder / RUN_FILE).is_file() or not checkpoint_folders(folder):
        raise UserError(f"run.resume_from={folder} is not a run with a checkpoint. Give the folder with {RUN_FILE}.")
    return StoredRun(folder, stored_record(folder))


def resumed_config(config: Config, record: RunRecord) -> Config:
    """The settings, with what the run chose by itself filled in. Refuses any change that is not allowed."""
    stored = record.all_settings
    config = config.updated({"data.cleaning": stored["data.cleaning"]})
    if config.train.sampler == "auto":
        config = config.updated({"train.sampler": stored["train.sampler"]})
    if stored["schedule.end"]:  # schedule_end.py may then move it
        config = config.updated({"schedule.end": stored["schedule.end"]})
    refused = [change for key, change in changed_settings(config, record).items() if not _may_change(key)]
    if refused:
        raise UserError(
            f"{config.run.dir} holds a run with other settings: {'; '.join(refused)}. "
            f"To continue it, give {Path(config.run.dir, CONFIG_FILE)} as the recipe. Or choose another run.dir."
        )
    return config


def changed_settings(config: Config, record: RunRecord) -> dict[str, str]:
    """Each setting that differs from the stored one, with a sentence that says how."""
    stored = record.all_settings
    given = json.loads(json.dumps(config.flat()))  # as run.json would hold them
    return {key: _describe_change(key, stored[key], value) for key, value in given.items() if value != stored[key]}


def announce_changes(config: Config, record: RunRecord) -> None:
    """Tell the user of each setting that is not what the run last went by."""
    changes = changed_settings(config, record)
    for change in changes.values():
        log.info(f"Changed: {change}")
    rescored = any(key == "validate.sample" or key.startswith("decode.") for key in changes)
    if rescored and config.validate.metric != "loss":
        log.info("Earlier dev scores were found in another way, and still count for patience and the best checkpoint")


def require_same_data(config: Config, record: RunRecord, digest: str) -> None:
    """Refuse to go on with other text, wherever its files now lie."""
    if digest != record.data_digest:
        old, new = record.settings, config.flat()
        keys = ("data.train", "data.dev", "data.test")
        places = [_describe_change(key, old[key], new[key]) for key in keys if old[key] or new[key]]
        raise UserError(
            f"{config.run.dir} was trained on other text: the cleaned pairs or their weights differ. "
            f"{'; '.join(places)}. Restore the data to continue the run, or choose another run.dir."
        )


def checkpoint_to_resume(config: Config, stored: StoredRun | None, data_digest: str) -> Path | None:
    """Make `run.dir` ready to go on, and return its newest whole checkpoint. The caller must hold the folder's lock."""
    folder = Path(config.run.dir)
    if stored and stored.folder != folder and not read_record(folder):
        copy_run(stored.folder, folder)
    record = read_record(folder)
    if not record:
        return None
    if not checkpoint_folders(folder):
        raise UserError(
            f"{folder} has a model but no checkpoint to continue from. "
            f"To train that model further, give run.init_from={folder} and another run.dir."
        )
    resumed_config(config, record)  # again: another run may have come and gone while the data was prepared
    require_same_data(config, record, data_digest)
    checkpoint = newest_whole_checkpoint(folder)
    _set_aside_after(folder, checkpoint)
    return checkpoint


def restore(trainer: Trainer, state: TrainingState) -> None:
    """Give a trainer that was built on a checkpoint's model the rest of that checkpoint."""
    trainer.optimizer.load_state_dict(state.optimizer)
    trainer.load_state_dict(state.trainer)


def newest_whole_checkpoint(run: Path) -> Path:
    """The newest checkpoint whose files all match their checksums."""
    faults = []
    for folder in reversed(checkpoint_folders(run)):
        try:
            verify_checksums(folder)
            return folder
        except UserError as error:
            faults.append(str(error))
    raise UserError(f"no checkpoint of {run} is whole. {faults[0]} Or choose another run.dir to start again.")


def copy_run(source: Path, folder: Path) -> None:
    """Copy a run. The checkpoints arrive last and all at once, so a copy that is cut short is simply done again."""
    log.info(f"Copying the run in {source}")
    with writing(folder):
        for name in (RUN_FILE, METRICS_FILE, SAMPLES_FILE, SIMILARITIES_FILE):
            if (source / name).exists():
                with new_file(folder / name) as copy:
                    copy.buffer.write((source / name).read_bytes())
        if parent_path(folder).exists():  # from a start that ended before its first checkpoint
            remove_folder(parent_path(folder))
        if (folder / "checkpoints").exists():
            (folder / "checkpoints").rmdir()
        with new_folder(folder / "checkpoints") as aside:
            for checkpoint in filter(Path.is_dir, [*checkpoint_folders(source), parent_path(source)]):
                (aside / checkpoint.name).mkdir()
                for file in checkpoint.iterdir():  # not copytree, which would copy the lack of permission to write
                    if is_model_file(file):
                        shutil.copyfile(file, aside / checkpoint.name / file.name)


def _set_aside_after(run: Path, whole: Path) -> None:
    """Rename the damaged checkpoints, so that no later save replaces them and no pruning deletes them."""
    for folder in checkpoint_folders(run):
        if folder.name > whole.name:
            names = (folder.with_name(f"{folder.name}.damaged-{number}") for number in itertools.count(1))
            kept = folder.rename(next(name for name in names if not name.exists()))
            log.warning(f"the checkpoint {folder} is damaged. It is kept as {kept.name}; continuing from {whole.name}")


def _may_change(key: str) -> bool:
    section, _, _ = key.partition(".")
    return key in MAY_CHANGE or f"{section}." in MAY_CHANGE


def _describe_change(key: str, old: Any, new: Any) -> str:
    return f"{key} was {_as_typed(old)} and is now {_as_typed(new)}"


def _as_typed(value: Any) -> str:
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
