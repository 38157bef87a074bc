"""The application: its routes, the headers on every response, and how failures are answered."""

from __future__ import annotations

import logging
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlencode, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from snellen.clients.captcha import SCRIPT_URL
from snellen.core.errors import Notice
from snellen.core.version import __version__
from snellen.server.config import Config
from snellen.server.refusal import RefusedError, not_found
from snellen.server.site import Site
from snellen.server.web import account_pages, api, board_pages, openapi
from snellen.server.web.replies import page, refusing, see_other
from snellen.server.web.templating import STATIC
from snellen.server.web.visit import AppState, as_visitor, host_of, identify

_log = logging.getLogger("snellen.server")
_UNCOUNTED = ("/static/", "/health")
_NO_DATABASE = (OperationalError, PoolTimeoutError)


def make_app(site: Site) -> FastAPI:
    """Build the ASGI application. It starts no worker."""
    app = FastAPI(
        title=site.config.server.title, version=__version__, docs_url=None, redoc_url=None
    )
    app.state.host = AppState(site)
    for router in (api.router, board_pages.router, account_pages.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (RefusedError, RequestValidationError, HTTPException, *_NO_DATABASE, Exception):
        app.add_exception_handler(kind, _answer_failure)
    app.add_middleware(_Guard, headers=_security_headers(site.config))
    app.openapi()["components"] = openapi.COMPONENTS
    return app


class _Guard:
    """Counts requests, refuses other sites' forms, and adds the security headers."""

    def __init__(self, app: ASGIApp, headers: dict[str, str]) -> None:
        self._app, self._headers = app, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if scope["method"] == "HEAD":  # monitors ask so; the HTTP server drops the body
            scope = {**scope, "method": "GET"}
        request, app = Request(scope), self._app

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                is_static = request.url.path.startswith("/static/")
                headers["Cache-Control"] = "max-age=3600" if is_static else "no-store"
            await send(message)

        try:
            _admit(request)
        except RefusedError as refusal:
            app = _answer(request, refusal, look_up_account=False)
        return await app(scope, receive, send_with_headers)


def _admit(request: Request) -> None:
    if not request.url.path.startswith(_UNCOUNTED):
        host_of(request).requests.count(as_visitor(request).address)
    if request.method == "POST" and request.headers.get("sec-fetch-site") == "cross-site":
        raise RefusedError(403, "bad_csrf", "Forms on other sites may not be sent here.")


def _security_headers(config: Config) -> dict[str, str]:
    sources = "'self'"
    if config.captcha and config.captcha.script_url == SCRIPT_URL:
        sources += " https://hcaptcha.com https://*.hcaptcha.com"
    elif config.captcha:
        sources += " {0.scheme}://{0.netloc}".format(urlsplit(config.captcha.script_url))
    policy = [
        "default-src 'self'",
        *(f"{kind}-src {sources}" for kind in ("script", "frame", "style", "connect")),
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; object-src 'none'",
    ]
    return {
        "Content-Security-Policy": "; ".join(policy),
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def _answer_failure(request: Request, error: Exception) -> Response:
    refusal = _as_refusal(error)
    if refusal.errors[0].code == "login_required":
        return see_other(f"/login?{urlencode(_after_login(request))}")
    return _answer(request, refusal, look_up_account=refusal.status < 500)


def _after_login(request: Request) -> dict[str, str]:
    """The page to come back to and, after a form, what to say was lost."""
    path = request.url.path
    if request.method == "GET":
        return {"then": path}
    if path.startswith("/boards/"):
        return {"then": path, "lost": "upload"}
    is_entry = path.startswith("/submissions/")
    return {"then": path.rpartition("/")[0] if is_entry else "/account", "lost": "form"}


def _as_refusal(error: Exception) -> RefusedError:
    """Put any failure in fixed words. The details of ours go to the log alone."""
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, RequestValidationError):
        causes = [f"{one['loc'][-1]}: {one['msg']}." for one in error.errors()]
        return RefusedError.of(400, [Notice("bad_parameter", cause) for cause in causes])
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        other = RefusedError(status, status.name.lower(), f"{status.phrase}.")
        return not_found("page") if status == 404 else other
    if isinstance(error, _NO_DATABASE):
        _log.error("the database does not answer: %s", error)
        return RefusedError(503, "no_database", "The database does not answer. Try again soon.")
    return RefusedError(500, "internal_error", "The server failed. The fault is ours.")


def _answer(request: Request, refusal: RefusedError, *, look_up_account: bool) -> Response:
    if request.url.path.startswith("/api/"):
        body = api.as_json(openapi.ErrorView(refusal.errors, refusal.retry_at))
        return refusing(host_of(request).site, body, refusal)
    visit = as_visitor(request)
    with suppress(RefusedError):
        visit = identify(request) if look_up_account else visit
    return page(visit, "error.html", refusal, status=HTTPStatus(refusal.status))
