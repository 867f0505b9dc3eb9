"""Puts the routes together, and turns each kind of failure into a reply."""

import gc
import logging
import mimetypes
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from facegauge.commands import as_label
from facegauge.errors import InputError
from facegauge.report.render import templates
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database, Location
from facegauge.server.db.disk import DISK_FULL, is_disk_full
from facegauge.server.jobs.apart import Apart, StoppedError
from facegauge.server.options import ServeOptions
from facegauge.server.queues.store import ConflictError, UnknownError
from facegauge.server.routes import (
    analyses,
    cases,
    erasure,
    items,
    login,
    monitoring,
    people,
    queue_api,
    queues,
    results,
    site,
    taking,
    tests,
    trial_run,
    work,
)
from facegauge.server.routes.committing import Committer
from facegauge.server.routes.guard import Guard
from facegauge.server.routes.rendering import page
from facegauge.server.sittings.sitting import DeadLinkError, OutOfStepError
from facegauge.spelling import options_in, spelt

_PAGES = (
    login,
    work,
    items,
    trial_run,
    tests,
    people,
    queues,
    cases,
    monitoring,
    erasure,
    site,
    analyses,
    results,
)
ROUTERS = [module.router for module in _PAGES]
_STATUS_OF: dict[type, int] = {UnknownError: 404, ConflictError: 409}
_log = logging.getLogger("uvicorn.error")


def create_app(location: Location, url: str | None = None) -> FastAPI:
    """The application on a database that `open_database` has prepared. `url` is used in links."""
    database = Database(location)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        database.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan, redirect_slashes=False)
    app.state.database, app.state.url = database, url
    app.state.committer = Committer(database)
    app.state.apart = Apart(database)
    app.router.routes.extend(taking.routes(app.state.committer))
    for router in (queue_api.router, *ROUTERS):
        app.include_router(router)

    @app.get("/static/report.css")
    def house_style() -> Response:
        return Response(templates().get_template("report.css").render(), media_type="text/css")

    # Windows' registry may give other types, for which browsers refuse modules and styles.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(packages=[("facegauge.server.routes", "static")]))
    app.add_middleware(Guard)
    refusals = (InputError, NotFoundError, OutOfStepError, HTTPException, RequestValidationError)
    failures = (DBAPIError, PoolTimeoutError, OSError, StoppedError)
    for kind in (*refusals, ValidationError, FormParserError, ClientDisconnect, *failures):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(DeadLinkError, lambda _, error: JSONResponse(vars(error), 404))
    app.add_exception_handler(
        login.WrongPlaceError, lambda _, error: RedirectResponse(str(error), 303)
    )
    return app


def worker_app(location: Location, url: str | None) -> FastAPI:
    """The application, in a process that is tuned to do nothing else."""
    app = create_app(location, url)
    # Walking all that was imported would stall every taker at each full collection.
    gc.freeze()
    # An administrator's page must not keep the interpreter from the takers for long.
    sys.setswitchinterval(0.0005)
    return app


def _refuse(request: Request, error: Exception) -> Response:
    status, message = _describe(error)
    if "/api/" in request.url.path:
        return JSONResponse({"error": message}, status, getattr(error, "headers", None))
    # The page's script puts the message beside the first of these that its form has.
    about = []
    if isinstance(error, InputError):
        about = [error.field, error.source, *options_in(error.remedy)]
    return page(request, "problem.html", status, message=message, about=about)


def _describe(error: Exception) -> tuple[int, str]:
    """The HTTP status and the message for a failure."""
    match error:
        case InputError():
            with spelt(partial(as_label, first=ServeOptions)):
                return _STATUS_OF.get(type(error), 400), str(error)
        case NotFoundError() | HTTPException(status_code=404):
            return 404, "There is nothing at this address, or there is no longer."
        case HTTPException():
            return error.status_code, error.detail
        case OutOfStepError():
            return 409, "The test has moved on in another window."
        case StoppedError():
            return 503, (
                "The work stopped unexpectedly, perhaps because the server ran out of memory. "
                "Try again, or see the server's terminal."
            )
        case RequestValidationError() | ValidationError() | FormParserError() | ClientDisconnect():
            return 422, "The request was not understood."
    # The driver's further lines can quote people's data.
    _log.error("%s", str(getattr(error, "orig", error)).partition("\n")[0])
    if is_disk_full(error):
        return 507, f"On the server, {DISK_FULL}. Free some space there, and try again."
    if isinstance(error, OSError) and not isinstance(error, TimeoutError):
        return 503, f"The server could not do that ({error.strerror}). Try again in a moment."
    if isinstance(error, IntegrityError):
        return 503, "Somebody changed the same records just then. Try again."
    return 503, "The database is busy or out of reach. Try again in a moment."
