"""Translating together the requests that arrive while the model is busy."""

import asyncio
from dataclasses import dataclass
from itertools import islice

from nmt.translation.engine import Engine, Options, Translation

MOST_WAITING = 64  # requests
_GATHER_SECONDS = 0.002  # after an answer, the clients that it freed are about to ask again


class Overloaded(Exception):
    """The queue is full."""


@dataclass(frozen=True)
class _Job:
    lines: list[str]
    options: Options
    answer: asyncio.Future[list[Translation]]


class Batcher:
    """The model runs on a thread, so that the server can go on accepting and refusing."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self._waiting = engine, list[_Job]()
        self._worker: asyncio.Task[None] | None = None

    async def translate(self, lines: list[str], options: Options) -> list[Translation]:
        """Translate these lines in a batch with whichever others are waiting."""
        if len(self._waiting) >= MOST_WAITING:
            raise Overloaded
        job = _Job(lines, options, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(job.answer)

    async def _work(self) -> None:
        while self._waiting:
            options = self._waiting[0].options  # only requests with the same options can share a search
            jobs = [job for job in self._waiting if job.options == options]
            self._waiting = [job for job in self._waiting if job.options != options]
            await self._answer(jobs, options)
            if self._waiting:
                await asyncio.sleep(_GATHER_SECONDS)

    async def _answer(self, jobs: list[_Job], options: Options) -> None:
        try:
            lines = [line for job in jobs for line in job.lines]
            found = iter(await asyncio.to_thread(self.engine.translate, lines, options))
        except Exception as error:
            for job in jobs:
                job.answer.set_exception(error)
            return
        for job in jobs:
            job.answer.set_result(list(islice(found, len(job.lines))))
