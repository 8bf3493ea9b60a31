"""Sharing the model among requests. It works in short turns, and each goes to whichever request has had the least."""

import asyncio
from dataclasses import dataclass, field

from nmt.translation.engine import Engine, Found, Options

_TURN_TOKENS = 512  # of source, at a beam of 4; a short request waits for one such turn at most
_GATHER_SECONDS = 0.002  # after an answer, the clients that it freed are about to ask again


class Stopping(Exception):
    """The server is shutting down."""


class _Abandoned(Exception):
    """Nobody waits for this turn's work any longer."""


@dataclass(eq=False)
class _Job:
    sources: list[list[int]]
    options: Options
    answer: asyncio.Future[Found]  # it is canceled if the client goes
    served: int = 0  # tokens
    found: Found = field(init=False)
    left: list[int] = field(init=False)  # the longest last, so that each turn has sources of like length

    def __post_init__(self) -> None:
        self.found = [[] for _ in self.sources]
        self.left = sorted(range(len(self.sources)), key=lambda index: len(self.sources[index]))

    @property
    def tokens_left(self) -> int:
        return sum(len(self.sources[index]) for index in self.left)


class Batcher:
    """The model runs on a thread, so that the server can go on accepting and refusing."""

    stopping = False  # a signal's handler may set it

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._jobs: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None

    async def search(self, sources: list[list[int]], options: Options) -> Found:
        """What `Engine.search` gives. Canceling the call drops whatever is left of its work."""
        if not sources:
            return []
        job = _Job(sources, options, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await job.answer

    async def _work(self) -> None:
        while jobs := [job for job in self._jobs if not job.answer.done()]:
            self._jobs = jobs
            await self._take_turn(self._next_turn())
            await asyncio.sleep(_GATHER_SECONDS)
        self._jobs = []

    def _next_turn(self) -> list[tuple[_Job, int]]:
        """Some sources of the job that has had the least. Short jobs with the same options share its search."""
        first, *others = sorted(self._jobs, key=lambda job: (job.served, job.tokens_left))
        room = _TURN_TOKENS * 4 // max(4, self.engine.beam_and_penalty(first.options)[0])
        turn: list[tuple[_Job, int]] = []
        for job in [first, *(job for job in others if job.options == first.options)]:
            if job is not first and job.tokens_left > room:
                continue
            while job.left and (len(job.sources[job.left[-1]]) <= room or not turn):
                turn.append((job, job.left.pop()))
                size = len(job.sources[turn[-1][1]])
                job.served, room = job.served + size, room - size
        return turn

    async def _take_turn(self, turn: list[tuple[_Job, int]]) -> None:
        jobs = list(dict.fromkeys(job for job, _ in turn))

        def check() -> None:
            if self.stopping:
                raise Stopping
            if all(job.answer.done() for job in jobs):
                raise _Abandoned

        try:
            check()
            options = jobs[0].options
            found = await asyncio.to_thread(self.engine.search, [job.sources[n] for job, n in turn], options, check)
        except Exception as error:
            for job in jobs:
                if not job.answer.done():
                    job.answer.set_exception(error)
            return
        for (job, index), hypotheses in zip(turn, found, strict=True):
            job.found[index] = hypotheses
        for job in jobs:
            if not job.left and not job.answer.done():
                job.answer.set_result(job.found)
