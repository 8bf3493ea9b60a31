"""Which weights a MODEL argument stands for. A run's folder holds several, so the user is told."""

from pathlib import Path

from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import find_model, list_checkpoints
from nmt.runs.folder import RUN_FILE, read_summary
from nmt.runtime.logging import log


def choose_model(path: Path) -> Path:
    """The model folder that `find_model` gives, with a word on which it is, and a warning if it is out of date."""
    folder = find_model(path)
    steps = read_info(folder).steps
    if folder != path:
        log.info(f"Using {folder}, from update {', '.join(map(str, steps))}")
    run = folder.parent
    if folder.name == "model" and (run / RUN_FILE).exists() and not read_summary(run).get("finished"):
        newer = [checkpoint for checkpoint in list_checkpoints(run) if checkpoint.step > max(steps, default=0)]
        if newer:
            log.warning(
                f"{folder} is from an earlier end of the run, which has newer weights, up to update {newer[-1].step}. "
                f"Finish the run, or give {newer[-1].path}."
            )
    return folder
