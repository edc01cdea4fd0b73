"""The application: the API, the page's files, and one form for every error."""

from __future__ import annotations

import functools
import mimetypes
import secrets
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from .. import __version__
from ..annotators.page.campaign import LiveCampaign
from ..annotators.page.errors import BusyError, ConflictError, NotFoundError, OtherCampaignError, UnavailableError
from ..annotators.page.start import Start
from ..budget.ledger_file import UnwritableError
from ..errors import InputError
from .guards import COOKIE_PREFIX, Guards, problem
from .routes import routes
from .start_routes import START_PATH, start_routes

PAGE = Path(__file__).with_name("page")
_REFUSALS = {
    NotFoundError: (404, "not_found"),
    ConflictError: (409, "conflict"),
    OtherCampaignError: (409, "other_campaign"),
    BusyError: (503, "busy"),
    UnwritableError: (503, "busy"),
    UnavailableError: (503, "unavailable"),
}


async def _as_problem(request: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return problem(*_REFUSALS.get(type(error), (400, "invalid")), str(error))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "value_error":
            return problem(422, "invalid", str(first["ctx"]["error"]))
        return problem(422, "invalid", f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    if isinstance(error, HTTPException):
        return problem(
            error.status_code, {404: "not_found", 413: "too_large"}.get(error.status_code, "invalid"), error.detail
        )
    return problem(500, "failed", "BAOD failed at this. Whoever started it can see why.")


def _application(api: APIRouter) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from a CDN.
    app = FastAPI(title="BAOD", version=__version__, docs_url=None, redoc_url=None)
    app.include_router(api)
    for kind in (InputError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _as_problem)
    # Some systems register another type, under which browsers refuse a module.
    mimetypes.add_type("text/javascript", ".js")
    if PAGE.is_dir():
        app.mount("/", StaticFiles(directory=PAGE, html=True))
    return app


def create_app(live: LiveCampaign, token: str | None) -> ASGIApp:
    """Return the application. With a `token`, it is shared, and every request needs that."""
    # Cookies do not tell ports apart, so each campaign has its own.
    return Guards(_application(routes(live, shared=bool(token))), token, f"{COOKIE_PREFIX}{live.id}")


def create_start_app(start: Start, token: str | None) -> ASGIApp:
    """Return an application that is the start page until the campaign is ready, and from then on the campaign's."""
    api = start_routes(start)

    @api.get("/")
    def start_page() -> Response:
        # A browser that kept this would ask whether it has changed, and index.html is no newer.
        return HTMLResponse((PAGE / "start.html").read_bytes(), headers={"Cache-Control": "no-store"})

    before = Guards(_application(api), token, f"{COOKIE_PREFIX}{secrets.token_hex(8)}")
    after = functools.cache(lambda live: create_app(live, token))

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_over = start.live and not scope["path"].startswith(START_PATH)
        await (after(start.live) if is_over else before)(scope, receive, send)

    return app
