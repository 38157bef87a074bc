"""Pages, redirections and refusals as responses."""

from __future__ import annotations

import math

from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse

from snellen.server.refusal import RefusedError
from snellen.server.site import Site
from snellen.server.web.templating import render
from snellen.server.web.visit import COOKIE, Visit


def page(
    visit: Visit, template: str, refusal: RefusedError | None = None, **values: object
) -> Response:
    """A page. With a refusal, it has that status and shows its causes."""
    account = None if visit.by_token else visit.account
    shared = {"account": account, "csrf": visit.csrf_token, "path": visit.request.url.path}
    errors = refusal.errors if refusal else ()
    response = HTMLResponse(render(visit.site, template, errors=errors, **shared, **values))
    return refusing(visit.site, response, refusal) if refusal else response


def visitor_form(
    visit: Visit, template: str, refusal: RefusedError | None = None, **values: object
) -> Response:
    """A page whose form needs a CSRF token before there is a session. No other sets a cookie."""
    response = page(visit, template, refusal, **values)
    return response if COOKIE in visit.request.cookies else visit.set_cookie(response, visit.cookie)


def see_other(path: str) -> Response:
    """Send the browser on, so that reloading does not repeat a form."""
    return RedirectResponse(path, 303)


def refusing(site: Site, response: Response, refusal: RefusedError) -> Response:
    """Give a response a refusal's status and headers."""
    response.status_code = refusal.status
    if refusal.retry_at:
        seconds = (refusal.retry_at - site.now()).total_seconds()
        response.headers["Retry-After"] = str(max(1, math.ceil(seconds)))
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
