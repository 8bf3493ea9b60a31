"""Where a linear schedule ends: choosing that for a new run, and moving it when a run is made longer."""

from typing import Any

from nmt.config import Config, parse_duration
from nmt.runtime.errors import UserError
from nmt.runtime.logging import log
from nmt.training.metrics import Seconds
from nmt.training.optim.lr_scheduler import make_scheduler
from nmt.training.time_budget import end_within_budget


def first_end(config: Config, updates_an_epoch: int) -> int:
    """The earlier of a new run's limits. One within the warm-up is a trial of a longer run, and sets no end."""
    limits = _limits(config.flat(), updates_an_epoch).values()
    warmup = config.schedule.warmup
    if max(limits) <= warmup:
        raise UserError(f"the run ends at update {min(limits)}, within schedule.warmup={warmup}. Shorten that.")
    return min(limit for limit in limits if limit > warmup)


def later_end(config: Config, stored: dict[str, Any], updates_an_epoch: int, step: int, seconds: Seconds) -> int:
    """The end of a resumed run: the stored one, unless `schedule.end`, the budget or a limit has been raised.

    `config` is what the user now asks for, and `stored` what the run last went by.
    """
    end = stored["schedule.end"]
    if config.schedule.end and config.schedule.end > end:
        return config.schedule.end
    old, new = _limits(stored, updates_an_epoch), _limits(config.flat(), updates_an_epoch)
    budget, old_budget = config.schedule.budget, stored["schedule.budget"]
    budget_raised = budget and (not old_budget or parse_duration(budget) > parse_duration(old_budget))
    limit_raised = any(limit > old.get(name, 0) for name, limit in new.items())
    ended_by_limit = end in old.values()
    limit_removed = any(limit == end and name not in new for name, limit in old.items())

    candidates = []
    if budget_raised or limit_raised or (limit_removed and not config.schedule.end):
        candidates = list(new.values())
        if budget and (budget_raised or ended_by_limit):
            by_budget = end_within_budget(step, parse_duration(budget) - seconds.total, seconds.updates / step)
            if budget_raised or by_budget > end:
                candidates.append(by_budget)
    return max(end, min(candidates, default=end))


def announce_end(config: Config, asked: Config, stored: dict[str, Any], step: int) -> None:
    """Say what a moved end does to the learning rate, or why the end stays though other settings were given."""
    old_end, end = stored["schedule.end"], config.schedule.end
    assert end
    if end != old_end:
        scheduler = make_scheduler(config.schedule, config.model.width)
        before = make_scheduler(config.updated({"schedule.end": old_end}).schedule, config.model.width)
        log.info(
            f"The cool-down now ends at update {end}, not {old_end}. The learning rate goes from "
            f"{before.learning_rate(step):.3g} to {scheduler.learning_rate(step + 1):.3g}, as in a run of that length, "
            "and then falls to zero. The loss may rise at first."
        )
    elif asked.schedule.end and asked.schedule.end < end:
        log.info(f"The cool-down still ends at update {end}, since schedule.end={asked.schedule.end} cannot shorten it")
    elif asked.schedule.budget != stored["schedule.budget"]:
        log.warning(
            f"the cool-down still ends at update {end}. A budget cannot shorten it, "
            "or make it longer than train.max_updates and train.max_epochs allow."
        )


def _limits(settings: dict[str, Any], updates_an_epoch: int) -> dict[str, int]:
    """The limits that are set, in updates."""
    units = {"train.max_updates": 1, "train.max_epochs": updates_an_epoch}
    return {name: settings[name] * unit for name, unit in units.items() if settings[name]}
