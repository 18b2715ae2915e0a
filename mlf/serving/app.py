"""The ASGI application, and how each request is guarded and each failure made one line of JSON."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, get_type_hints

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security.http import HTTPBase
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from mlf import __version__
from mlf.data.tables.cells import shown
from mlf.errors import InputError
from mlf.serving.guards import Intake, discard_body, require_token
from mlf.serving.limits import FULL_BODIES, FULL_TASK_BODIES, TASK_BODIES, Limits, Refusal
from mlf.serving.messages import Failure
from mlf.serving.page import page
from mlf.serving.routes import LABEL_STUDIO, ROUTES
from mlf.serving.service import Service
from mlf.serving.watching import ModelFile

# Label Studio's webhook carries no credentials, and changes nothing. The page asks for the token.
_OPEN = {("GET", "/"), ("GET", "/health"), ("POST", "/webhook")}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "Bad input, a limit, or the token"},
    503: {"model": Failure, "description": "The queue is full"},
}

log = logging.getLogger("mlf")


def application(file: ModelFile, limits: Limits, token: str | None) -> FastAPI:
    """Return the application, which follows the file for as long as it runs."""

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(file.follow())
        yield
        task.cancel()

    app = FastAPI(
        title="mlf",
        version=__version__,
        openapi_url=None,  # FastAPI's route would need no token, and its pages load from elsewhere
        generate_unique_id_function=lambda route: route.name,
        responses=_REFUSALS,
        exception_handlers={HTTPException: _no_route},
        lifespan=following,
    )
    app.state.token = token
    app.state.service = Service(file, limits)
    app.state.intake = Intake(limits.max_bytes, FULL_BODIES)
    app.state.task_intake = Intake(TASK_BODIES * limits.max_bytes, FULL_TASK_BODIES)
    app.router.route_class = _GuardedRoute

    schemes = [Depends(HTTPBase(scheme=name, scheme_name=name)) for name in ("bearer", "basic")]
    for method, path, endpoint, answer in ROUTES:
        needs_token = token and (method, path) not in _OPEN
        described = schemes if needs_token else []
        app.add_api_route(
            path, endpoint, methods=[method], response_model=answer, dependencies=described
        )

    html = page()

    @app.get("/", include_in_schema=False)
    async def show_page(request: Request) -> Response:
        return html

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request) -> object:
        return app.openapi()

    return app


class _GuardedRoute(APIRoute):
    """FastAPI describes the route, and this answers it.

    FastAPI's own handler would read a body of any size, and before it looks at the token.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        self._takes = get_type_hints(self.endpoint).get("asked")
        return self._respond

    async def _respond(self, request: Request) -> Response:
        try:
            answer = await self._answer(request)
            return answer if isinstance(answer, Response) else JSONResponse(answer)
        except Exception as error:
            refusal = _as_refusal(error)
        if self.path in LABEL_STUDIO:  # which shows its user the status at most
            log.info("Label Studio: %s was refused: %s", self.path, refusal)
        await discard_body(request)
        return _failure(request, refusal)

    async def _answer(self, request: Request) -> object:
        state = request.app.state
        if (request.method, self.path) not in _OPEN:
            require_token(request, state.token)
        if self._takes is None:
            return await self.endpoint(request)
        intake = state.task_intake if self.path == "/predict" else state.intake
        async with intake.body(request) as body:
            request.state.size = len(body)
            asked = self._takes.model_validate_json(body)
            return await _while_connected(request, self.endpoint(request, asked))


async def _while_connected(request: Request, answering: Awaitable[object]) -> object:
    """Give up the work if the client leaves. After the body, no other event can arrive."""
    work = asyncio.ensure_future(answering)
    leaving = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Refusal(408, "the client left before its answer")
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, ValidationError):
        return Refusal(400, _first_fault(error))
    if isinstance(error, InputError):
        cause = error.cause.partition("; --")[0]  # advice on a flag is no use to a client
        return Refusal(400, f"row {error.line}: {cause}" if error.line else cause)
    # The error's message is left out, as it may quote a text.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    fault = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
    log.error("a request failed: %s", fault)
    return Refusal(500, f"mlf failed on this request: {fault}")


def _first_fault(error: ValidationError) -> str:
    fault = error.errors(include_url=False, include_input=False)[0]
    # A place also names the member of a union, which a client does not know of.
    place = [shown(str(key)) for key in fault["loc"] if key not in ("float", "str")]
    cause = "there is no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(place) or 'the body'}: {cause[0].lower()}{cause[1:]}"


async def _no_route(_: Request, error: HTTPException) -> Response:
    cause = f"{error.detail.lower()}; /openapi.json lists the routes"
    return JSONResponse({"error": cause}, error.status_code, error.headers)


def _failure(request: Request, refusal: Refusal) -> Response:
    headers = {}
    if refusal.status == 503:
        headers["Retry-After"] = "1"
    if refusal.status == 401:
        # Offered Basic, a browser would cover the page's own field with a dialog.
        is_page = "x-requested-with" in request.headers
        schemes = ["Bearer"] if is_page else ["Basic", "Bearer"]
        headers["WWW-Authenticate"] = ", ".join(f'{scheme} realm="mlf"' for scheme in schemes)
    return JSONResponse({"error": " ".join(str(refusal).splitlines())}, refusal.status, headers)
