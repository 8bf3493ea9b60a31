"""Every older stored format, upgraded as it is read. No other file knows of one, and only the newest is written.

Each function takes what a file holds, in any format, and returns what the newest would hold. docs/format.md describes
that. A setting that is newer than a file needs nothing here, as long as its default means what the code did before.
"""

import re
from typing import Any

from nmt.config import parse_duration
from nmt.text.languages import language_name

Json = dict[str, Any]
_OF_ONE_LAUNCH = "run.dir", "run.max_time", "run.threads", "run.resume_from", "data.cache_dir"


def run_record(record: Json) -> Json:
    """run.json. Before format 3 a run did not keep its recipe, so the settings that it last ran with stand for it."""
    if "recipe" in record:
        return record
    settings = {"data.cleaning": 1} | record["settings"]
    recipe = {key: value for key, value in settings.items() if key not in _OF_ONE_LAUNCH}
    return record | {"settings": settings, "recipe": {"name": None, "settings": recipe}, "code": []}


def trainer_state(state: Json, own_recipe: Any) -> Json:
    """training.json, given the recipe in the run's record. Before format 3 the schedule's end was a setting there."""
    state = state | {"position": {"shard": 0, "shards": 1} | state["position"]}  # an epoch was planned whole
    if "schedule" in state:
        return state
    recipe = own_recipe["settings"]
    limits = {key: recipe.get(key) for key in ("train.max_updates", "train.max_epochs", "schedule.end")}
    limits["schedule.budget"] = recipe.get("schedule.budget") and parse_duration(recipe["schedule.budget"])
    if recipe["schedule.kind"] == "noam":
        limits["schedule.end"] = None
    limits = {key: value for key, value in limits.items() if value}

    totals = dict(state["totals"])
    loss, nll, correct = (totals.pop(name) for name in ("loss", "unsmoothed", "correct"))
    totals["sums"] = {"loss": loss, "cross_entropy": loss, "unsmoothed_loss": nll, "accuracy": correct}
    schedule = {"warmup": recipe["schedule.warmup"], "end": _end(limits), "limits": limits}
    return {"seconds_to_half_warmup": 0} | state | {"totals": totals, "schedule": schedule}


def _end(limits: Json) -> Json | None:
    """An end that `train.max_epochs` had set was a whole multiple of it. It stays at that update."""
    if not (end := limits.get("schedule.end")):
        return None
    if end == limits.get("train.max_updates"):
        return {"setting": "train.max_updates", "step": end}
    if "train.max_epochs" in limits and end % limits["train.max_epochs"] == 0:
        return {"setting": "train.max_epochs", "step": end}
    return {"setting": "schedule.end", "step": end}


def optimizer_state(tensors: dict[str, Any], trainer: Json) -> dict[str, Any]:
    """The training shards, given training.json as it is stored. Before format 3, AdamW had one count of its steps."""
    if "schedule" in trainer:
        return tensors
    names = [name.removeprefix("exp_avg.") for name in tensors if name.startswith("exp_avg.")]
    return tensors | {f"step.{name}": tensors["applied"] for name in names}


def export_info(card: str, languages: object, source_bos: bool) -> Json | None:
    """nmt.json, which an export in format 1 lacks: it describes itself only in its card. None for another's card."""
    longest = re.search(r"single sentences of up to (\d{1,3}|1000) pieces", card)
    if not (longest and "trained with anuvad-nmt" in card and isinstance(languages, list) and len(languages) > 1):
        return None
    source, *targets = map(str, languages)
    search = re.search(r"beam_size=(\d+), length_penalty=(\d+\.?\d*)", card)
    codes = {language_name(code): code for code in targets}
    tags = {"": targets[0]} if "A sentence may start with a tag" in card else {}
    for tag, language in re.findall(r"\\<(\S+)\\> \((.*?)\)", card.partition("start with a tag:")[2]):
        tags[tag.replace("\\", "")] = codes.get(language, targets[0])
    return {
        "model": {},
        "decode": {"beam": search[1], "length_penalty": search[2]} if search else {},
        "source_lang": source,
        "target_lang": targets[0],
        "source_bos": source_bos,
        "max_source_length": longest[1],
        "tags": tags,
    }
