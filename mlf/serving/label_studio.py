"""Label Studio's ML backend: its messages, and suggestions for any number of its tasks."""

import asyncio
import json
import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field, JsonValue, SkipValidation

from mlf.data.tables.cells import shown
from mlf.errors import InputError
from mlf.serving.labelling_config import Project
from mlf.serving.limits import Limits
from mlf.serving.rows import Record
from mlf.serving.service import Service
from mlf.tagger.answering import Question

_QUOTED = re.compile(r"value .*(?= in column )|value .*(?= is )")  # the log holds nobody's data

log = logging.getLogger("mlf")


class SetupRequest(BaseModel):
    project: str | int | None = None
    config: str | None = Field(None, alias="schema", description="The labelling config, in XML")


class SetupResponse(BaseModel):
    model_version: str


class PredictRequest(BaseModel):
    tasks: list[SkipValidation[JsonValue]] = Field(description="Objects, each with its `data`")
    project: str | int | None = None
    label_config: str | None = Field(None, description="Default: the one that /setup was given")


class Suggestion(BaseModel):
    result: list[dict[str, JsonValue]]
    score: float
    model_version: str


class PredictResponse(BaseModel):
    results: list[Suggestion]
    model_version: str


class Event(BaseModel):
    action: str


class _Task(NamedTuple):
    place: int
    data: Record
    row: JsonValue
    size: int


async def suggestions(
    service: Service, project: Project, tasks: Sequence[JsonValue]
) -> list[Record]:
    """Return a suggestion for each task. That of a bad one is empty, and the log says why.

    Label Studio sends all selected tasks at once, and reports success even if they are refused.
    """
    nothing: Record = {"result": [], "score": 0.0, "model_version": project.model.digest}
    results = [nothing for _ in tasks]

    def refuse(place: int, error: InputError) -> None:
        task = tasks[place]
        own = task.get("id") if isinstance(task, dict) else None
        name = f"number {place + 1} of the request" if own is None else shown(str(own))
        cause = _QUOTED.sub("a value", error.cause.partition("; --")[0])
        log.info("Label Studio: task %s gets no suggestion: %s", name, cause)

    def readable() -> Iterator[_Task]:
        for place, task in enumerate(tasks):
            try:
                yield _read(place, task, project, service.limits)
            except InputError as error:
                refuse(place, error)

    async def answer(batch: Sequence[_Task]) -> None:
        rows, size = [task.row for task in batch], sum(task.size for task in batch)
        try:
            lines = await service.lines(project.model, rows, Question(scores=True), size)
        except InputError as error:
            if len(batch) == 1:
                refuse(batch[0].place, error)
            else:  # halve it until the bad tasks stand alone
                await answer(batch[: len(batch) // 2])
                await answer(batch[len(batch) // 2 :])
            return
        for task, line in zip(batch, lines, strict=True):
            results[task.place] = project.suggestion(task.data, line)

    batches = _batches(readable(), service.limits)
    while batch := await asyncio.to_thread(next, batches, None):
        await answer(batch)
    return results


def _read(place: int, task: JsonValue, project: Project, limits: Limits) -> _Task:
    data = task.get("data") if isinstance(task, dict) else None
    if not isinstance(data, dict):
        raise InputError("it has no object `data`")
    row = project.row(data)
    size = len(json.dumps(row, ensure_ascii=False).encode())
    if size > limits.max_bytes:
        raise InputError(f"it is past the limit of {limits.max_bytes:,} bytes")
    return _Task(place, data, row, size)


def _batches(tasks: Iterator[_Task], limits: Limits) -> Iterator[list[_Task]]:
    """Yield runs of tasks that each keep to the limits on one request."""
    batch: list[_Task] = []
    size = 0
    for task in tasks:
        if len(batch) == limits.max_rows or size + task.size > limits.max_bytes:
            yield batch
            batch, size = [], 0
        batch.append(task)
        size += task.size
    yield batch
