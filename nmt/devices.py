"""Setting up the processor that this process computes on."""

import ctypes
import os
import platform
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from nmt.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
_MOST_WORKERS = 4  # they share one interpreter lock


def set_up_cpu(threads: int | None = None) -> None:
    """Choose the number of threads, and remove two hidden costs: denormal numbers and page faults."""
    torch.set_flush_denormal(True)  # first, so that the threads started below inherit it
    if threads is None and "LOCAL_WORLD_SIZE" in os.environ and torch.get_num_threads() == 1:
        # The launcher asks for one thread a process, however many cores that leaves idle.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = max(1, cores // int(os.environ["LOCAL_WORLD_SIZE"]))
    if threads:
        torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is fresh memory from the kernel, which must be faulted in page by page.
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**30)
        ctypes.CDLL(None).mallopt(most_arenas, 1)  # a thread's own arena ignores the two thresholds


def release_free_memory() -> None:
    """Give the heap's unused pages back. Batches of ever new shapes leave holes there that would only grow."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def map_on_cores(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Give each core its own items. For many small operations, that is much faster than sharing each operation."""
    threads = torch.get_num_threads()
    if (workers := min(threads, len(items), _MOST_WORKERS)) < 2:
        return [work(item) for item in items]
    torch.set_num_threads(threads // workers)
    try:
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)


def seed_device(device: torch.device, seed: int) -> None:
    """Seed the generator that dropout draws from on this device, and no other."""
    generator = torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(seed)


def require_kernels(name: str, capability: tuple[int, int], built_for: list[str]) -> None:
    """A torch build without a card's kernels still reports the card as available, and fails at the first operation."""
    major, minor = capability
    for target in built_for:
        kind, _, number = target.rstrip("af").partition("_")
        if kind not in ("sm", "compute"):  # not an NVIDIA build
            return
        if int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major):
            return
    build = "torch 2.14 or earlier built for CUDA 12.6 (a +cu126 wheel)" if major < 8 else "a newer torch"
    raise UserError(f"torch {torch.__version__} has no kernels for the {name} (sm_{major}{minor}). Install {build}.")


def best_device() -> torch.device:
    """This process's GPU, checked, or the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
    if index >= torch.cuda.device_count():
        raise UserError(f"there are more processes than the {torch.cuda.device_count()} GPUs. Lower --num_processes.")
    require_kernels(
        torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index), torch.cuda.get_arch_list()
    )
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and decoding has a new one each step
    return torch.device("cuda", index)
