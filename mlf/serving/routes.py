"""What each route does, apart from HTTP."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, JsonValue

from mlf.errors import InputError
from mlf.serving import hugging_face, label_studio, messages
from mlf.serving.batching import Job, Queue
from mlf.serving.limits import EXPLAINED_SHARE, MOST_QUICK_BYTES, MOST_QUICK_ROWS, Limits, Refusal
from mlf.serving.rows import Line, ids_of
from mlf.serving.served import Served
from mlf.serving.watching import ModelFile
from mlf.tagger.answering import Question

MOST_PROJECTS = 32  # whose labelling configs are remembered

log = logging.getLogger("mlf")


@dataclass(frozen=True)
class Call:
    """A request's size in bytes, and the model that answers all of it."""

    size: int
    model: Served


@dataclass(frozen=True)
class Endpoint:
    """A route of JSON. `answer` gets a `Call` and, if it `takes` one, the message."""

    path: str
    summary: str
    answer: Callable[[Call, Any], Awaitable[object]]
    takes: type[BaseModel] | None
    gives: type[BaseModel]
    is_open: bool = False  # it needs no token

    @property
    def method(self) -> str:
        return "POST" if self.takes else "GET"


class Service:
    """Large and explained requests have their own queue, so that they hold up no small one."""

    def __init__(self, file: ModelFile, limits: Limits) -> None:
        self.file, self.limits = file, limits
        self.quick, self.slow = Queue(limits), Queue(limits)
        self.configs: dict[object, str] = {}

    def endpoints(self) -> list[Endpoint]:
        own, hub, studio = messages, hugging_face, label_studio
        return [
            Endpoint("/tag", "Tag rows", self.tag, own.TagRequest, own.TagResponse),
            Endpoint("/model", "Describe the model", self.describe, None, own.Description),
            Endpoint("/health", "Say that it is ready", self.health, None, own.Health, True),
            Endpoint(
                "/",
                "Hugging Face: classify",
                self.classify,
                hub.ClassifyRequest,
                hub.ClassifyResponse,
            ),
            Endpoint(
                "/setup",
                "Label Studio: connect",
                self.setup,
                studio.SetupRequest,
                studio.SetupResponse,
            ),
            Endpoint(
                "/predict",
                "Label Studio: suggest",
                self.predict,
                studio.PredictRequest,
                studio.PredictResponse,
            ),
            Endpoint(
                "/webhook", "Label Studio: hear of an event", self.hear, studio.Event, own.Health
            ),
        ]

    async def tag(self, call: Call, asked: messages.TagRequest) -> object:
        self._check_rows(asked.rows)
        ids = list(ids_of(asked.rows))
        lines = await self._lines(call, asked.rows, asked.question())
        predictions = [{**own, **line} for own, line in zip(ids, lines, strict=True)]
        return {"predictions": predictions, "model": call.model.digest}

    async def describe(self, call: Call, _: None) -> object:
        return call.model.description()

    async def health(self, call: Call, _: None) -> object:
        return {"status": "UP", "model": call.model.digest}

    async def classify(self, call: Call, asked: hugging_face.ClassifyRequest) -> object:
        self._check_rows(texts := asked.texts())
        lines = await self._lines(call, texts, asked.question())
        return [asked.ranking(line, call.model.has_margins) for line in lines]

    async def setup(self, call: Call, asked: label_studio.SetupRequest) -> object:
        if asked.config:
            self._project(asked.config, call)
            self.configs.pop(asked.project, None)
            self.configs[asked.project] = asked.config
            if len(self.configs) > MOST_PROJECTS:
                del self.configs[next(iter(self.configs))]
        return {"model_version": call.model.digest}

    async def predict(self, call: Call, asked: label_studio.PredictRequest) -> object:
        self._check_rows(asked.tasks)
        if not (config := asked.label_config or self.configs.get(asked.project)):
            raise InputError("there is no label_config, and /setup got none for this project")
        project, tasks = self._project(config, call), [task.data for task in asked.tasks]
        rows = [project.row(data, number) for number, data in enumerate(tasks, 1)]
        lines = await self._lines(call, rows, Question(scores=True))
        results = [project.suggestion(*pair) for pair in zip(tasks, lines, strict=True)]
        return {"results": results, "model_version": call.model.digest}

    async def hear(self, call: Call, event: label_studio.Event) -> object:
        """Label Studio reports every change to its backend, whether or not that wants to know."""
        if event.action == "START_TRAINING":
            raise InputError("the server does not train; export the tasks, and run mlf refit")
        return await self.health(call, None)

    def _project(self, config: str, call: Call) -> label_studio.Project:
        try:
            return label_studio.Project(config, call.model)
        except InputError as error:
            log.info("Label Studio: %s", error)  # it shows its user the status alone
            raise

    def _check_rows(self, rows: Sequence[object]) -> None:
        if len(rows) > self.limits.max_rows:
            raise Refusal(413, f"{len(rows):,} rows are past the limit of {self.limits.max_rows:,}")

    async def _lines(self, call: Call, rows: Sequence[JsonValue], question: Question) -> list[Line]:
        if question.explain and call.size > (most := self.limits.max_bytes // EXPLAINED_SHARE):
            raise Refusal(413, f"the request is past the limit of {most:,} bytes for explain")
        if not rows:
            return []
        is_slow = question.explain or len(rows) > MOST_QUICK_ROWS or call.size > MOST_QUICK_BYTES
        return await (self.slow if is_slow else self.quick).answer(Job(call.model, rows, question))
