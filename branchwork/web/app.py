"""The application: the routes, the page's own files, and errors as one line of JSON."""

import mimetypes
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from branchwork.data_structure.text import one_line, printable
from branchwork.errors import BranchworkError, UsageError
from branchwork.journal.undo import Conflicts
from branchwork.web.acting import acting_routes
from branchwork.web.launcher import Launcher
from branchwork.web.reader import NotFound, Reader
from branchwork.web.reading import reading_routes
from branchwork.web.schemas import Fault, Problem

MOST_BODY_BYTES = 2 * 2**20

_STATIC = Path(__file__).with_name("static")
# Named here because the system's table can be wrong, and a module of the wrong type does not load.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FAULTS = {"extra_forbidden": "it cannot be set from here", "missing": "fill it in"}


def create_app(reader: Reader, launcher: Launcher, closing: Callable[[], bool]) -> FastAPI:
    """It checks no token, so serve it only behind `Guard`. Streams end once `closing` is true."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await to_thread.run_sync(launcher.close)
        reader.close()

    app = FastAPI(
        title="Branchwork",
        version=version("branchwork"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        max_body_size=MOST_BODY_BYTES,
        generate_unique_id_function=lambda route: route.name,
        # A span of the first request would hold the token.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    described = [Depends(HTTPBearer(auto_error=False, description="The token in the address that `serve` prints."))]
    for routes in (reading_routes, acting_routes):
        router = routes(reader, launcher, closing)
        app.include_router(router, prefix="/api", dependencies=described, responses={"4XX": {"model": Problem}})
    for suffix, media_type in _TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    for kind in (BranchworkError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _explain(_: Request, error: Exception) -> Response:
    faults: tuple[Fault, ...] = ()
    if isinstance(error, RequestValidationError):
        faults = tuple(map(_fault, error.errors()[:5]))
        reason = "; ".join(f"{'.'.join(map(str, each.place))}: {each.message}" for each in faults)
        status, code = 422, "invalid"
    elif isinstance(error, HTTPException):
        status, code, reason = error.status_code, "http", error.detail
    else:
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, UsageError | Conflicts) else 500
        code, reason = getattr(error, "code", "error"), str(error)
    problem = Problem(error=_line(reason), code=code, faults=faults)
    return JSONResponse(problem.model_dump(exclude_defaults=True), status)


def _fault(fault: dict[str, Any]) -> Fault:
    place = (_line(part) if isinstance(part, str) else part for part in fault["loc"][1:] or fault["loc"])
    message = _FAULTS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    subject, should, rest = message.partition(" should ")  # Pydantic begins with a type's name, such as Tuple.
    return Fault(place=tuple(place), message=_line(f"it should {rest}" if should and subject.isalpha() else message))


def _line(text: str) -> str:
    return printable(one_line(text, 1_000))
