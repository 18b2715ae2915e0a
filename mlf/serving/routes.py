"""What each route does. Its message is `asked`, and its docstring goes into OpenAPI."""

from collections.abc import Awaitable, Callable

from fastapi import Request
from pydantic import BaseModel

from mlf.errors import InputError
from mlf.serving import hugging_face, label_studio, messages
from mlf.serving.labelling_config import Project
from mlf.serving.rows import ids_of
from mlf.serving.service import Service


def _service(request: Request) -> Service:
    return request.app.state.service


async def tag(request: Request, asked: messages.TagRequest) -> object:
    """Give each row its labels."""
    service = _service(request)
    model = service.file.current
    ids = list(ids_of(asked.rows))
    model.reader.check_keys(asked.rows)
    lines = await service.lines(model, asked.rows, asked.question(), request.state.size)
    predictions = [{**own, **line} for own, line in zip(ids, lines, strict=True)]
    return {"predictions": predictions, "model": model.digest}


async def describe(request: Request) -> object:
    """Describe the model, and the rows that it takes."""
    return _service(request).file.current.description()


async def health(request: Request) -> object:
    """Say that the server is ready."""
    return {"status": "UP", "model": _service(request).file.current.digest}


async def classify(request: Request, asked: hugging_face.ClassifyRequest) -> object:
    """Rank the labels of texts, for the clients of Hugging Face."""
    service = _service(request)
    model = service.file.current
    lines = await service.lines(model, asked.texts(), asked.question(), request.state.size)
    return [asked.ranking(line, model.has_margins) for line in lines]


async def setup(request: Request, asked: label_studio.SetupRequest) -> object:
    """Connect a project of Label Studio."""
    service = _service(request)
    if asked.config:
        Project(asked.config, service.file.current)  # which refuses one that cannot be served
        service.remember(asked.project, asked.config)
    return {"model_version": service.file.current.digest}


async def predict(request: Request, asked: label_studio.PredictRequest) -> object:
    """Suggest labels for tasks of Label Studio."""
    service = _service(request)
    config = asked.label_config or service.configs.get(asked.project)
    if not config:
        raise InputError("there is no label_config, and /setup got none for this project")
    project = Project(config, service.file.current)
    results = await label_studio.suggestions(service, project, asked.tasks)
    return {"results": results, "model_version": project.model.digest}


async def hear(request: Request, asked: label_studio.Event) -> object:
    """Hear of an event. Label Studio reports each one, whether or not its backend wants to know."""
    if asked.action == "START_TRAINING":
        raise InputError("the server does not train; export the tasks, and run mlf refit")
    return await health(request)


LABEL_STUDIO = ("/setup", "/predict", "/webhook")
ROUTES: list[tuple[str, str, Callable[..., Awaitable[object]], type[BaseModel]]] = [
    ("POST", "/tag", tag, messages.TagResponse),
    ("GET", "/model", describe, messages.Description),
    ("GET", "/health", health, messages.Health),
    ("POST", "/", classify, hugging_face.ClassifyResponse),
    ("POST", "/setup", setup, label_studio.SetupResponse),
    ("POST", "/predict", predict, label_studio.PredictResponse),
    ("POST", "/webhook", hear, messages.Health),
]
