"""How many tokens a micro-batch may hold."""

from collections.abc import Callable

import torch

from nmt.data.batch import Batch

_PROBE_TOKENS = 4096  # also the micro-batch on a CPU, where a larger one is no faster


def is_out_of_memory(error: Exception) -> bool:
    """Whether the error says that memory ran out, on a GPU or on the host."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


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
    return 2 ** (fitting.bit_length() - 1)  # rounded down to a power of two, so that each start finds the same
