"""The end of a start: the final model and its scores, or a note of why the run stopped short."""

import platform
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

import nmt
from nmt.checkpoints.average import average
from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import Scores
from nmt.checkpoints.retention import Checkpoint, best, last_scheduled, list_checkpoints, prune
from nmt.checkpoints.shards import verify_checksums
from nmt.config import CheckpointSettings, parse_size
from nmt.decoding.engine import Engine
from nmt.errors import UserError
from nmt.messages import log
from nmt.storage import new_folder, write_json, writing
from nmt.training.loop import Trainer
from nmt.training.records import Sentence, Translations
from nmt.training.validation import DevResult

SUMMARY_FILE = "summary.json"
_LENGTH_PENALTIES = {0.6, 1.0, 1.4, 1.8}


def finish(trainer: Trainer, reason: str) -> dict[str, Any]:
    """Write `model/`: the average or the best checkpoint, whichever does better on the whole dev set."""
    config, team, validator, run = trainer.config, trainer.team, trainer.validator, Path(trainer.config.run.dir)
    log.info(f"Training ended at update {trainer.progress.step}, by {reason}")
    team.each(trainer.stopper.check)
    candidates = _candidates(team.first(lambda: _whole_checkpoints(run)), config.checkpoint)
    results = {name: validator.on_dev(model) for name, model in candidates.items()}
    for name, result in results.items():
        log.info(f"Dev, {name} (update {', '.join(map(str, candidates[name].info.steps))}): {result}")
    chosen = max(results, key=lambda name: (results[name].merit(config.validate.metric), -results[name].loss))
    model, dev = candidates[chosen], results[chosen]
    if config.validate.tune_length_penalty:
        model, dev = _tune_length_penalty(trainer, model, dev)

    scores = {"dev": dev.scores}
    team.first(lambda: _write_model(trainer, model, scores, dev.sentences))
    log.info(f"Wrote the {chosen} model to {run / 'model'}")
    if test := validator.data.test_pairs:  # the model is written first, in case time runs out
        scores["test"], sentences = validator.on_pairs(Engine(model, validator.device), test)
        team.first(lambda: _write_model(trainer, model, scores, sentences))

    final: dict[str, Any] = {
        "model": {"kind": chosen, "steps": model.info.steps, "length_penalty": model.info.decode.length_penalty},
        "dev": dev.summary(),
        "test": asdict(scores["test"]) if test else None,
    }
    if "average" in results:
        final["average"] = {"steps": candidates["average"].info.steps, **results["average"].summary()}
    write_summary(trainer, reason, final)
    if trainer.tracker:
        trainer.tracker.conclude(scores)
    return final


def _candidates(checkpoints: list[Checkpoint], settings: CheckpointSettings) -> dict[str, SavedModel]:
    recent = last_scheduled(checkpoints, max(1, min(settings.average, settings.keep)))
    candidates = {"best": SavedModel.read((best(checkpoints, 1) or recent)[-1].path)}
    if len(recent) > 1:
        candidates["average"] = average([checkpoint.path for checkpoint in recent])
    return candidates


def _write_model(trainer: Trainer, model: SavedModel, scores: dict[str, Scores], sentences: list[Sentence]) -> None:
    """`sentences` are its translations of the last set in `scores`."""
    run, settings = Path(trainer.config.run.dir), trainer.config.checkpoint
    prune(run, settings.keep, settings.keep_best)  # a kill may have cut the last pruning short
    with writing(run / "model"), new_folder(run / "model") as aside:
        info = replace(model.info, scheduled=False, merit=None, scores=scores)
        replace(model, info=info).write(aside, parse_size(settings.shard_size))
    Translations([*scores][-1], trainer.progress.step, sentences).write(run)


def _tune_length_penalty(trainer: Trainer, model: SavedModel, dev: DevResult) -> tuple[SavedModel, DevResult]:
    """The penalty that scores best on dev becomes the model's default. A tie goes to the recipe's own."""
    settings, tried = model.info.decode, [(model, dev)]
    for penalty in sorted(_LENGTH_PENALTIES - {settings.length_penalty}):
        other = replace(model, info=replace(model.info, decode=replace(settings, length_penalty=penalty)))
        tried.append((other, trainer.validator.on_dev(other)))
        log.info(f"Dev, with a length penalty of {penalty}: {tried[-1][1].scores}")
    return max(tried, key=lambda result: penalty_merit(result[1].scores, trainer.config.validate.metric))


def penalty_merit(scores: Scores, metric: str) -> float:
    """chrF++ favours recall, and so by itself would choose long output that costs more BLEU than it gains."""
    return scores.bleu if metric == "bleu" else scores.bleu + scores.chrf


def _whole_checkpoints(run: Path) -> list[Checkpoint]:
    whole = []
    for checkpoint in list_checkpoints(run):
        try:
            verify_checksums(checkpoint.path, skip="training")
            whole.append(checkpoint)
        except UserError as error:
            log.warning(f"leaving out a checkpoint: {error}")
    return whole


def write_summary(trainer: Trainer, reason: str, final: dict[str, Any] | None = None) -> None:
    progress, step, run = trainer.progress, trainer.step, Path(trainer.config.run.dir)
    leader = max(reversed(progress.history.validations), key=lambda validation: validation.merit, default=None)
    libraries = ("torch", "accelerate", "sentencepiece", "sacrebleu", "safetensors")
    summary = {
        "finished": final is not None,
        "stopped_by": reason,
        "step": progress.step,
        "epochs": step.feed.epochs,
        "best_step": leader and leader.step,
        "overfitting_since": progress.history.overfitting_since(),
        **(final or {}),
        "parameters": step.weights.count,
        "pairs": trainer.validator.data.report.kept,
        "seconds": progress.seconds,
        "hardware": {
            "device": step.hardware.name,
            "processes": trainer.team.size,
            "threads": torch.get_num_threads(),
            "precision": step.hardware.precision,
            "micro_tokens": step.micro_tokens,
            "step": "fast" if step.fast else "plain",
            "cuda_graphs": not trainer.team.any(not step.graphs)[0],
            "compiled": step.compiled,
        },
        "versions": {"nmt": nmt.__version__, "python": platform.python_version()} | {n: version(n) for n in libraries},
    }

    def write() -> None:
        with writing(run / SUMMARY_FILE):
            write_json(run / SUMMARY_FILE, summary)

    trainer.team.first(write)
