"""Settings that belong to the whole process. The command line tunes them for good; a library call puts them back."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from nmt.runtime.launcher import is_launched, share_of_cores

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # options of glibc's malloc


def tune_process() -> None:
    """Remove three hidden costs: denormal numbers, page faults and cuDNN's planning. Only a command may do this."""
    torch.set_flush_denormal(True)  # before any thread starts, so that they all inherit it
    torch.backends.cuda.enable_cudnn_sdp(False)
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is fresh memory from the kernel, which must be faulted in page by page.
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**30)
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # a thread's own arena ignores the two thresholds


def release_free_memory() -> None:
    """Give the heap's unused pages back. Batches of ever new shapes leave holes there that would only grow."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def use_threads(threads: int | None) -> None:
    """Compute on this many threads. With None, a launcher's processes share out the cores."""
    if threads is None and is_launched() and torch.get_num_threads() == 1:
        # A launcher asks for one thread a process, however many cores that leaves idle.
        threads = share_of_cores()
    if threads:
        torch.set_num_threads(threads)


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """cuDNN's attention plans anew for each shape, and decoding has a new shape at each step."""
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


@contextmanager
def restoring_torch(device: torch.device) -> Iterator[None]:
    """After the block, torch has the threads and the random state that it had before."""
    threads = torch.get_num_threads()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        torch.set_num_threads(threads)
