"""The ASGI application: from requests to the routes, and from any failure to one line of JSON."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from mlf.data.tables.cells import shown
from mlf.errors import InputError
from mlf.serving.guards import Intake, require_token
from mlf.serving.limits import Limits, Refusal
from mlf.serving.openapi import describe
from mlf.serving.page import page
from mlf.serving.routes import Call, Endpoint, Service
from mlf.serving.watching import ModelFile

_HEADERS = {401: {"WWW-Authenticate": 'Bearer realm="mlf"'}, 503: {"Retry-After": "1"}}

log = logging.getLogger("mlf")


def application(file: ModelFile, limits: Limits, token: str | None) -> Starlette:
    """Return the application, which follows the file for as long as it runs."""
    endpoints, intake = Service(file, limits).endpoints(), Intake(limits)
    description, html = describe(endpoints, bool(token)), page()

    def route(endpoint: Endpoint) -> Route:
        async def respond(request: Request) -> Response:
            require_token(request, None if endpoint.is_open else token)
            if endpoint.takes is None:
                return JSONResponse(await endpoint.answer(Call(0, file.current), None))
            async with intake.body(request) as body:
                message = endpoint.takes.model_validate_json(body)
                return JSONResponse(await endpoint.answer(Call(len(body), file.current), message))

        return Route(endpoint.path, _reporting(respond), methods=[endpoint.method])

    async def openapi(request: Request) -> Response:
        require_token(request, token)
        return JSONResponse(description)

    async def show_page(_: Request) -> Response:
        return html

    @asynccontextmanager
    async def following(_: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(file.follow())
        yield
        task.cancel()

    routes = [*map(route, endpoints), Route("/", show_page)]
    routes.append(Route("/openapi.json", _reporting(openapi)))
    return Starlette(
        routes=routes, exception_handlers={HTTPException: _no_route}, lifespan=following
    )


def _reporting(
    respond: Callable[[Request], Awaitable[Response]],
) -> Callable[[Request], Awaitable[Response]]:
    async def reported(request: Request) -> Response:
        try:
            return await respond(request)
        except Refusal as refusal:
            return _failure(refusal.status, str(refusal))
        except ValidationError as error:
            return _failure(400, _first_fault(error))
        except InputError as error:
            cause = error.cause.partition("; --")[0]  # advice on a flag is no use to a client
            return _failure(400, f"row {error.line}: {cause}" if error.line else cause)
        except Exception as error:  # its message is left out, as it may quote a text
            frame = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
            log.error("a request failed: %s", fault)
            return _failure(500, f"mlf failed on this request: {fault}")

    return reported


def _first_fault(error: ValidationError) -> str:
    fault = error.errors(include_url=False, include_input=False)[0]
    # A place also names the member of a union, which a client does not know of.
    place = [shown(str(key)) for key in fault["loc"] if key not in ("float", "str")]
    cause = "there is no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(place) or 'the body'}: {cause[0].lower()}{cause[1:]}"


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    cause = f"{error.detail.lower()}; /openapi.json lists the routes"
    return JSONResponse({"error": cause}, error.status_code, error.headers)


def _failure(status: int, cause: str) -> Response:
    return JSONResponse({"error": " ".join(cause.splitlines())}, status, _HEADERS.get(status))
