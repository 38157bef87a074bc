"""The JSON API. Each route's docstring is its text in ``/openapi.json``."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from snellen.server.refusal import RefusedError
from snellen.server.rules import submissions
from snellen.server.views import downloads, entries, status
from snellen.server.views.downloads import MEDIA_TYPES, Format
from snellen.server.views.standings import Order, TableView
from snellen.server.views.status import BoardView, HealthView
from snellen.server.views.visibility import EntryView
from snellen.server.web import openapi
from snellen.server.web.forms import read_fields
from snellen.server.web.openapi import operation
from snellen.server.web.uploading import ReceiptView, queue_upload, score_and_forget
from snellen.server.web.visit import Visit, Visiting, host_of

V1 = "/api/v1"
Page = Annotated[int, Query(ge=1, le=1_000_000)]
Pattern = Annotated[str, Query(alias="filter", description="A regular expression for metrics.")]
Form = Annotated[dict[str, str], Depends(read_fields)]

router = APIRouter(responses={"4XX": openapi.reply(openapi.ErrorView, "Refused")})


def as_json(value: object, status_code: int = 200) -> Response:
    """Encode one of the view records."""
    return Response(msgspec.json.encode(value), status_code, media_type=MEDIA_TYPES["json"])


def leaderboard_of(visit: Visit, board_id: str) -> entries.Leaderboard:
    """A board's public entries. They are the same for every viewer."""
    return visit.host.leaderboards[visit.site.board(board_id, retention=True).id]


@router.get("/health", openapi_extra=operation(HealthView))
def health(request: Request) -> Response:
    """HTTP 200 if the database answers and a worker is alive; otherwise 503."""
    view = status.health(host_of(request).site)
    return as_json(view, 200 if view.ok else 503)


@router.get(V1 + "/boards", openapi_extra=operation(list[BoardView]))
def list_boards(request: Request) -> Response:
    """Every board's policy."""
    site = host_of(request).site
    return as_json([status.board_view(site, board) for board in site.boards.values()])


@router.get(V1 + "/boards/{board_id}", openapi_extra=operation(BoardView))
def get_board(request: Request, board_id: str) -> Response:
    """One board's policy."""
    site = host_of(request).site
    return as_json(status.board_view(site, site.board(board_id)))


@router.get(V1 + "/boards/{board_id}/entries", openapi_extra=operation(TableView))
def list_entries(
    visit: Visiting,
    board_id: str,
    pattern: Pattern = "",
    sort: str | None = None,
    order: Order | None = None,
    page: Page = 1,
) -> Response:
    """A page of public entries, with the board's main metrics or those that `filter` finds."""
    standings = leaderboard_of(visit, board_id).standings()
    size = entries.PAGE_SIZE
    return as_json(standings.table(pattern=pattern, sort=sort, order=order, page=page, size=size))


@router.get(V1 + "/boards/{board_id}/download.{kind}", response_class=Response)
def download_board(visit: Visiting, board_id: str, kind: Format) -> Response:
    """All metrics of all public entries."""
    content = leaderboard_of(visit, board_id).download(kind)
    return Response(content, 200, _attachment(board_id, kind), MEDIA_TYPES[kind])


@router.get(V1 + "/boards/{board_id}/admission", openapi_extra=operation(BoardView, token=True))
def admission(visit: Visiting, board_id: str, public: bool = False) -> Response:
    """Ask before a long upload. Gives the board, or the refusal for its dates or your quota."""
    site, board = visit.site, visit.site.board(board_id, retention=True)
    with site.database.read() as session:
        submissions.admit(site, session, visit.require_token().id, board, public=public)
    return as_json(status.board_view(site, board))


