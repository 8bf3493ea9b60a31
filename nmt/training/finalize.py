"""The end of a launch: its summary, and the final model, which is whichever candidate does best on dev."""

import platform
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from nmt.checkpoints.average import average
from nmt.checkpoints.checksums import verify_checksums
from nmt.checkpoints.contents import new_model_folder
from nmt.checkpoints.folder import TRAINING_STATE, SavedModel
from nmt.checkpoints.info import Scores, read_info
from nmt.checkpoints.retention import Checkpoint, best, last_scheduled, list_checkpoints, parent_path, prune
from nmt.config import CheckpointSettings, Config, DecodeSettings, parse_size
from nmt.convert.card import write_own_card
from nmt.data.prepare import Prepared
from nmt.runs.folder import RunFolder
from nmt.runs.logs import Translations
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.runtime.storage import writing
from nmt.runtime.version import code_version
from nmt.training.distributed import Distributed
from nmt.training.trainer import Trainer
from nmt.training.validation import DevResult, Validator

_LENGTH_PENALTIES = {0.6, 1.0, 1.4, 1.8}
_LIBRARIES = "torch", "accelerate", "sentencepiece", "sacrebleu", "safetensors"


@dataclass(frozen=True)
class FinalModel:
    """How the final model scored."""

    scores: dict[str, Scores]  # on dev, and on test if there is a test set
    summary: dict[str, Any]  # its part of summary.json


def keep_parent(config: Config, parent: SavedModel, validator: Validator, distributed: Distributed) -> None:
    """Save the model before the first update, as a candidate for the final model or as LoRA's frozen weights."""
    if config.validate.parent:
        log.info(f"Dev, parent: {validator.on_dev(parent)}")

    def write() -> None:
        folder = parent_path(Path(config.run.dir))
        with writing(folder), new_model_folder(folder) as temporary:
            at_step_zero = replace(parent, info=replace(parent.info, steps=(0,)))
            at_step_zero.write(temporary, parse_size(config.checkpoint.shard_size))

    distributed.on_main(write)


def write_final_model(config: Config, step: int, validator: Validator, distributed: Distributed) -> FinalModel:
    """Choose the final model on the whole dev set, write it to `model/`, and score it on the test set."""
    run, metric = Path(config.run.dir), config.validate.metric
    checkpoints = distributed.on_main(lambda: _complete_checkpoints(run))
    candidates = _candidates(checkpoints, config.checkpoint)
    if kind := distributed.on_main(lambda: _kind_to_keep(run, step, checkpoints)):
        candidates = {kind: SavedModel.read(run / "model")}
    elif distributed.on_main(lambda: _has_earlier_model(run, step)):
        candidates["earlier"] = SavedModel.read(run / "model")
    if config.validate.parent and "parent" not in candidates and parent_path(run).is_dir():
        candidates["parent"] = SavedModel.read(parent_path(run))
    candidates = {kind: _with_decode(model, config.decode) for kind, model in candidates.items()}
    results = {kind: validator.on_dev(model) for kind, model in candidates.items()}
    for kind, result in results.items():
        steps = ", ".join(map(str, candidates[kind].info.steps))
        log.info(f"Dev, {kind} (update {steps}): {result}")
    chosen = max(results, key=lambda kind: (results[kind].score(metric), -results[kind].loss))
    model, dev = candidates[chosen], results[chosen]
    if chosen == "parent" and distributed.rank == 0:
        log.warning(
            f"training did not improve the dev {metric}, so the parent is the final model. Try a lower schedule.peak."
        )
    if config.validate.tune_length_penalty:
        model, dev = _tune_length_penalty(model, dev, validator, metric)

    # The model is written before the test set is translated, in case time runs out.
    scores = {"dev": dev.scores}
    distributed.on_main(lambda: write_model(config, model, scores, Translations("dev", step, dev.sentences)))
    log.info(f"Wrote the {chosen} model to {run / 'model'}")
    if test := validator.on_test(model):
        scores["test"], sentences = test
        by_set = validator.by_test_set(sentences)
        scores |= {f"test/{name}": found for name, found in by_set.items()}
        on_test = Translations("test", step, sentences)
        distributed.on_main(lambda: write_model(config, model, scores, on_test, same_weights=True))

    summary: dict[str, Any] = {
        "model": {"kind": chosen, "steps": model.info.steps, "length_penalty": model.info.decode.length_penalty},
        "dev": dev.summary(),
        "test": asdict(scores["test"]) if test else None,
    }
    if test and by_set:
        summary["test_sets"] = {name: asdict(found) for name, found in by_set.items()}
    if "average" in results:
        summary["average"] = {"steps": candidates["average"].info.steps, **results["average"].summary()}
    if "parent" in results:
        summary["parent"] = results["parent"].summary()
    return FinalModel(scores, summary)


