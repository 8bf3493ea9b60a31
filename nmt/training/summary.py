"""Writing summary.json: how far a run came, why it stopped, and what it ran on."""

import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

import nmt
from nmt.runs.folder import SUMMARY_FILE
from nmt.runtime.storage import write_json, writing
from nmt.training.trainer import Trainer
from nmt.training.updater import Updater

_LIBRARIES = ("torch", "accelerate", "sentencepiece", "sacrebleu", "safetensors")


def write_summary(run: Path, trainer: Trainer, pairs: int, reason: str, final: dict[str, Any] | None) -> None:
    """Write the summary. `final` describes the final model, and is None if the run stopped short."""
    versions = {"nmt": nmt.__version__, "python": platform.python_version()}
    summary = {
        "finished": final is not None,
        "stopped_by": reason,
        "step": trainer.step,
        "epochs": trainer.loader.epochs,
        "best_step": trainer.early_stopping.best_step(),
        "overfitting_since": trainer.early_stopping.overfitting_since(),
        **(final or {}),
        "parameters": trainer.optimizer.weights.count + trainer.optimizer.weights.frozen_count,
        "pairs": pairs,
        "seconds": asdict(trainer.metrics.seconds),
        "hardware": _hardware(trainer.updater),
        "versions": versions | {library: version(library) for library in _LIBRARIES},
    }

    def write() -> None:
        with writing(run / SUMMARY_FILE):
            write_json(run / SUMMARY_FILE, summary)

    trainer.distributed.on_main(write)


def _hardware(updater: Updater) -> dict[str, Any]:
    (any_without_graphs,) = updater.distributed.any(not updater.graphs)
    return {
        "device": updater.hardware.name,
        "processes": updater.distributed.world_size,
        "threads": torch.get_num_threads(),
        "precision": updater.hardware.precision,
        "micro_tokens": updater.micro_tokens,
        "step": "fast" if updater.fast else "plain",
        "cuda_graphs": not any_without_graphs,
        "compiled": updater.compiled,
    }
