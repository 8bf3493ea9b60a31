"""The training data in order. Its position is two counters: the epoch, and the update within it."""

from dataclasses import dataclass

import torch

from nmt.config import Config, listed
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.samplers import Plan, Rows, Sampler, Update, packed_row_length
from nmt.data.store import TokenStore
from nmt.errors import UserError


@dataclass
class Position:
    epoch: int = 0  # whole epochs done
    index: int = 0  # updates done in this one


def make_sampler(config: Config, store: TokenStore) -> Sampler:
    train = config.train
    row_length = packed_row_length(config.data.max_length) if train.sampler == "packed" else None
    if row_length and train.update_tokens < row_length:
        raise UserError(
            f"train.update_tokens={train.update_tokens} is less than one packed row of {row_length}. "
            "Raise it, or set train.sampler=bucketed."
        )
    weights = [corpus.weight for corpus in listed(config.data.train)]
    return Sampler(store, train.update_tokens, config.run.seed, train.update_sentences, row_length, weights)


class Feed:
    def __init__(self, config: Config, store: TokenStore, device: torch.device, position: Position) -> None:
        self.sampler, self.position, self.device = make_sampler(config, store), position, device
        self._store = store.to(device) if config.data.on_device else store
        self._plan: Plan = self.sampler.plan(position.epoch)
        epochs, schedule = config.train.max_epochs, config.schedule
        ends = config.train.max_updates, epochs and epochs * len(self._plan), schedule.kind == "linear" and schedule.end
        self.last_update = min(filter(None, ends), default=None)  # about: packed epochs differ a little in length

    @property
    def updates_an_epoch(self) -> int:
        return len(self._plan)

    @property
    def epochs(self) -> float:
        return self.position.epoch + self.position.index / len(self._plan)

    @property
    def first_update(self) -> Update:
        """This epoch's first, for trials that must not move the position."""
        return self.sampler.update(self._plan, 0)

    def next(self) -> Update:
        update = self.sampler.update(self._plan, self.position.index)
        self.position.index += 1
        if self.position.index == len(self._plan):
            self.position.epoch, self.position.index = self.position.epoch + 1, 0
            self._plan = self.sampler.plan(self.position.epoch)
        return update

    def batch(self, rows: Rows) -> Batch:
        return collate(self._store, rows, self.device)