def write_summary(config: Config, data: Prepared, trainer: Trainer, reason: str, final: dict[str, Any] | None) -> None:
    """Write summary.json. `final` describes the final model, and is None if the run stopped short."""
    updater, code = trainer.updater, code_version()
    (any_without_graphs,) = trainer.distributed.any(not updater.graphs)
    learning, frozen = updater.model.count_parameters()
    versions = {"nmt": code["version"], "commit": code["commit"], "python": platform.python_version()}
    summary = {
        "finished": final is not None,
        "stopped_by": reason,
        "step": trainer.step,
        "last_step": trainer.schedule.last_step,
        "epochs": trainer.loader.epochs,
        "best_step": trainer.early_stopping.best_step(),
        "overfitting_since": trainer.early_stopping.overfitting_since(),
        **(final or {}),
        "parameters": frozen if config.train.lora_rank else learning + frozen,  # LoRA's adapters are merged
        "pairs": data.report.kept,
        "seconds": asdict(trainer.metrics.seconds),
        "hardware": {
            "device": updater.hardware.name,
            "processes": trainer.distributed.world_size,
            "threads": torch.get_num_threads(),
            "precision": updater.hardware.precision,
            "micro_tokens": updater.micro_tokens,
            "step": "plain" if updater.why_plain else "fast",
            "cuda_graphs": not any_without_graphs,
            "compiled": updater.compiled,
        },
        "versions": versions | {library: version(library) for library in _LIBRARIES},
    }
    trainer.distributed.on_main(lambda: RunFolder(Path(config.run.dir)).write_summary(summary))


def length_penalty_score(scores: Scores, metric: str) -> float:
    """The score that chooses a length penalty. chrF++ alone favors long output, which lowers BLEU."""
    return scores.bleu if metric == "bleu" else scores.bleu + scores.chrf


def _complete_checkpoints(run: Path) -> list[Checkpoint]:
    complete = []
    for checkpoint in list_checkpoints(run):
        try:
            verify_checksums(checkpoint.path, skip=TRAINING_STATE)
            complete.append(checkpoint)
        except UserError as error:
            log.warning(f"leaving out a checkpoint: {error}")
    return complete


def _candidates(checkpoints: list[Checkpoint], settings: CheckpointSettings) -> dict[str, SavedModel]:
    recent = last_scheduled(checkpoints, max(1, min(settings.average, settings.keep)))
    best_or_newest = (best(checkpoints, 1) or recent)[-1]
    candidates = {"best": SavedModel.read(best_or_newest.path)}
    if len(recent) > 1:
        candidates["average"] = average([checkpoint.path for checkpoint in recent])
    return candidates


def _kind_to_keep(run: Path, step: int, checkpoints: list[Checkpoint]) -> str | None:
    """A final model of this very update is kept if its checkpoints are gone, since it could not be made again."""
    summary = RunFolder(run).summary()
    if not ("model" in summary and summary["step"] == step and (run / "model").is_dir()):
        return None
    steps = read_info(run / "model").steps
    if summary["model"]["kind"] == "earlier":
        return None
    if set(steps) <= {checkpoint.step for checkpoint in checkpoints} | ({0} if parent_path(run).is_dir() else set()):
        return None
    return "parent" if steps == (0,) else "average" if len(steps) > 1 else "best"


def _has_earlier_model(run: Path, step: int) -> bool:
    """Whether `model/` is from before the run was made longer. It is replaced only by one that does as well on dev."""
    summary = RunFolder(run).summary()
    if "model" in summary and summary["step"] == step and summary["model"]["kind"] != "earlier":
        return False
    try:
        verify_checksums(run / "model")
    except UserError:
        return False
    return True


def _with_decode(model: SavedModel, decode: DecodeSettings) -> SavedModel:
    return replace(model, info=replace(model.info, decode=decode))


def _tune_length_penalty(
    model: SavedModel, dev: DevResult, validator: Validator, metric: str
) -> tuple[SavedModel, DevResult]:
    """The penalty that scores best on dev becomes the model's default. A tie goes to the recipe's."""
    best_model, best_dev = model, dev
    for penalty in sorted(_LENGTH_PENALTIES - {model.info.decode.length_penalty}):
        other = _with_decode(model, replace(model.info.decode, length_penalty=penalty))
        result = validator.on_dev(other)
        log.info(f"Dev, with a length penalty of {penalty}: {result.scores}")
        if length_penalty_score(result.scores, metric) > length_penalty_score(best_dev.scores, metric):
            best_model, best_dev = other, result
    return best_model, best_dev


def write_model(
    config: Config, model: SavedModel, scores: dict[str, Scores], translations: Translations, same_weights: bool = False
) -> None:
    """Write the run's `model/` with its scores, and the translations that the last of them is for.

    If the folder has the `same_weights` already, they do not take their disk space a second time.
    """
    run, settings = Path(config.run.dir), config.checkpoint
    prune(run, settings.keep, settings.keep_best)  # a kill may have cut the last pruning short
    info = replace(model.info, scheduled=False, before_decay=False, merit=None, scores=scores)
    with writing(run / "model"), new_model_folder(run / "model") as temporary:
        replace(model, info=info).write(
            temporary, parse_size(settings.shard_size), run / "model" if same_weights else None
        )
        write_own_card(replace(model, info=info), temporary)
    translations.write(run)
