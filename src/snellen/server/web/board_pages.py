"""The pages of boards and of their entries."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from snellen.server.boards import Board
from snellen.server.refusal import RefusedError
from snellen.server.rules import quotas, submissions
from snellen.server.rules.details import FormFields
from snellen.server.rules.scores import without_companions
from snellen.server.store.tables import PENDING, new_id
from snellen.server.views import entries, status
from snellen.server.views.queue import queue_view
from snellen.server.views.standings import Order, search
from snellen.server.web.api import Form, Page, Pattern, leaderboard_of
from snellen.server.web.forms import drop_upload
from snellen.server.web.replies import page, see_other
from snellen.server.web.uploading import queue_upload, score_and_forget
from snellen.server.web.visit import Visit, Visiting

_ROWS, _COLUMNS = 50, 40
_ACTS = {
    "reveal": submissions.reveal,
    "cancel": submissions.cancel,
    "confirm": submissions.confirm,
    "choose": submissions.choose,
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(visit: Visiting) -> Response:
    """Every board, with its leaders."""
    tables = {
        name: board.standings().table(size=3, width=1)
        for name, board in visit.host.leaderboards.items()
    }
    return page(visit, "home.html", tables=tables)


@router.get("/status")
def status_page(visit: Visiting) -> Response:
    """The health check, for people."""
    return page(visit, "status.html", health=status.health(visit.site))


@router.get("/help")
def help_page(visit: Visiting) -> Response:
    """How to submit from a script."""
    return page(visit, "help.html")


@router.get("/boards/{board_id}")
def board_page(
    visit: Visiting,
    board_id: str,
    pattern: Pattern = "",
    sort: str | None = None,
    order: Order | None = None,
    p: Page = 1,
) -> Response:
    """A leaderboard, or the form of a board that keeps nothing."""
    board = visit.site.board(board_id)
    if not board.config.retention:
        return page(visit, "score.html", board=board)
    standings, refusal = leaderboard_of(visit, board_id).standings(), None
    try:
        table = standings.table(
            pattern=pattern, sort=sort, order=order, page=p, size=_ROWS, width=_COLUMNS + 1
        )
    except RefusedError as error:
        table, refusal = standings.table(size=_ROWS, width=_COLUMNS), error
    shown = {"table": table, "standings": standings, "pattern": pattern, "width": _COLUMNS}
    return page(visit, "board.html", refusal, board=board, **shown)


@router.post("/boards/{board_id}")
async def score_form(visit: Visiting, board_id: str) -> Response:
    """Score a file and show the result, or the form again with what is wrong."""
    board = visit.site.board(board_id, retention=False)
    values: dict[str, str] = {}
    try:
        receipt = await score_and_forget(visit, board, values)
    except RefusedError as refusal:
        return page(visit, "score.html", refusal, board=board, values=values)
    return page(visit, "receipt.html", board=board, receipt=receipt)


@router.get("/boards/{board_id}/result")
def receipt_page(visit: Visiting, board_id: str) -> Response:
    """Where a result is reloaded. The server has none, so the browser fills in its own copy."""
    board = visit.site.board(board_id, retention=False)
    return page(visit, "receipt.html", board=board, receipt=None)


@router.get("/boards/{board_id}/submit")
def submit_page(visit: Visiting, board_id: str) -> Response:
    """The form for an entry."""
    board = visit.site.board(board_id, retention=True)
    visit.site.require_writable()
    return _submit_page(visit, board, None, {"email": visit.require_login().email})


@router.post("/boards/{board_id}/submit")
async def submit_form(visit: Visiting, board_id: str) -> Response:
    """Queue an entry."""
    board = visit.site.board(board_id, retention=True)
    if visit.account is None:
        await drop_upload(visit.request, board.config)
    account = visit.require_login()
    values: dict[str, str] = {}
    try:
        entry_id, _ = await queue_upload(visit, account, board, values)
    except RefusedError as refusal:
        return await run_in_threadpool(_submit_page, visit, board, refusal, values)
    return see_other(f"/submissions/{entry_id}")


@router.get("/submissions/{entry_id}")
def entry_page(visit: Visiting, entry_id: str, pattern: Pattern = "") -> Response:
    """One entry."""
    return _entry_page(visit, entry_id, pattern, None, {})


@router.post("/submissions/{entry_id}/{action}")
def entry_form(
    visit: Visiting,
    entry_id: str,
    action: Literal["publish", "reveal", "cancel", "confirm", "choose"],
    values: Form,
) -> Response:
    """What an owner can do to an entry."""
    site, account = visit.site, visit.require_login()
    try:
        visit.require_csrf(values)
        if action == "publish":
            submissions.publish(site, account, entry_id, values, careful=True)
        elif action == "reveal" and not FormFields(values).flag("sure"):
            message = "The names were not revealed. Tick the box to confirm that they should be."
            raise RefusedError(400, submissions.UNCONFIRMED, message)
        else:
            _ACTS[action](site, account, entry_id)
    except RefusedError as refusal:
        return _entry_page(visit, entry_id, "", refusal, values)
    return see_other(f"/submissions/{entry_id}")


def _submit_page(
    visit: Visit, board: Board, refusal: RefusedError | None, values: dict[str, str]
) -> Response:
    shown = {"values": values, "key": new_id(), "next_public": _next_slot(visit, board, "public")}
    shown["next_upload"] = _next_slot(visit, board, "submission")
    return page(visit, "submit.html", refusal, board=board, **shown)


def _entry_page(
    visit: Visit, entry_id: str, pattern: str, refusal: RefusedError | None, values: dict[str, str]
) -> Response:
    seen = entries.one_entry(visit.site, entry_id, visit.account)
    board = visit.site.boards[seen.entry.board]
    names = without_companions(seen.scores.names) if seen.scores else []
    try:
        names = search(pattern, names) if pattern else names
    except RefusedError as error:
        refusal = error
    return page(
        visit,
        "entry.html",
        refusal,
        board=board,
        entry=seen.view(),
        names=names,
        pattern=pattern,
        values=values,
        queue=queue_view(visit.site) if seen.entry.state in PENDING else None,
        next_public=None if seen.entry.public else _next_slot(visit, board, "public"),
    )


def _next_slot(visit: Visit, board: Board, kind: quotas.Kind) -> datetime | None:
    if visit.account is None:
        return None
    with visit.site.database.read() as session:
        return quotas.next_allowed(visit.site, session, visit.account.id, board, kind)