@router.post(
    V1 + "/boards/{board_id}/submissions",
    responses={202: openapi.reply(EntryView, "Stored")},
    openapi_extra=operation(EntryView, token=True, body=openapi.SUBMIT)
    | {"parameters": [openapi.IDEMPOTENCY_KEY]},
)
async def submit(visit: Visiting, board_id: str) -> Response:
    """Queue an upload. HTTP 202 means that it is stored and will be scored; 200 is a repeat."""
    board = visit.site.board(board_id, retention=True)
    entry_id, is_new = await queue_upload(visit, visit.require_token(), board, {})
    seen = await run_in_threadpool(entries.one_entry, visit.site, entry_id, visit.account)
    return as_json(seen.view(), 202 if is_new else 200)


@router.post(
    V1 + "/boards/{board_id}/score",
    openapi_extra=operation(ReceiptView, token=False, body=openapi.SCORE),
)
async def score(visit: Visiting, board_id: str) -> Response:
    """Score an upload on a board that keeps nothing. Where there is a captcha, use a token."""
    board = visit.site.board(board_id, retention=False)
    if visit.host.captcha:
        visit.require_token()
    return as_json(await score_and_forget(visit, board, {}))


@router.get(V1 + "/submissions", openapi_extra=operation(list[EntryView], token=True))
def list_submissions(visit: Visiting, page: Page = 1) -> Response:
    """Your own submissions, newest first, 100 to a page."""
    return as_json(entries.own_entries(visit.site, visit.require_token(), page))


@router.get(V1 + "/submissions/{entry_id}", openapi_extra=operation(EntryView, token=False))
def get_submission(visit: Visiting, entry_id: str) -> Response:
    """A public entry, or one of your own, with all its released metrics."""
    return as_json(entries.one_entry(visit.site, entry_id, visit.account).view())


@router.get(V1 + "/submissions/{entry_id}/download.{kind}", response_class=Response)
def download_submission(visit: Visiting, entry_id: str, kind: Format) -> Response:
    """All metrics of one entry."""
    view = entries.one_entry(visit.site, entry_id, visit.account).view()
    if view.scores is None:
        raise RefusedError(409, "no_scores", "This submission has no scores to show.")
    content = downloads.entry_file(view, kind)
    return Response(content, 200, _attachment(view.id, kind), MEDIA_TYPES[kind])


@router.post(
    V1 + "/submissions/{entry_id}/publish",
    openapi_extra=operation(EntryView, token=True, body=openapi.PUBLISH),
)
def publish(visit: Visiting, entry_id: str, values: Form) -> Response:
    """Put a scored entry on its board. This spends a slot of the quota, and cannot be undone."""
    submissions.publish(visit.site, visit.require_token(), entry_id, values)
    return get_submission(visit, entry_id)


@router.post(V1 + "/submissions/{entry_id}/reveal", openapi_extra=operation(EntryView, token=True))
def reveal(visit: Visiting, entry_id: str) -> Response:
    """End an entry's anonymity."""
    submissions.reveal(visit.site, visit.require_token(), entry_id)
    return get_submission(visit, entry_id)


@router.post(V1 + "/submissions/{entry_id}/cancel", openapi_extra=operation(EntryView, token=True))
def cancel(visit: Visiting, entry_id: str) -> Response:
    """Withdraw a submission that has not been scored yet."""
    submissions.cancel(visit.site, visit.require_token(), entry_id)
    return get_submission(visit, entry_id)


@router.post(V1 + "/submissions/{entry_id}/confirm", openapi_extra=operation(EntryView, token=True))
def confirm(visit: Visiting, entry_id: str) -> Response:
    """Have an upload scored, despite the warnings at which `strict` stopped it."""
    submissions.confirm(visit.site, visit.require_token(), entry_id)
    return get_submission(visit, entry_id)


@router.post(V1 + "/submissions/{entry_id}/choose", openapi_extra=operation(EntryView, token=True))
def choose(visit: Visiting, entry_id: str) -> Response:
    """Pick the public entry that will stand for you in the final ranking."""
    submissions.choose(visit.site, visit.require_token(), entry_id)
    return get_submission(visit, entry_id)


def _attachment(stem: str, kind: Format) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{stem}.{kind}"'}
