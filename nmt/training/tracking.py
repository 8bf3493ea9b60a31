"""The run's figures, written to metrics.jsonl and to Weights & Biases."""

import json
import math
import netrc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from nmt.config import Config
from nmt.messages import log
from nmt.storage import new_file, writing

METRICS_FILE = "metrics.jsonl"


class Tracker:
    """For rank 0 alone. Whatever goes wrong in W&B costs a warning, and never the run."""

    def __init__(self, config: Config, accelerator: Any, run_id: str, logged_step: int) -> None:
        self.config, self.accelerator, self.folder = config, accelerator, Path(config.run.dir)
        self._wandb: Any = None
        self._offline = False
        self._drop_rows_after(logged_step)
        for mode in wandb_modes(config.log.wandb):
            with self._guard():
                self._start_wandb(mode, run_id)
                break

    def write(self, step: int, figures: dict[str, float], examples: list[tuple[str, str, str]]) -> None:
        row = {key: value if math.isfinite(value) else None for key, value in figures.items()}
        with writing(self.folder / METRICS_FILE), (self.folder / METRICS_FILE).open("a") as file:
            print(json.dumps({"step": step, **row}), file=file, flush=True)
            os.fsync(file.fileno())
        if self._wandb:
            with self._guard():
                import wandb

                columns = ["source", "reference", "translation"]
                table = {"dev/examples": wandb.Table(columns, [list(row) for row in examples])} if examples else {}
                # Not step=: W&B would drop the updates that a resumed run does again.
                self.accelerator.log({"train/step": step, **row, **table})

    def close(self) -> None:
        if self._wandb:
            with self._guard():
                self._wandb.finish()
                if self._offline:
                    log.info(f"W&B logged offline. To upload: wandb sync {self.folder}/wandb/offline-run-*")

    def _drop_rows_after(self, step: int) -> None:
        """A kill may have left rows of abandoned updates, and half of one."""
        path = self.folder / METRICS_FILE
        rows = read_metrics(self.folder)
        with writing(path), new_file(path) as file:
            file.writelines(json.dumps(row) + "\n" for row in rows if row["step"] <= step)

    def _start_wandb(self, mode: str, run_id: str) -> None:
        import wandb

        settings = {"console": "off", "silent": True, "init_timeout": 30, "finish_timeout": 60}
        known = {key: value for key, value in settings.items() if key in wandb.Settings.model_fields}
        options = {"id": run_id, "name": self.folder.resolve().name, "dir": str(self.folder), "mode": mode}
        options |= {"resume": "allow"} if mode == "online" else {}
        self.accelerator.trackers.clear()
        self.accelerator.init_trackers(
            self.config.log.project, self.config.flat(), {"wandb": {**options, "settings": wandb.Settings(**known)}}
        )
        run = self.accelerator.get_tracker("wandb", unwrap=True)
        run.define_metric("*", step_metric="train/step")
        self._wandb, self._offline = run, mode == "offline"
        log.info("W&B: offline" if self._offline else f"W&B: {run.url}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._wandb = None
            log.warning(f"W&B failed ({type(error).__name__}: {error}). {METRICS_FILE} still gets every figure.")


def read_metrics(run: Path) -> list[dict[str, Any]]:
    """The whole rows: the last may be half-written."""
    rows = []
    for line in (run / METRICS_FILE).read_bytes().split(b"\n")[:-1] if (run / METRICS_FILE).exists() else []:
        try:
            rows.append(json.loads(line))
        except ValueError:
            log.warning(f"skipping a damaged line of {run / METRICS_FILE}")
    return rows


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
