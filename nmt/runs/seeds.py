"""Finding the runs that differ only by their seed."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from nmt.config import flagged
from nmt.runs.folder import RUN_FILE, RunFolder

_SEED_IN_NAME = re.compile(r"(?<![a-z])seed[-_=]?(\d+)", re.IGNORECASE)


def group_by_seed(systems: Sequence[Path]) -> list[list[Path]]:
    """Groups in their order. A run or its final model is known by its record, and anything else by its name."""
    groups: list[tuple[str, dict[int, Path]]] = []
    for system in systems:
        recipe, seed = _recipe_and_seed(system)
        alike = (seeds for other, seeds in groups if other == recipe and seed not in seeds)
        if (members := next(alike, None)) is None:
            groups.append((recipe, members := {}))
        members[seed] = system
    return [list(members.values()) for _, members in groups]


def group_names(groups: Sequence[Sequence[str]]) -> list[str]:
    """A name for each group, from those of its members."""
    names = [_shared_name(members) for members in groups]
    return [name if names.count(name) == 1 else members[0] for name, members in zip(names, groups, strict=True)]


def _recipe_and_seed(system: Path) -> tuple[str, int]:
    run = system.parent if system.name == "model" else system
    if not (run / RUN_FILE).is_file():
        named = _SEED_IN_NAME.search(str(system))
        return _SEED_IN_NAME.sub("seed", str(system)), int(named[1]) if named else 0
    record = RunFolder(run).record()
    settings = record.settings
    shaping = {key: settings[key] for key in flagged("affects_results") if key != "run.seed"}
    return json.dumps([record.data_digest, shaping], sort_keys=True), settings["run.seed"]


def _shared_name(members: Sequence[str]) -> str:
    """runs/small, for runs/small-seed1 and runs/small-seed2."""
    if len(members) == 1:
        return members[0]
    unseeded = {re.sub(rf"(?i)[-_./ ]*{_SEED_IN_NAME.pattern}", "", member).strip("-_ ") for member in members}
    if len(unseeded) == 1:
        return unseeded.pop() or members[0]
    start = os.path.commonprefix(members)  # noqa: RUF071, by characters is meant
    return re.sub(r"([-_./ ]+(seed|s)?[-_=]?)?\d*$", "", start) or members[0]
