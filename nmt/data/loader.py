"""The training data in order: update after update, epoch after epoch."""

from typing import Any

import torch

from nmt.config import Config, corpus_specs
from nmt.data.batch import Batch
from nmt.data.collate import collate
from nmt.data.samplers import BucketedSampler, PackedSampler, Rows, TokenBudgetSampler, Update, packed_row_length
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


class TrainLoader:
    """Hands out the sampler's updates. Its whole state is two counters: the epoch, and the update within it."""

    def __init__(self, config: Config, store: TokenStore, device: torch.device) -> None:
        self.device = device
        self.epoch = 0  # whole epochs done
        self.index = 0  # updates done in this one
        self._sampler = make_sampler(config, store)
        self._store = store.to(device) if config.data.on_device else store
        self._plan = self._sampler.plan(self.epoch)

    @property
    def updates_an_epoch(self) -> int:
        """The number of updates in this epoch. Packed epochs differ a little."""
        return len(self._plan)

    @property
    def epochs(self) -> float:
        """The epochs done so far, with the fraction of this one."""
        return self.epoch + self.index / len(self._plan)

    def peek(self) -> Update:
        """The next update, without moving on."""
        return self._sampler.update(self._plan, self.index)

    def next_update(self) -> Update:
        """The next update. After an epoch's last, the next epoch is planned."""
        update = self.peek()
        self.index += 1
        if self.index == len(self._plan):
            self._go_to(self.epoch + 1, index=0)
        return update

    def micro_batches(self, rows: Rows, rank: int, world_size: int, micro_tokens: int) -> list[Rows]:
        """One rank's share of an update, in parts that fit its memory."""
        return self._sampler.micro_batches(rows, rank, world_size, micro_tokens)

    def collate(self, rows: Rows) -> Batch:
        """The tokens of these rows, on the device."""
        return collate(self._store, rows, self.device)

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint keeps of the loader."""
        return {"position": {"epoch": self.epoch, "index": self.index}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from where a checkpoint was saved."""
        self._go_to(**state["position"])

    def _go_to(self, epoch: int, index: int) -> None:
        if epoch != self.epoch:
            self._plan = self._sampler.plan(epoch)
        self.epoch, self.index = epoch, index
