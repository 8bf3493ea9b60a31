"""The mean of several checkpoints' weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import best, list_checkpoints
from nmt.runtime.errors import UserError


def average(folders: Sequence[Path]) -> SavedModel:
    """The mean of models, read one at a time, so that memory does not grow with their number.

    Give the oldest first, since a run that is training prunes that one next. The last one's description is kept,
    and so are its integer buffers.
    """
    sums: dict[str, Tensor] = {}
    steps: list[int] = []
    tokenizers = None
    for folder in folders:
        model = SavedModel.read(folder)
        if tokenizers is None:
            sums = {name: torch.zeros_like(weight, dtype=torch.float64) for name, weight in model.weights.items()}
        elif _shapes(model.weights) != _shapes(sums) or not model.tokenizers.same_as(tokenizers):
            raise UserError(f"{folders[0]} and {folder} are different models. Average the checkpoints of one run.")
        for name, total in sums.items():
            total += model.weights[name]
        steps += model.info.steps
        info, tokenizers, seen = model.info, model.tokenizers, model.seen
        counts = {name: weight for name, weight in model.weights.items() if not weight.is_floating_point()}
        del model
    assert tokenizers, "there is nothing to average"
    info = replace(info, steps=tuple(sorted(steps)), scheduled=False, before_decay=False, merit=None)
    means = {name: (sums.pop(name) / len(folders)).float() for name in list(sums)}
    return SavedModel(info, tokenizers, means | counts, seen)


def _shapes(weights: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: weight.shape for name, weight in weights.items()}


def choose(run: Path, count: int, by_score: bool) -> list[Path]:
    """The last or the best `count` checkpoints of a run, oldest first."""
    checkpoints = list_checkpoints(run)
    if not checkpoints:
        raise UserError(f"{run} has no checkpoints. Give a run's folder: the one that holds checkpoints/.")
    chosen = best(checkpoints, count) if by_score else checkpoints[-count:]
    if len(chosen) < count:
        kind, setting = ("validated checkpoints", "keep_best") if by_score else ("checkpoints", "keep")
        raise UserError(
            f"{run} has {len(chosen)} {kind}, not {count}. Ask for fewer, or train with a higher checkpoint.{setting}."
        )
    return sorted(checkpoint.path for checkpoint in chosen)
