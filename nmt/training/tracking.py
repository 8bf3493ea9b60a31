"""The run's figures, written to metrics.jsonl and to Weights & Biases."""

import math
import netrc
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from accelerate.utils import patch_environment

from nmt.checkpoints.info import Scores
from nmt.config import Config
from nmt.evaluation.scores import sample
from nmt.messages import log
from nmt.recipes import sweep_trial
from nmt.training.records import METRICS_FILE, SAMPLES_FILE, Sentence, Translations, append_row, drop_rows_after

_SAMPLES = 8
# Which value stands for a figure in W&B's table of runs. For the others it is the last.
_SUMMARIES = {
    "min": ("dev/loss", "dev/perplexity"),
    "max": ("dev/accuracy", "dev/bleu", "dev/chrf", "train/memory_gib"),
}


class Tracker:
    """For rank 0 alone. Whatever goes wrong in W&B costs a warning, and never the run."""

    def __init__(self, config: Config, accelerator: Any, run_id: str, logged_step: int) -> None:
        self.config, self.accelerator, self.folder = config, accelerator, Path(config.run.dir)
        self._wandb: Any = None
        self._offline = False
        self._undo = ExitStack()
        drop_rows_after(self.folder, logged_step)
        for mode in wandb_modes(config.log.wandb):
            with self._guard():
                self._start_wandb(mode, run_id)
                break

    def write(self, step: int, figures: dict[str, float], sentences: list[Sentence]) -> None:
        row = {key: value if math.isfinite(value) else None for key, value in figures.items()}
        append_row(self.folder / METRICS_FILE, {"step": step, **row})
        if examples := sample(sentences, _SAMPLES):
            append_row(self.folder / SAMPLES_FILE, {"step": step, "sentences": [*map(asdict, examples)]})
            Translations("dev", step, sentences).write(self.folder)
        if self._wandb:
            with self._guard():
                import wandb

                columns, cells = [field.name for field in fields(Sentence)], [[*astuple(one)] for one in examples]
                table = {"dev/examples": wandb.Table(columns, cells)} if examples else {}
                # Not step=: W&B would drop the updates that a resumed run does again.
                self.accelerator.log({"train/step": step, **row, **table})

    def conclude(self, scores: dict[str, Scores]) -> None:
        """The final model's scores and, if asked for, the model."""
        if self._wandb:
            with self._guard():
                for split, own in scores.items():
                    self._wandb.summary.update({f"final/{split}_bleu": own.bleu, f"final/{split}_chrf": own.chrf})
                if self.config.log.artifact:
                    self._wandb.log_artifact(str(self.folder / "model"), f"model-{self._wandb.id}", "model")

    def close(self) -> None:
        if self._wandb:
            with self._guard():
                self._wandb.finish()
                if self._offline:
                    log.info(f"W&B logged offline. To upload: wandb sync {self.folder}/wandb/offline-run-*")
        self._undo.close()

    def _start_wandb(self, mode: str, run_id: str) -> None:
        import wandb

        settings = {"console": "off", "silent": True, "init_timeout": 30, "finish_timeout": 60}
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
            # Offline starts cannot resume each other. With one id, each would overwrite the last when they are synced.
            options |= {"resume": "allow"} if mode == "online" else {"id": f"{run_id}-{uuid.uuid4().hex[:6]}"}
        self.accelerator.trackers.clear()
        self.accelerator.init_trackers(
            self.config.log.project, self.config.flat(), {"wandb": {**options, "settings": wandb.Settings(**known)}}
        )
        run = self.accelerator.get_tracker("wandb", unwrap=True)
        run.define_metric("train/step", hidden=True)
        run.define_metric("*", step_metric="train/step")
        for summary, names in _SUMMARIES.items():
            for name in names:
                run.define_metric(name, step_metric="train/step", summary=f"{summary},last")
        self._wandb, self._offline = run, mode == "offline"
        log.info("W&B: offline" if self._offline else f"W&B: {run.url}")

    def _stage_in_run_folder(self) -> None:
        """W&B keeps tables and models in its data folder until they are uploaded, and a run's folder may move alone."""
        self._undo.enter_context(patch_environment(WANDB_DATA_DIR=self.folder.resolve() / "wandb"))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._wandb = None
            log.warning(f"W&B failed ({type(error).__name__}: {error}). {METRICS_FILE} still gets every figure.")


def wandb_modes(setting: str) -> list[str]:
    """The modes to try, in order. Online without a key would raise, or wait at a prompt."""
    asked = os.environ.get("WANDB_MODE", "").lower()
    if setting == "off" or asked == "disabled":
        return []
    if setting == "offline" or asked in ("offline", "dryrun") or not _has_key():
        return ["offline"]
    return ["online", "offline"]


def _has_key() -> bool:
    if os.environ.get("WANDB_API_KEY"):
        return True
    try:
        host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
        return host in netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
    except (OSError, netrc.NetrcParseError):
        return False
