"""Starting a command's processes ourselves, one for each GPU, as `accelerate launch` or torchrun would."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from itertools import pairwise

import psutil
import torch
from torch.multiprocessing import ProcessExitedException, start_processes

from nmt.runtime.devices import usable_gpus
from nmt.runtime.errors import UserError
from nmt.runtime.launcher import is_launched, process_count, share_of_cores
from nmt.runtime.signals import handling

START_METHOD = "spawn"  # a forked process could not use CUDA, if this one has
_COUNT_OPTIONS = "--num_processes", "--num-processes"
_GRACE_SECONDS = 10  # after one process has failed, the others may take this long to end by themselves


def processes_to_start(asked: int | None) -> int:
    """By default, one for each GPU. 1 means that this process does the work itself, as a launcher's do."""
    if "WORLD_SIZE" in os.environ:
        if asked not in (None, process_count()):
            raise UserError(f"the launcher has started {process_count()} processes. Leave out --processes {asked}.")
        return 1
    count = asked or (_asked_of_accelerate() if is_launched() else usable_gpus()) or 1
    if 0 < usable_gpus() < count:
        raise UserError(f"{count} processes are more than the {usable_gpus()} GPUs. Ask for one for each, or fewer.")
    return count


def run_processes(count: int, work: Callable[[], int]) -> int:
    """Call `work` in each of `count` new processes. Returns the first exit code that is not 0, or else 0.

    They get this process's Ctrl-C and SIGTERM. On Linux, they also get a Ctrl-C if this process is killed.
    """
    group = start_processes(_be_rank, (count, free_port(), work), count, join=False, start_method=START_METHOD)

    def pass_on(number: int, _: object) -> None:
        for process in group.processes:
            if process.is_alive():
                os.kill(process.pid, number)

    with handling([signal.SIGINT, signal.SIGTERM], pass_on):
        try:
            while not group.join(grace_period=_GRACE_SECONDS):
                pass
        except ProcessExitedException as ended:
            if ended.signal_name:
                print(f"error: process {ended.error_index} was ended by {ended.signal_name}.", file=sys.stderr)
            return 128 - ended.exit_code if ended.signal_name else ended.exit_code
    return 0


def free_port() -> int:
    """A port on which the ranks can find each other."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _be_rank(rank: int, count: int, port: int, work: Callable[[], int]) -> None:
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count), LOCAL_WORLD_SIZE=str(count))
    torch.set_num_threads(share_of_cores())
    sys.exit(work())


def _asked_of_accelerate() -> int | None:
    """Without a GPU or our config file, `accelerate launch` starts one process, whatever `--num_processes` says."""
    launcher = psutil.Process().parent()
    words = [part for word in (launcher.cmdline() if launcher else []) for part in word.split("=")]
    values = (value for option, value in pairwise(words) if option in _COUNT_OPTIONS)
    return next((int(value) for value in values if value.isdecimal()), None)
