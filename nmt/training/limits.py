"""How long a run is: by updates, by epochs, or by the end of its learning-rate schedule."""

from dataclasses import dataclass

from nmt.config import TrainSettings
from nmt.data.loader import TrainLoader
from nmt.training.optim.lr_scheduler import Scheduler


@dataclass(frozen=True)
class RunLimits:
    """The limits that are set. It asks the loader and the scheduler each time, so it is never out of date."""

    settings: TrainSettings
    loader: TrainLoader
    scheduler: Scheduler

    @property
    def last_update(self) -> int | None:
        """About where the run will end, or None if nothing limits it. Packed epochs differ a little in length."""
        limits = [self.settings.max_updates, self.scheduler.end]
        if self.settings.max_epochs:
            limits.append(self.settings.max_epochs * self.loader.updates_an_epoch)
        return min((limit for limit in limits if limit), default=None)

    def reached(self, step: int) -> str | None:
        """The name of the setting that ends the run at this step, if any does."""
        if self.settings.max_updates and step >= self.settings.max_updates:
            return "train.max_updates"
        if self.settings.max_epochs and self.loader.epoch >= self.settings.max_epochs:
            return "train.max_epochs"
        if self.scheduler.end and step >= self.scheduler.end:
            return "schedule.end"
        return None
