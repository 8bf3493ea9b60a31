"""Telling whether a command asks anything of a run that has finished. If not, the run is left as it is."""

from typing import Any

from nmt.config import Config
from nmt.data.prepare import Prepared
from nmt.runs.folder import read_summary
from nmt.runs.logs import read_translations
from nmt.training.resume import StoredRun, changed_settings


def stored_result(config: Config, stored: StoredRun, data: Prepared) -> dict[str, Any] | None:
    """The run's summary, if these settings call for no more training and for no other final model or scores."""
    summary = read_summary(stored.folder)
    if not summary.get("finished") or not (stored.folder / "model").is_dir():
        return None
    changed = changed_settings(config, stored.record)
    other_model = any(key.startswith("decode.") or key == "checkpoint.average" for key in changed)
    if other_model or _has_other_test_set(stored, summary, data) or not _has_ended(config, stored, summary):
        return None
    return summary


def _has_ended(config: Config, stored: StoredRun, summary: dict[str, Any]) -> bool:
    train, patience = config.train, config.validate.patience
    if train.max_updates and summary["step"] >= train.max_updates:
        return True
    if train.max_epochs and summary["epochs"] >= train.max_epochs:
        return True
    if config.schedule.kind == "linear" and config.schedule.end and summary["step"] >= config.schedule.end:
        return True
    ran_out_of_patience = summary["stopped_by"] == "validate.patience"
    return bool(ran_out_of_patience and patience and patience <= (stored.settings["validate.patience"] or 0))


def _has_other_test_set(stored: StoredRun, summary: dict[str, Any], data: Prepared) -> bool:
    if not data.test_pairs:
        return False
    if not summary.get("test"):
        return True
    scored = read_translations(stored.folder)
    return bool(scored and [(one.source, one.reference) for one in scored.sentences] != data.test_pairs)
