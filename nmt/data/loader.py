"""The training data in order: update after update, epoch after epoch."""

from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch

from nmt.config import Config, corpus_specs
from nmt.data.augment import Augmenter
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.samplers import BucketedSampler, PackedSampler, Plan, Rows, TokenBudgetSampler, Update, packed_row_length
from nmt.data.store import TokenStore
from nmt.runtime.errors import UserError


def make_sampler(config: Config, store: TokenStore) -> TokenBudgetSampler:
    """The sampler that `train.sampler` names."""
    tokens, seed = config.train.update_tokens, config.run.seed
    weights = [corpus.weight for corpus in corpus_specs(config.data.train)]
    if config.train.sampler != "packed":
        return BucketedSampler(store, tokens, seed, weights, max_pairs=config.train.update_sentences)
    row_length = packed_row_length(config.data.max_length)
    if tokens < row_length:
        raise UserError(
            f"train.update_tokens={tokens} is less than one packed row of {row_length}. "
            "Raise it, or set train.sampler=bucketed."
        )
    return PackedSampler(store, tokens, seed, weights, row_length=row_length)


@dataclass(frozen=True)
class _Epoch:
    store: TokenStore
    sampler: TokenBudgetSampler
    plan: Plan


class TrainLoader:
    """Hands out the sampler's updates. Its whole state is two counters: the epoch, and the update within it.

    The next epoch is made on a thread while this one is trained on. `close` stops that.
    """

    def __init__(
        self,
        config: Config,
        store: TokenStore,
        device: torch.device,
        augmenter: Augmenter | None = None,
        epoch: int = 0,
    ) -> None:
        self.device = device
        self.epoch = epoch  # whole epochs done
        self.index = 0  # updates done in this one
        self._config = config
        self._stored = store
        self._augmenter = augmenter
        self._closed = False
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._begin(self._make(epoch))
        self._handed_out = self._tokens

    @property
    def updates_an_epoch(self) -> int:
        """The number of updates in this epoch. Packed or augmented epochs differ a little."""
        return len(self._current.plan)

    @property
    def epochs(self) -> float:
        """The epochs done so far, with the fraction of this one."""
        return self.epoch + self.index / self.updates_an_epoch

    def peek(self) -> Update:
        """The next update, without moving on."""
        self._handed_out = self._tokens
        return self._current.sampler.update(self._current.plan, self.index)

    def next_update(self) -> Update:
        """The next update. After an epoch's last, the next epoch begins."""
        update = self.peek()
        self.index += 1
        if self.index == self.updates_an_epoch:
            self.epoch, self.index = self.epoch + 1, 0
            self._begin(self._next.result())
        return update

    def micro_batches(self, rows: Rows, rank: int, world_size: int, micro_tokens: int) -> list[Rows]:
        """One rank's share of an update, in parts that fit its memory."""
        return self._current.sampler.micro_batches(rows, rank, world_size, micro_tokens)

    def collate(self, rows: Rows) -> Batch:
        """The tokens of rows of the update that was last handed out, on the device."""
        return collate(self._handed_out, rows, self.device)

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the loader."""
        return {"position": {"epoch": self.epoch, "index": self.index}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from where a checkpoint was saved."""
        position = state["position"]
        if position["epoch"] != self.epoch:
            self.epoch = position["epoch"]
            self._begin(self._make(self.epoch))
        self.index = position["index"]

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
