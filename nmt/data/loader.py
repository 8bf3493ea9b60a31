"""The training data in order: update after update, epoch after epoch."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

from nmt.config import Config
from nmt.data.augment import Augmenter
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.samplers import Plan, Rows, TokenBudgetSampler, Update, make_sampler
from nmt.data.store import TokenStore


@dataclass(frozen=True)
class _Epoch:
    store: TokenStore
    sampler: TokenBudgetSampler
    plan: Plan


class TrainLoader:
    """Hands out the sampler's updates, from the start or from where a checkpoint's `state` was saved.

    The next epoch is made on a thread while this one is trained on. `close` stops that.
    """

    def __init__(
        self,
        config: Config,
        store: TokenStore,
        device: torch.device,
        augmenter: Augmenter | None = None,
        state: dict[str, Any] | None = None,
    ) -> None:
        self.device = device
        self.epoch: int = state["position"]["epoch"] if state else 0  # whole epochs done
        self.index: int = state["position"]["index"] if state else 0  # updates done in this one
        self._updates: int = state["step"] if state else 0  # done in all
        self._config = config
        self._stored = store
        self._augmenter = augmenter
        self._closed = False
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._begin(self._make(self.epoch))
        self._handed_out = self._tokens

    @property
    def updates_an_epoch(self) -> int:
        """The number of updates in this epoch. Packed or augmented epochs differ a little."""
        return len(self._current.plan)

    @property
    def epochs(self) -> float:
        """The epochs done so far, with the fraction of this one."""
        return self.epoch + self.index / self.updates_an_epoch

    @property
    def sampler(self) -> TokenBudgetSampler:
        """This epoch's."""
        return self._current.sampler

    def updates_to_finish(self, epochs: int) -> int:
        """How many updates so many epochs take in all. Later epochs are taken to be as long as this one."""
        return self._updates - self.index + (epochs - self.epoch) * self.updates_an_epoch

    def peek(self) -> Update:
        """The next update, without moving on."""
        self._handed_out = self._tokens
        return self._current.sampler.update(self._current.plan, self.index)

    def next_update(self) -> Update:
        """The next update. After an epoch's last, the next epoch begins."""
        update = self.peek()
        self._updates += 1
        self.index += 1
        if self.index == self.updates_an_epoch:
            self.epoch, self.index = self.epoch + 1, 0
            self._begin(self._next.result())
        return update

    def collate(self, rows: Rows) -> Batch:
        """The tokens of rows of the update that was last handed out, on the device."""
        return collate(self._handed_out, rows, self.device)

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the loader."""
        return {"position": {"epoch": self.epoch, "index": self.index}}

    def close(self) -> None:
        """Give up the epoch that is being made."""
        self._closed = True
        self._worker.shutdown(cancel_futures=True)

    def _begin(self, epoch: _Epoch) -> None:
        self._current = epoch
        self._tokens = epoch.store.to(self.device) if self._config.data.on_device else epoch.store
        self._next = self._worker.submit(self._make, self.epoch + 1)

    def _make(self, epoch: int) -> _Epoch:
        store = self._augmenter.epoch(epoch, self._require_open) if self._augmenter else self._stored
        self._require_open()
        sampler = make_sampler(self._config, store)
        return _Epoch(store, sampler, sampler.plan(epoch))

    def _require_open(self) -> None:
        if self._closed:
            raise CancelledError
