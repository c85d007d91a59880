"""The application: pages, routes and errors, behind the guard."""

import sqlite3
from collections.abc import Callable
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import PurePath

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fairpick.errors import FairpickError
from fairpick.serving.leases import NotYourRowError
from fairpick.serving.queue import AnnotationQueue
from fairpick.serving.worker import Runner
from fairpick.web.access import Site, Tokens
from fairpick.web.guard import POLICY, Guard, refusal
from fairpick.web.owner_routes import owner_routes
from fairpick.web.routes import labeller_routes

_STATIC = resources.files("fairpick.web") / "static"
_PAGES = {"label.html": "/", "owner.html": "/owner", "report.html": "/report"}
# Fixed here, since the system's own table may call a script plain text, which browsers refuse to run.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# The report carries its styles inside it.
_REPORT_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")


def make_app(
    queue: AnnotationQueue,
    run: Runner,
    tokens: Tokens,
    site: Site,
    labeller_link: str,
    question: str | None = None,
) -> ASGIApp:
    """The ASGI application. ``run`` does the owner's slow work."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(labeller_routes(queue, question))
    app.include_router(owner_routes(queue, run, labeller_link))
    for file in _STATIC.iterdir():
        if PurePath(file.name).suffix in _TYPES:
            app.add_route(_PAGES.get(file.name, f"/static/{file.name}"), _sender(file))

    @app.exception_handler(FairpickError)
    async def refused(_: Request, error: FairpickError) -> Response:
        if isinstance(cause := error.__cause__, sqlite3.Error):
            # The full message names the server's folders, which are not for labellers.
            return refusal(503, f"The server cannot use the project's file: {cause}. Nothing was changed.")
        return refusal(409 if isinstance(error, NotYourRowError) else 400, str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(400, f"{'.'.join(map(str, first['loc'][:2]))}: {first['msg']}.")

    @app.exception_handler(HTTPException)
    async def unknown(_: Request, error: HTTPException) -> Response:
        return refusal(error.status_code, error.detail)

    return Guard(app, tokens, site)


def _sender(file: Traversable) -> Callable[[Request], Response]:
    content = file.read_bytes()
    headers = {"Content-Security-Policy": _REPORT_POLICY} if file.name == "report.html" else None
    return lambda _: Response(content, headers=headers, media_type=_TYPES[PurePath(file.name).suffix])
