"""Logging in and out, joining, and an account's own page."""

import re

from fastapi import APIRouter, Response

from snellen.server.refusal import RefusedError, not_found
from snellen.server.rules import accounts
from snellen.server.views import entries
from snellen.server.web.api import Form, Page
from snellen.server.web.replies import page, see_other, visitor_form
from snellen.server.web.visit import COOKIE, Visit, Visiting

_OWN_PAGE = re.compile(r"(/[a-z0-9_-]+)+")

router = APIRouter(include_in_schema=False)


@router.get("/login")
def login_page(visit: Visiting, then: str = "", lost: str = "") -> Response:
    """The login form. `then` is the page to go on to, and `lost` what was sent without a login."""
    return visitor_form(visit, "login.html", values={"then": then, "lost": lost})


@router.post("/login")
def login_form(visit: Visiting, values: Form) -> Response:
    """Start a session. Failures are limited."""
    email, then = values.get("email", ""), values.get("then", "")
    try:
        visit.require_csrf(values)
        with visit.host.logins.attempt(visit.address, email):
            session = accounts.log_in(visit.site, email, values.get("password", ""))
    except RefusedError as refusal:
        return visitor_form(visit, "login.html", refusal, values=values)
    return visit.set_cookie(see_other(then if _OWN_PAGE.fullmatch(then) else "/account"), session)


@router.post("/logout")
def logout_form(visit: Visiting, values: Form) -> Response:
    """End the session."""
    visit.require_csrf(values)
    accounts.log_out(visit.site, visit.cookie)
    response = see_other("/")
    response.delete_cookie(COOKIE)
    return response


@router.get("/join/{invitation}")
def join_page(visit: Visiting, invitation: str) -> Response:
    """Where an invitation leads."""
    invited = accounts.invited(visit.site, invitation)
    return visitor_form(visit, "join.html", invited=invited.email, values={"name": invited.name})


@router.post("/join/{invitation}")
def join_form(visit: Visiting, invitation: str, values: Form) -> Response:
    """Set the account's name and password, and log in."""
    invited = accounts.invited(visit.site, invitation, or_used=True)
    is_logged_in = visit.account is not None and visit.account.id == invited.id
    if is_logged_in and accounts.holder(visit.site, "invitation", invitation) is None:
        return see_other("/account")  # the first click's answer did arrive
    try:
        visit.require_csrf(values)
        session = accounts.join(visit.site, invitation, values)
    except RefusedError as refusal:
        return visitor_form(visit, "join.html", refusal, invited=invited.email, values=values)
    return visit.set_cookie(see_other("/account"), session)


@router.get("/apply")
def apply_page(visit: Visiting) -> Response:
    """The form that asks for an account."""
    _require_approval_mode(visit)
    return visitor_form(visit, "apply.html", sent=False)


@router.post("/apply")
def apply_form(visit: Visiting, values: Form) -> Response:
    """Make an account that waits for an organiser."""
    _require_approval_mode(visit)
    try:
        visit.require_csrf(values)
        visit.host.applications.count(visit.address)
        visit.require_captcha(values)
        accounts.apply(visit.site, values)
    except RefusedError as refusal:
        return visitor_form(visit, "apply.html", refusal, values=values, sent=False)
    return page(visit, "apply.html", sent=True)


@router.get("/account")
def account_page(visit: Visiting, p: Page = 1, changed: bool = False) -> Response:
    """An account's submissions, API tokens and password."""
    return _account_page(visit, p, changed=changed)


@router.post("/account/password")
def password_form(visit: Visiting, values: Form) -> Response:
    """Change the account's password."""
    account = visit.require_login()
    try:
        visit.require_csrf(values)
        with visit.host.logins.attempt(visit.address, account.email):
            session = accounts.change_password(visit.site, account, values)
    except RefusedError as refusal:
        return _account_page(visit, refusal=refusal)
    return visit.set_cookie(see_other("/account?changed=true"), session)


@router.post("/account/tokens")
def new_token_form(visit: Visiting, values: Form) -> Response:
    """Make an API token, and show it this once."""
    account = visit.require_login()
    try:
        visit.require_csrf(values)
        token = accounts.new_token(visit.site, account, values.get("label", ""))
    except RefusedError as refusal:
        return _account_page(visit, refusal=refusal)
    return _account_page(visit, token=token)


@router.post("/account/tokens/{token_id}/revoke")
def revoke_token_form(visit: Visiting, token_id: str, values: Form) -> Response:
    """Revoke an API token."""
    account = visit.require_login()
    visit.require_csrf(values)
    accounts.revoke_token(visit.site, account, token_id)
    return see_other("/account")


def _account_page(
    visit: Visit,
    number: int = 1,
    refusal: RefusedError | None = None,
    token: str = "",
    changed: bool = False,
) -> Response:
    account = visit.require_login()
    mine = entries.own_entries(visit.site, account, number)
    shown = {"entries": mine, "number": number, "more": len(mine) == entries.PAGE_SIZE}
    tokens = accounts.tokens(visit.site, account)
    return page(
        visit, "account.html", refusal, tokens=tokens, new_token=token, changed=changed, **shown
    )


def _require_approval_mode(visit: Visit) -> None:
    if visit.site.config.server.accounts != "approval":
        raise not_found("page: accounts here are by invitation")
