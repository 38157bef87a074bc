"""Who is asking, and the guards that their request passes."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Request, Response

from snellen.clients.captcha import TOKEN_FIELD, Captcha
from snellen.core.workers import cores
from snellen.server.refusal import RefusedError
from snellen.server.rules import accounts
from snellen.server.site import Site
from snellen.server.store.tables import Account
from snellen.server.views.entries import Leaderboard
from snellen.server.web.templating import compile_templates
from snellen.server.web.throttle import LoginThrottle, Throttle

COOKIE = "snellen"
_log = logging.getLogger("snellen.server")


class AppState:
    """What one server process keeps between requests."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.leaderboards = {
            name: Leaderboard(site, site.boards[name]) for name in site.queued_boards
        }
        limits, hour = site.config.limits, timedelta(hours=1)
        self.requests = Throttle("requests", limits.requests_per_minute, hour / 60, site.now)
        self.uploads = Throttle("uploads", limits.uploads_per_hour, hour, site.now)
        self.logins = LoginThrottle(limits.logins_per_hour, site.now)
        self.applications = Throttle("attempts", limits.logins_per_hour, hour, site.now)
        keys, secret = site.config.captcha, site.config.captcha_secret
        self.captcha = Captcha(keys.sitekey, secret, keys.verify_url) if keys else None
        self.scoring_now = asyncio.Semaphore(cores())  # uploads scored within their request
        self.bytes_promised = 0  # the most that uploads now held in memory may come to

    def warm_up(self) -> None:
        """Read the boards before the first request. A thousand entries can take seconds."""
        compile_templates()
        for leaderboard in self.leaderboards.values():
            leaderboard.standings()


@dataclass(frozen=True, slots=True)
class Visit:
    """One request. A cookie that no session matches is a visitor's, there only against CSRF."""

    host: AppState
    request: Request
    account: Account | None
    by_token: bool
    cookie: str

    @property
    def site(self) -> Site:
        """The server."""
        return self.host.site

    @property
    def address(self) -> str:
        """The sender's IP address. Forwarding headers count only from `trusted_proxies`."""
        return self.request.client.host if self.request.client else ""

    @property
    def csrf_token(self) -> str:
        """What a form must carry. Another site can send the cookie, but cannot read it."""
        return hmac.new(self.cookie.encode(), b"csrf", hashlib.sha256).hexdigest()

    def require_csrf(self, values: Mapping[str, str]) -> None:
        """Refuse a form that did not come from one of our pages."""
        if not hmac.compare_digest(values.get("csrf", "").encode(), self.csrf_token.encode()):
            message = "This form has expired, or cookies are blocked. Please send it again."
            raise RefusedError(403, "bad_csrf", message)

    def require_login(self) -> Account:
        """The account of the browser's session."""
        if self.account is None or self.by_token:
            raise RefusedError(401, "login_required", "Log in first.")
        return self.account

    def require_token(self) -> Account:
        """The account of the API token. A cookie never changes anything through the API."""
        if self.account is None or not self.by_token:
            message = f"This needs an API token. Make one at {self.site.url}/account."
            raise RefusedError(401, "token_required", message)
        return self.account

    def require_captcha(self, values: Mapping[str, str], *, private: bool = False) -> None:
        """Verify the form's captcha, if there is one. `private` keeps the address from hCaptcha."""
        if self.host.captcha is None or self.by_token:
            return
        address = None if private else self.address
        answer = self.host.captcha.verify(values.get(TOKEN_FIELD, ""), address)
        if answer.outcome == "failed":
            message = "The captcha was not solved, or has expired. Please solve it again."
            raise RefusedError(400, "captcha_failed", message)
        if answer.outcome == "misconfigured":
            _log.error("hCaptcha refuses this server's keys: %s", ", ".join(answer.codes))
            message = "This server's captcha is set up wrongly. Please tell the organisers."
            raise RefusedError(503, "captcha_misconfigured", message)
        if answer.outcome == "unavailable":
            message = "The captcha service did not answer. Your file is not at fault: try again."
            raise RefusedError(503, "captcha_unavailable", message)

    def set_cookie(self, response: Response, value: str) -> Response:
        """Give the browser its cookie."""
        life = int(accounts.SESSION_LIFE.total_seconds())
        secure = self.request.url.scheme == "https" or self.site.url.startswith("https:")
        response.set_cookie(COOKIE, value, life, secure=secure, httponly=True, samesite="lax")
        return response


def host_of(request: Request) -> AppState:
    """The state of the server that took a request."""
    host: AppState = request.app.state.host
    return host


def as_visitor(request: Request) -> Visit:
    """A visit that asks nothing of the database."""
    cookie = request.cookies.get(COOKIE) or secrets.token_urlsafe(32)
    return Visit(host_of(request), request, None, False, cookie)


def identify(request: Request) -> Visit:
    """Find the account behind an API token or a session cookie."""
    host, cookie = host_of(request), request.cookies.get(COOKIE)
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        account = accounts.holder(host.site, "token", token.strip())
        if account is None:
            raise RefusedError(401, "bad_token", "The API token is unknown, or has been revoked.")
        return Visit(host, request, account, True, secrets.token_urlsafe(32))
    if not cookie:
        return as_visitor(request)
    return Visit(host, request, accounts.holder(host.site, "session", cookie), False, cookie)


Visiting = Annotated[Visit, Depends(identify)]
