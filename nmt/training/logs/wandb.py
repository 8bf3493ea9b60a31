"""Logging to Weights & Biases. A failure there gives a warning, and never stops the run."""

import netrc
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from accelerate import Accelerator
from accelerate.utils import patch_environment

from nmt.checkpoints.info import Scores
from nmt.config import Config
from nmt.config.loading import sweep_trial
from nmt.runs.logs import METRICS_FILE, Sentence
from nmt.runs.names import PathHider
from nmt.runtime.logging import log

# Which value stands for a metric in W&B's table of runs. For the others it is the last.
_SUMMARIES = {
    "min": ("dev/loss", "dev/perplexity"),
    "max": ("dev/accuracy", "dev/bleu", "dev/chrf", "train/memory_gib"),
}


class WandbLogger:
    """A W&B run, through Accelerate's tracker. Until `start` succeeds, and after any failure, it does nothing."""

    def __init__(self, accelerator: Accelerator, folder: Path) -> None:
        self.accelerator = accelerator
        self.folder = folder
        self._run: Any = None
        self._offline = False
        self._undo = ExitStack()

    def start(self, config: Config, run_id: str) -> None:
        """Start online if that is possible, and otherwise offline."""
        for mode in wandb_modes(config.log.wandb):
            with self._guard():
                self._start(config, mode, run_id)
                break
            self._undo.close()

    def write(self, step: int, row: Mapping[str, float | None], examples: list[Sentence]) -> None:
        """Log a row of metrics, and a table of the example translations if there are any."""
        if self._run:
            with self._guard():
                import wandb

                values: dict[str, Any] = {"train/step": step, **row}
                if examples:
                    columns = [field.name for field in fields(Sentence)]
                    values["dev/examples"] = wandb.Table(columns, [list(astuple(example)) for example in examples])
                self.accelerator.log(values)  # not step=: W&B would drop the updates that a resumed run does again

    def conclude(self, scores: dict[str, Scores], upload_model: bool) -> None:
        """Log the final model's scores and, if asked for, the model."""
        if self._run:
            with self._guard():
                for split, found in scores.items():
                    self._run.summary.update({f"final/{split}_bleu": found.bleu, f"final/{split}_chrf": found.chrf})
                if upload_model:
                    self._run.log_artifact(str(self.folder / "model"), f"model-{self._run.id}", "model")

    def close(self) -> None:
        """Finish the W&B run."""
        if self._run:
            with self._guard():
                self._run.finish()
                if self._offline:
                    log.info(f"W&B logged offline. To upload: wandb sync {self.folder}/wandb/offline-run-*")
        self._undo.close()

    def _start(self, config: Config, mode: str, run_id: str) -> None:
        import wandb

        settings = {"console": "off", "silent": True, "init_timeout": 30, "finish_timeout": 60}
        settings["x_disable_meta"] = True  # the command line, and the paths of the program, the run and Python
        known = {key: value for key, value in settings.items() if key in wandb.Settings.model_fields}
        options = {
            "id": sweep_trial() or run_id,
            "group": run_id,
            "name": self.folder.resolve().name,
            "dir": str(self.folder),
            "mode": mode,
        }
        if mode == "offline":
            self._stage_in_run_folder()
        if not sweep_trial():
            # Offline launches cannot resume each other. With one id, each would overwrite the last when synced.
            options |= {"resume": "allow"} if mode == "online" else {"id": f"{run_id}-{uuid.uuid4().hex[:6]}"}
        shared = PathHider(config.flat()).in_setting(config.flat())
        self._undo.callback(_finish_failed_run)
        self.accelerator.trackers.clear()
        self.accelerator.init_trackers(
            config.log.project, shared, {"wandb": {**options, "settings": wandb.Settings(**known)}}
        )
        run = self.accelerator.get_tracker("wandb", unwrap=True)
        run.define_metric("train/step", hidden=True)
        run.define_metric("*", step_metric="train/step")
        for summary, names in _SUMMARIES.items():
            for name in names:
                run.define_metric(name, step_metric="train/step", summary=f"{summary},last")
        self._run, self._offline = run, mode == "offline"
        log.info("W&B: offline" if self._offline else f"W&B: {run.url}")

    def _stage_in_run_folder(self) -> None:
        """W&B keeps tables and models in its data folder until they are uploaded, and a run's folder may move alone."""
        self._undo.enter_context(patch_environment(WANDB_DATA_DIR=self.folder.resolve() / "wandb"))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._run = None
            log.warning(f"W&B failed ({type(error).__name__}: {error}). {METRICS_FILE} still gets every metric.")


def wandb_modes(setting: str) -> list[str]:
    """The modes to try, in order. Online without a key would raise, or wait at a prompt."""
    asked = os.environ.get("WANDB_MODE", "").lower()
    if setting == "off" or asked == "disabled":
        return []
    if setting == "offline" or asked in ("offline", "dryrun") or not _has_key():
        return ["offline"]
    return ["online", "offline"]


def _finish_failed_run() -> None:
    """Finish a run that a failure left open. Otherwise this process's next `wandb.init` would return it."""
    import wandb

    with suppress(Exception):  # the failure has had its warning
        wandb.finish()


def _has_key() -> bool:
    if os.environ.get("WANDB_API_KEY"):
        return True
    try:
        host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    except (OSError, netrc.NetrcParseError):
        return False
