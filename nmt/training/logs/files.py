"""Logging a run's settings, metrics and sample translations, to its folder and to W&B."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nmt.checkpoints.info import Scores
from nmt.corpus.report import KEPT_WITH_RUN, REPORT_FILE
from nmt.data.prepare import Prepared
from nmt.evaluation.scores import sample
from nmt.runs.folder import RunFolder
from nmt.runs.logs import METRICS_FILE, SAMPLES_FILE, Sentence, Translations, append_row, drop_rows_after
from nmt.runs.resolve import LoadedConfig
from nmt.runtime.storage import new_file, write_json, writing
from nmt.training.distributed import Distributed
from nmt.training.logs.wandb import WandbLogger
from nmt.training.validation import DevResult

_SAMPLES = 8


class Tracker:
    """Every rank calls it, and rank 0 writes."""

    def __init__(self, config: LoadedConfig, data: Prepared, distributed: Distributed) -> None:
        self.logged_step = 0
        self._config = config
        self._data = data
        self._distributed = distributed
        self._folder = Path(config.run.dir)
        self._wandb = WandbLogger(distributed.accelerator, self._folder)

    def start(self) -> None:
        """Store the settings and the data report, drop the rows of updates that were lost, and start W&B."""
        self._distributed.on_main(self._start)

    def is_due(self, step: int) -> bool:
        """Whether `log.every` asks for a row after this update."""
        return step % self._config.log.every == 0

    def write(self, step: int, row: dict[str, float], dev: DevResult | None) -> None:
        """Log a row of metrics, with the validation's scores and translations if there was one."""
        row, sentences = (row | dev.row(), dev.sentences) if dev else (row, [])
        self._distributed.on_main(lambda: self._write(step, row, sentences))
        self.logged_step = step

    def conclude(self, scores: dict[str, Scores]) -> None:
        """Log the final model's scores."""
        self._wandb.conclude(scores, upload_model=self._config.log.artifact)

    def close(self) -> None:
        """Finish the W&B run."""
        self._wandb.close()

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the log."""
        return {"logged_step": self.logged_step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the state from a checkpoint. Call this before `start`."""
        self.logged_step = state["logged_step"]

    def _start(self) -> None:
        run_id = RunFolder(self._folder).write_record(self._config, self._config.recipe, self._data.digest)
        with writing(self._folder):
            write_json(self._folder / REPORT_FILE, asdict(self._data.report))
            for name in KEPT_WITH_RUN:
                if (self._data.folder / name).exists():
                    with new_file(self._folder / name) as file:
                        file.buffer.write((self._data.folder / name).read_bytes())
                else:  # a launch that ended before its first checkpoint may have left one
                    (self._folder / name).unlink(missing_ok=True)
        drop_rows_after(self._folder, self.logged_step)
        self._wandb.start(self._config, run_id)

    def _write(self, step: int, row: dict[str, float], sentences: list[Sentence]) -> None:
        finite = {name: value if math.isfinite(value) else None for name, value in row.items()}  # JSON has no NaN
        append_row(self._folder / METRICS_FILE, {"step": step, **finite})
        examples = sample(sentences, _SAMPLES)
        if examples:
            append_row(self._folder / SAMPLES_FILE, {"step": step, "sentences": [asdict(one) for one in examples]})
            Translations("dev", step, sentences).write(self._folder)
        self._wandb.write(step, finite, examples)
