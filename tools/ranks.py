"""Starting a run's ranks as real processes, in a fraction of a second: they fork from a server that has torch loaded.

For the fault drill and the tests, which start hundreds of runs. Each rank gets the environment that torchrun gives it.
"""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from nmt.runtime import spawning
from nmt.runtime.spawning import free_port

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["nmt.cli.main", "nmt.runtime.spawning", "nmt.training.run", "torch._dynamo"])


class Ranks:
    """Runs `nmt ARGUMENTS` on `count` ranks, appending their output to `log`. Each calls `prelude` first."""

    def __init__(
        self, arguments: Sequence[str], count: int, log: Path, prelude: Callable[[], None] | None = None
    ) -> None:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
        group |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
        self.processes: list[Any] = []
        for rank in range(count):
            place = group | {"RANK": str(rank), "LOCAL_RANK": str(rank)} if count > 1 else {}
            self.processes.append(CONTEXT.Process(target=_run, args=(arguments, {**os.environ, **place}, log, prelude)))
            self.processes[-1].start()

    def wait_for_one(self, seconds: float) -> bool:
        return bool(wait([process.sentinel for process in self.processes], seconds))

    def finish(self, seconds: float) -> list[int]:
        """The exit codes. Whatever is still running after `seconds` is killed, and so has the code -9."""
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(max(0.0, deadline - time.monotonic()))
        for process in self.processes:
            process.kill()
            process.join()
        return [process.exitcode for process in self.processes]


def _run(arguments: Sequence[str], environment: dict[str, str], log: Path, prelude: Callable[[], None] | None) -> None:
    from tqdm import tqdm

    from nmt.cli.main import main

    tqdm.set_lock(threading.RLock())  # its place lock is a semaphore, which a kill would leak
    spawning.START_METHOD = "fork"  # for --processes; it is quick, and the new processes keep the prelude's changes
    os.environ.clear()
    os.environ.update(environment)
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    if prelude:
        prelude()
    sys.exit(main(arguments))
