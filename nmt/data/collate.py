"""Building a batch from token ids, on the device that holds the corpus, without making the CPU wait for a GPU."""

import torch
from torch import Tensor

from nmt.data.batch import Batch, Sequences
from nmt.data.samplers import NO_PAIR, Rows
from nmt.data.store import Sentences, TokenStore


def collate(store: TokenStore, rows: Rows, device: torch.device) -> Batch:
    """Gather the tokens of these rows into a batch."""
    pairs = _send(torch.from_numpy(rows.pairs).contiguous(), store.source.tokens.device)
    source, _ = _fill(store.source, pairs, rows.source_width)
    target, places = _fill(store.target, pairs, rows.target_width)
    batch = Batch(source, target, store.target.tokens[places + 1].long())
    return batch.map(lambda tensor: _send(tensor, device))


def _fill(sentences: Sentences, pairs: Tensor, width: int) -> tuple[Sequences, Tensor]:
    """Lay each row's sentences end to end. Also returns each position's place in the store."""
    lengths = sentences.lengths[pairs] * (pairs != NO_PAIR)
    ends = lengths.cumsum(dim=1)
    columns = torch.arange(width, device=pairs.device).repeat(len(pairs), 1)
    non_padding = columns < ends[:, -1:]
    slots = torch.searchsorted(ends, columns, right=True) * non_padding
    positions = (columns - (ends - lengths).gather(1, slots)) * non_padding
    places = (sentences.starts[pairs].gather(1, slots) + positions) * non_padding
    return Sequences(sentences.tokens[places].long(), positions, (slots + 1) * non_padding), places


def _send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory is queued, so the host builds the next batch while the GPU works on this one."""
    return tensor.pin_memory().to(device, non_blocking=True) if tensor.is_cpu and device.type == "cuda" else tensor
