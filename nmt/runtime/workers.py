"""Sharing work among the processor's cores, with results that do not depend on their number."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any, TypeVar

from nmt.runtime.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
_MOST_WORKERS = 8  # one process feeds them all, so more would only take memory
_DONE_HERE = 2  # tasks, before any process is started, since a small job is over by then
_WAITING = 4  # tasks for each worker
_work: Callable[[Any], Any]  # in a worker, what it does with each task


def worker_count() -> int:
    """One for each core that this process may use."""
    if multiprocessing.current_process().daemon:  # it may have no children
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


def parallel_map(work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """As `map`, in forked processes. `work` may use anything in this one, but tasks and results must pickle."""
    tasks, count = iter(tasks), worker_count()
    yield from map(work, islice(tasks, _DONE_HERE) if count > 1 else tasks)
    if count > 1:
        try:
            yield from _in_workers(work, tasks, count)
        except BrokenProcessPool as error:
            raise UserError("a worker process was killed, probably for lack of memory. Free some.") from error


def _in_workers(work: Callable[[T], R], tasks: Iterator[T], count: int) -> Iterator[R]:
    pending = deque[Future[R]]()
    pool = None
    try:
        while True:
            try:
                task = next(tasks)
            except Exception as end:  # the results of earlier tasks come first, also if making a task fails
                while pending:
                    yield pending.popleft().result()
                if isinstance(end, StopIteration):
                    return
                raise
            pool = pool or ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _become_worker, (work,))
            pending.append(pool.submit(_do, task))
            if len(pending) >= _WAITING * count:
                yield pending.popleft().result()
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _become_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # or a collection would copy every page that it shares with its parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends the workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed parent would hold that parent's locks for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(task: Any) -> Any:
    return _work(task)
