"""The OpenAPI description of the routes."""

from collections.abc import Sequence

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from mlf import __version__
from mlf.serving.messages import Failure
from mlf.serving.routes import Endpoint

_REFUSALS = {
    "400": "Bad input",
    "413": "Past the limit on a request's bytes or rows",
    "503": "The queue is full",
}
_SCHEMES = ("bearer", "basic")


def describe(endpoints: Sequence[Endpoint], has_token: bool) -> dict[str, object]:
    models: list[type[BaseModel]] = [
        Failure,
        *(model for each in endpoints for model in (each.takes, each.gives) if model),
    ]
    template = "#/components/schemas/{model}"
    schemas = models_json_schema([(model, "validation") for model in models], ref_template=template)
    schemes = {name: {"type": "http", "scheme": name} for name in _SCHEMES}
    return {
        "openapi": "3.1.0",
        "info": {"title": "mlf", "version": __version__},
        "paths": {
            each.path: {each.method.lower(): _operation(each, has_token)} for each in endpoints
        },
        "components": {"schemas": schemas[1]["$defs"], "securitySchemes": schemes},
    }


def _operation(endpoint: Endpoint, has_token: bool) -> dict[str, object]:
    found: dict[str, object] = {
        "operationId": endpoint.answer.__name__,
        "summary": endpoint.summary,
    }
    refusals: dict[str, str] = {}
    if endpoint.takes:
        found["requestBody"] = {"required": True, **_content(endpoint.takes)}
        refusals |= _REFUSALS
    if has_token and not endpoint.is_open:
        found["security"] = [{name: []} for name in _SCHEMES]
        refusals["401"] = "The token is absent or wrong"
    responses = {
        status: {"description": why, **_content(Failure)} for status, why in refusals.items()
    }
    responses["200"] = {"description": "The answer", **_content(endpoint.gives)}
    return found | {"responses": dict(sorted(responses.items()))}


def _content(model: type[BaseModel]) -> dict[str, object]:
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"content": {"application/json": {"schema": schema}}}
