"""A queue whose waiting requests are answered together, on one thread beside the event loop."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeAlias

from pydantic import JsonValue

from mlf.serving.limits import Limits, busy
from mlf.serving.rows import Line, Rows
from mlf.serving.served import Served
from mlf.tagger.answering import Question

PAUSE_SECONDS, MOST_PAUSES = 0.002, 8

Outcome: TypeAlias = list[Line] | Exception


@dataclass(frozen=True)
class Job:
    """One request's rows, as they were sent."""

    model: Served
    rows: Sequence[JsonValue]
    question: Question


class Queue:
    """A batch is whatever came while the last was answered. A lone request waits for none."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.waiting: deque[tuple[Job, asyncio.Future[Outcome]]] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._draining: asyncio.Task[None] | None = None

    async def answer(self, job: Job) -> list[Line]:
        """Return the line of each row, without its id, or raise what the job would raise alone."""
        if len(self.waiting) >= self.limits.max_queue:
            raise busy()
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self.waiting.append((job, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            outcome = await future
        except asyncio.CancelledError:  # its client has gone
            self.waiting = deque(each for each in self.waiting if each[1] is not future)
            raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _drain(self) -> None:
        while self.waiting:
            jobs, futures = zip(*self._next_batch(), strict=True)
            outcomes = await asyncio.wrap_future(self._thread.submit(answer_all, jobs))
            for future, outcome in zip(futures, outcomes, strict=True):
                if not future.cancelled():
                    future.set_result(outcome)
            if len(jobs) + len(self.waiting) > 1:
                await self._linger(len(jobs) + len(self.waiting))

    async def _linger(self, expected: int) -> None:
        """Let the clients just answered join in, or they form two herds that take turns.

        Each herd's batch would pay the fixed cost of a prediction, which is that of a dozen rows.
        """
        for _ in range(MOST_PAUSES):
            before = len(self.waiting)
            await asyncio.sleep(PAUSE_SECONDS)
            if not before < len(self.waiting) < expected:
                return

    def _next_batch(self) -> list[tuple[Job, asyncio.Future[Outcome]]]:
        """Rows are explained one by one, so those jobs gain nothing from a batch."""
        batch = [self.waiting.popleft()]
        n_rows = len(batch[0][0].rows)
        while self.waiting and not (
            batch[0][0].question.explain or self.waiting[0][0].question.explain
        ):
            n_rows += len(self.waiting[0][0].rows)
            if n_rows > self.limits.max_rows:
                break
            batch.append(self.waiting.popleft())
        return batch


def answer_all(jobs: Sequence[Job]) -> list[Outcome]:
    """Answer together the jobs that ask one model the same. One that fails, fails alone."""
    outcomes: dict[int, Outcome] = {}
    groups: dict[tuple[Served, str], dict[int, Rows]] = defaultdict(dict)
    for at, job in enumerate(jobs):
        try:
            rows = job.model.reader.read(job.rows)
        except Exception as error:
            outcomes[at] = error
        else:
            groups[job.model, repr(job.question)][at] = rows
    for (model, _), group in groups.items():
        found = _together(model, list(group.values()), jobs[min(group)].question)
        outcomes.update(zip(group, found, strict=True))
    return [outcomes[at] for at in range(len(jobs))]


def _together(model: Served, requests: Sequence[Rows], question: Question) -> Sequence[Outcome]:
    try:
        return model.answer(requests, question)
    except Exception as error:
        if len(requests) == 1:
            return [error]
    return [_together(model, [rows], question)[0] for rows in requests]
