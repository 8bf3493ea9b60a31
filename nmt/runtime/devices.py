"""The processor that this process computes on: finding it, seeding it, and sharing work among its cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch

from nmt.runtime.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
_MOST_WORKERS = 4  # they share one interpreter lock


@cache
def cpu_traits() -> frozenset[str]:
    """The words in which Linux describes the processor, such as its maker's name and avx512_bf16."""
    path = Path("/proc/cpuinfo")
    return frozenset(path.read_text(errors="replace").split() if path.exists() else ())


def cpu_has_bf16() -> bool:
    """Whether the processor has instructions for bf16 products. On any other, torch emulates them, slowly."""
    return "avx512_bf16" in cpu_traits()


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
    """Refuse a GPU that this build of torch has no kernels for, though torch reports it as available."""
    major, minor = capability
    for target in built_for:
        kind, _, number = target.rstrip("af").partition("_")
        if kind not in ("sm", "compute"):  # not an NVIDIA build
            return
        if int(number) <= 10 * major + minor and (kind == "compute" or int(number) // 10 == major):
            return
    remedy = "Install a newer torch."
    if major < 8:
        remedy = "Install torch 2.14 or earlier built for CUDA 12.6, such as torch==2.10.0+cu126. On Kaggle, use T4 x2."
    raise UserError(f"torch {torch.__version__} has no kernels for the {name} (sm_{major}{minor}). {remedy}")


def usable_gpus() -> int:
    """How many GPUs training may use. Accelerate's ACCELERATE_USE_CPU=true hides them all."""
    return 0 if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true" else torch.cuda.device_count()


def best_device() -> torch.device:
    """This process's GPU, checked, or the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if rank := os.environ.get("LOCAL_RANK"):
        if int(rank) >= (gpus := torch.cuda.device_count()):
            raise UserError(f"there are more processes than the {gpus} GPUs. Lower --num_processes.")
        torch.cuda.set_device(int(rank))  # first, and for good: whatever is done on GPU 0 takes memory on it
    index = torch.cuda.current_device()
    require_kernels(
        torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index), torch.cuda.get_arch_list()
    )
    return torch.device("cuda", index)


def choose_device(name: str | None) -> torch.device:
    """The device that a user names, such as cpu or cuda:1; or else the best."""
    if name is None:
        return best_device()
    if name == "cpu":
        return torch.device("cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name == "cuda" and gpus:
        return best_device()
    if name not in gpus:
        raise UserError(f"there is no device {name}. This machine has: {', '.join(['cpu', *gpus])}.")
    return torch.device(name)
