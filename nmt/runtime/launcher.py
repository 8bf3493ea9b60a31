"""What `accelerate launch` or torchrun tells each process that it starts. Without one, there is a single process."""

import os


def is_launched() -> bool:
    """Whether a launcher started this process."""
    return bool({"ACCELERATE_MIXED_PRECISION", "TORCHELASTIC_RUN_ID", "LOCAL_WORLD_SIZE"} & set(os.environ))


def process_count() -> int:
    """How many processes the command has, on all its machines."""
    return int(os.environ.get("WORLD_SIZE", 1))


def process_rank() -> int:
    """This process's number among them, from 0."""
    return int(os.environ.get("RANK", 0))


def is_main_process() -> bool:
    """Whether this is the process that prints results."""
    return process_rank() == 0


def share_of_cores() -> int:
    """How many of this machine's cores are this process's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def how_to_use_all(gpus: int) -> str:
    """The advice for a command that uses one GPU of several."""
    return f"To use all, write 'accelerate launch --multi_gpu --num_processes {gpus} -m nmt' in place of 'nmt'."
