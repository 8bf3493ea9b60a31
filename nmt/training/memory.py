"""What fits in memory: the model, and how many tokens in a micro-batch."""

from collections.abc import Callable

import psutil
import torch

from nmt.data.batch import Batch
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError

_PROBE_TOKENS = 4096  # also the micro-batch on a CPU, where a larger one is no faster


def require_memory(model: Transformer, device: torch.device) -> None:
    """Refuse a model that is too large to train in this memory, before the operating system kills the process."""
    learning, frozen = model.count_parameters()
    needed = 16 * learning + 4 * frozen  # a weight and, if it learns, its gradient and Adam's two moments
    if device.type == "cuda":
        _free, available = torch.cuda.mem_get_info(device)
    else:
        available = psutil.virtual_memory().total + psutil.swap_memory().total
    if needed > available:
        raise UserError(
            f"a model of {learning + frozen:,} parameters needs {needed / 2**30:,.1f} GiB of memory to train, "
            f"but only {available / 2**30:,.1f} GiB are available. Lower model.width, model.feed_forward or the "
            "numbers of layers, "
            "or use train.freeze or train.lora_rank."
        )


def tokens_that_fit(forward_and_backward: Callable[[Batch], object], width: int, device: torch.device) -> int:
    """Measure a batch of the longest rows, and scale it up to two thirds of the free memory."""
    if device.type == "cpu":
        return _PROBE_TOKENS
    probe = Batch.filled(_PROBE_TOKENS // width, width, 1, device)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    free, _total = torch.cuda.mem_get_info(device)
    before = torch.cuda.memory_allocated(device)
    try:
        forward_and_backward(probe)
    except torch.OutOfMemoryError:
        return _PROBE_TOKENS // 2
    bytes_a_token = (torch.cuda.max_memory_allocated(device) - before) / probe.labels.numel()
    fitting = max(width, int(free * 2 / 3 / bytes_a_token))
    return 2 ** (fitting.bit_length() - 1)  # rounded down to a power of two, so that every launch agrees
