"""Finding the runs that differ only by their seed."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from nmt.runs.folder import RUN_FILE, stored_record

# These say where and how fast a run went. The digest stands for its corpora.
_NO_DIFFERENCE = (
    *("run.seed", "run.dir", "run.max_time", "run.threads", "run.resume_from", "log.", "checkpoint.every_time"),
    *("data.train", "data.dev", "data.test", "data.cache_dir", "data.on_device", "train.micro_tokens"),
)


def group_by_seed(systems: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Each group's name and members, in their order. Anything but a run or its final model is a group by itself."""
    groups: list[tuple[str | None, dict[int, Path]]] = []
    for system in systems:
        recipe, seed = _recipe_and_seed(system)
        alike = (seeds for other, seeds in groups if recipe and other == recipe and seed not in seeds)
        if (members := next(alike, None)) is None:
            groups.append((recipe, members := {}))
        members[seed] = system
    paths = [list(members.values()) for _, members in groups]
    names = [_shared_name(members) for members in paths]
    return [(name if names.count(name) == 1 else str(one[0]), one) for name, one in zip(names, paths, strict=True)]


def _recipe_and_seed(system: Path) -> tuple[str | None, int]:
    run = system.parent if system.name == "model" else system
    if not (run / RUN_FILE).is_file():
        return None, 0
    record = stored_record(run)
    settings = record.all_settings
    shaping = {key: value for key, value in settings.items() if not _makes_no_difference(key)}
    return json.dumps([record.data_digest, shaping], sort_keys=True), settings["run.seed"]


def _makes_no_difference(key: str) -> bool:
    return key in _NO_DIFFERENCE or f"{key.partition('.')[0]}." in _NO_DIFFERENCE


def _shared_name(members: list[Path]) -> str:
    """runs/small, for runs/small-seed1 and runs/small-seed2."""
    if len(members) == 1:
        return str(members[0])
    start = os.path.commonprefix([str(member) for member in members])  # noqa: RUF071, by characters is meant
    return re.sub(r"([-_./ ]+(seed|s)?[-_=]?)?\d*$", "", start) or str(members[0])
