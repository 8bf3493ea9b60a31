"""Resuming: finding the stored run, checking that this is the same run, and getting its folder ready."""

import itertools
import shutil
from pathlib import Path
from typing import Any

from nmt.checkpoints.checksums import verify_checksums
from nmt.checkpoints.contents import is_model_file, users_files
from nmt.checkpoints.retention import checkpoint_folders, checkpoint_path, parent_path
from nmt.config import Config, flagged
from nmt.corpus.report import KEPT_WITH_RUN
from nmt.runs.folder import CONFIG_FILE, RUN_FILE, RunFolder, RunRecord
from nmt.runs.logs import METRICS_FILE, SAMPLES_FILE
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import new_file, new_folder, remove_folder, writing


def find_stored_run(config: Config) -> RunFolder | None:
    """The run in `run.dir`, or else the one in `run.resume_from`. None means that a new run begins."""
    runs = (RunFolder(Path(name)) for name in (config.run.dir, config.run.resume_from) if name)
    return next((run for run in runs if run.has_begun), None)


def changed_settings(config: Config, before: Config) -> dict[str, str]:
    """Each setting that differs from the stored one, with a sentence that says how."""
    old = before.flat()
    return {key: _describe_change(key, old[key], value) for key, value in config.flat().items() if value != old[key]}


def refused_changes(config: Config, before: Config) -> list[str]:
    """A sentence for each changed setting that may not change once a run has a checkpoint."""
    return [change for key, change in changed_settings(config, before).items() if key not in flagged("resumable")]


def require_resumable(config: Config, stored: RunFolder | None) -> None:
    """Refuse a folder that is not a run's, and any change of settings that is not allowed."""
    run, source = RunFolder(Path(config.run.dir)), config.run.resume_from
    run.require_usable()
    if source and not run.has_begun and not (stored and checkpoint_folders(stored.path)):
        raise UserError(f"run.resume_from={source} is not a run with a checkpoint. Give the folder with {RUN_FILE}.")
    if stored and (refused := refused_changes(config, stored.record().config)):
        raise UserError(
            f"{stored.path} holds a run with other settings: {'; '.join(refused)}. "
            f"To continue it, give {stored.path / CONFIG_FILE} as the recipe. Or choose another run.dir."
        )


def require_same_data(config: Config, record: RunRecord, digest: str) -> None:
    """Refuse to resume on different text. The files may have moved."""
    if digest != record.data_digest:
        old, new = record.config.flat(), config.flat()
        keys = ("data.train", "data.dev", "data.test")
        places = [_describe_change(key, old[key], new[key]) for key in keys if old[key] or new[key]]
        raise UserError(
            f"{config.run.dir} was trained on other text: the cleaned pairs or their weights differ. "
            f"{'; '.join(places)}. Restore the data to continue the run. To train its model on the new text, "
            f"give run.init_from={config.run.dir} and another run.dir."
        )


def announce_changes(config: Config, before: Config) -> None:
    """Tell the user of each setting that has changed since the last launch."""
    changes = changed_settings(config, before)
    for change in changes.values():
        log.info(f"Changed: {change}")
    rescored = any(key == "validate.sample" or key.startswith("decode.") for key in changes)
    if rescored and config.validate.metric != "loss":
        log.info(
            "Earlier dev scores were computed with other settings, but still count for patience and the best checkpoint"
        )


def checkpoint_to_resume(config: Config, stored: RunFolder | None, data_digest: str) -> Path | None:
    """Get `run.dir` ready to resume, and return its newest complete checkpoint. The caller must hold its lock."""
    run = RunFolder(Path(config.run.dir))
    if stored and stored != run and not run.has_begun:
        copy_run(stored.path, run.path)
    if not run.has_begun:
        return None
    if not checkpoint_folders(run.path):
        raise UserError(
            f"{run.path} has a model but no checkpoint to continue from. "
            f"To train that model further, give run.init_from={run.path} and another run.dir."
        )
    require_resumable(config, run)  # again: another run may have come and gone while the data was prepared
    require_same_data(config, run.record(), data_digest)
    checkpoint = run.newest_complete_checkpoint()
    _rename_damaged_after(run.path, checkpoint)
    return checkpoint


def go_back(run: RunFolder, step: int) -> Path:
    """Drop the checkpoints after an update, if that update's is complete. Returns the one to resume from."""
    wanted = checkpoint_path(run.path, step)
    try:
        verify_checksums(wanted)
    except UserError as error:
        log.warning(
            f"the run cannot resume from before its learning-rate decay, so its learning rate will jump: {error}"
        )
        return run.newest_complete_checkpoint()
    log.info(f"Going back to update {step}, the last before the learning rate began to decay")
    for folder in reversed(checkpoint_folders(run.path)):
        if folder > wanted and users_files(folder):
            log.info(f"{folder} holds files of yours, and is kept as {_renamed(folder, 'earlier').name}")
        elif folder > wanted:
            remove_folder(folder)
    return wanted


def copy_run(source: Path, folder: Path) -> None:
    """Copy a run. The checkpoints arrive last and all at once, so a copy that is cut short is simply done again."""
    log.info(f"Copying the run in {source}")
    with writing(folder):
        for name in (RUN_FILE, METRICS_FILE, SAMPLES_FILE, *KEPT_WITH_RUN):
            if (source / name).exists():
                with new_file(folder / name) as copy:
                    copy.buffer.write((source / name).read_bytes())
        if parent_path(folder).exists():  # from a launch that ended before its first checkpoint
            remove_folder(parent_path(folder))
        if (folder / "checkpoints").exists():
            (folder / "checkpoints").rmdir()
        with new_folder(folder / "checkpoints") as temporary:
            for checkpoint in filter(Path.is_dir, [*checkpoint_folders(source), parent_path(source)]):
                (temporary / checkpoint.name).mkdir()
                for file in checkpoint.iterdir():  # not copytree, which would copy the lack of permission to write
                    if is_model_file(file):
                        shutil.copyfile(file, temporary / checkpoint.name / file.name)


def _rename_damaged_after(run: Path, complete: Path) -> None:
    """Rename the damaged checkpoints, so that no later save replaces them and no pruning deletes them."""
    for folder in checkpoint_folders(run):
        if folder.name > complete.name:
            kept = _renamed(folder, "damaged")
            log.warning(
                f"the checkpoint {folder} is damaged. It is kept as {kept.name}; continuing from {complete.name}"
            )


def _renamed(folder: Path, label: str) -> Path:
    names = (folder.with_name(f"{folder.name}.{label}-{number}") for number in itertools.count(1))
    return folder.rename(next(name for name in names if not name.exists()))


def _describe_change(key: str, old: Any, new: Any) -> str:
    return f"{key} was {_as_typed(old)} and is now {_as_typed(new)}"


def _as_typed(value: Any) -> str:
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
