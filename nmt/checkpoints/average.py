"""The mean of several checkpoints' weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import best, list_checkpoints
from nmt.runtime.errors import UserError


def average(folders: Sequence[Path]) -> SavedModel:
    """Holds one checkpoint at a time beside the running sum, so memory does not grow with their number."""
    last = SavedModel.read(folders[-1])
    sums: dict[str, Tensor] = {name: weight.to(torch.float64) for name, weight in last.weights.items()}
    last, steps = replace(last, weights={}), list(last.info.steps)
    for folder in folders[:-1]:
        other = SavedModel.read(folder)
        shapes = [{name: weight.shape for name, weight in weights.items()} for weights in (other.weights, sums)]
        if shapes[0] != shapes[1] or not other.tokenizers.same_as(last.tokenizers):
            raise UserError(f"{folder} and {folders[-1]} are different models. Average the checkpoints of one run.")
        for name, total in sums.items():
            total += other.weights[name]
        steps += other.info.steps
        del other
    info = replace(last.info, steps=tuple(sorted(steps)), scheduled=False, merit=None)
    return SavedModel(info, last.tokenizers, {name: (sums.pop(name) / len(folders)).float() for name in list(sums)})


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
