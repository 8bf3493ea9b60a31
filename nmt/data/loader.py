"""The training data in order: update after update, shard after shard, epoch after epoch."""

from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from nmt.config import Config, corpus_specs
from nmt.data.augment import Augmenter
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.epoch_shards import count_shards, draw_shard
from nmt.data.likeness import resampled
from nmt.data.prepare import Prepared
from nmt.data.samplers import Plan, Rows, TokenBudgetSampler, Update, make_sampler
from nmt.data.store import TokenStore


@dataclass(frozen=True)
class _ReadyShard:
    store: TokenStore  # its pairs, augmented
    sampler: TokenBudgetSampler
    plan: Plan


class TrainLoader:
    """Hands out the sampler's updates, from the start or from where a checkpoint's `state` was saved.

    The next shard is made on a thread while this one is trained on. `close` stops that.
    """

    def __init__(
        self, config: Config, data: Prepared, device: torch.device, state: dict[str, Any] | None = None
    ) -> None:
        start = {"epoch": 0, "shard": 0, "index": 0, "shards": count_shards(len(data.train))}
        position = state["position"] if state else start
        self.device = device
        self.epoch: int = position["epoch"]  # complete epochs so far
        self.shard: int = position["shard"]  # complete shards so far in this epoch
        self.index: int = position["index"]  # updates done in this shard
        self._shards: int = position["shards"]  # in an epoch
        self._updates: int = state["step"] if state else 0  # done in all
        self._config = config
        self._data = data
        self._lexical_table = (
            data.lexical_table.to(device) if data.lexical_table and config.train.guided_alignment else None
        )
        self._augmenter = Augmenter(config, data)
        self._closed = False
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._next: Future[_ReadyShard] | None = None

    @property
    def updates_an_epoch(self) -> int:
        """About how many updates an epoch has."""
        return round(self._shards * self._updates_a_shard)

    @property
    def epochs(self) -> float:
        """The epochs done so far, with the fraction of this one."""
        return self.epoch + (self.shard + self.index / len(self._current.plan)) / self._shards

    @property
    def sampler(self) -> TokenBudgetSampler:
        """The current shard's sampler."""
        return self._current.sampler

    def updates_to_finish(self, epochs: int) -> int:
        """How many updates this many epochs take. It is an estimate until their last shard has begun."""
        shards_left = epochs * self._shards - self._number
        if shards_left <= 0:
            return self._updates - self.index + round(shards_left * self._updates_a_shard)
        return self._updates_by_end_of_shard + round((shards_left - 1) * self._updates_a_shard)

    def peek(self) -> Update:
        """The next update, without moving on."""
        self._handed_out = self._current.store
        return self._current.sampler.update(self._current.plan, self.index)

    def next_update(self) -> Update:
        """The next update. After a shard's last, the next shard begins."""
        update = self.peek()
        self._next = self._next or self._worker.submit(self._make, self._number + 1)
        self._updates += 1
        self.index += 1
        if self.index == len(self._current.plan):
            self.epoch, self.shard = divmod(self._number + 1, self._shards)
            self.index = 0
            del self._current
        return update

    def collate(self, rows: Rows) -> Batch:
        """The tokens of rows of the update that was last handed out, on the device."""
        batch = collate(self._handed_out, rows, self.device)
        return replace(batch, alignment=self._lexical_table.alignment(batch)) if self._lexical_table else batch

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the loader."""
        return {"position": {"epoch": self.epoch, "shard": self.shard, "index": self.index, "shards": self._shards}}

    def close(self) -> None:
        """Give up the shard that is being made."""
        self._closed = True
        self._worker.shutdown(cancel_futures=True)

    @property
    def _number(self) -> int:
        return self.epoch * self._shards + self.shard

    @property
    def _updates_by_end_of_shard(self) -> int:
        return self._updates - self.index + len(self._current.plan)

    @property
    def _updates_a_shard(self) -> float:
        """The mean so far. Shards differ a little, by their pairs, their augmentation and their packing."""
        return self._updates_by_end_of_shard / (self._number + 1)

    @cached_property
    def _current(self) -> _ReadyShard:
        ready = self._next.result() if self._next else self._make(self._number)
        self._next = None
        return replace(ready, store=ready.store.to(self.device)) if self._config.data.on_device else ready

    def _make(self, number: int) -> _ReadyShard:
        settings, seed = self._config.data, self._config.run.seed
        weights = [corpus.weight for corpus in corpus_specs(settings.train)]
        shard = draw_shard(self._data.train.corpora, weights, seed, number, self._shards)
        if self._data.likeness is not None:
            shard = resampled(shard, self._data.likeness, settings.like_dev, seed)
        store = self._augmenter.pairs_of(shard, self._require_open)
        sampler = make_sampler(self._config, store, shard.weights)
        return _ReadyShard(store, sampler, sampler.plan(number))

    def _require_open(self) -> None:
        if self._closed:
            raise CancelledError
