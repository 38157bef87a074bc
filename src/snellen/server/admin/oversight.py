"""Lists for organisers. They name the owners of anonymous entries, so no route uses them."""

from __future__ import annotations

from sqlalchemy import select

from snellen.server.rules.contest import life_of
from snellen.server.rules.submissions import details_of
from snellen.server.site import Site
from snellen.server.store.tables import Account, SubmissionRow
from snellen.server.views.status import stale_ids


def entry_rows(site: Site) -> list[dict[str, str]]:
    """Every submission, oldest first."""
    boards = [site.boards[name] for name in site.queued_boards]
    for board in boards:
        life_of(site, board)
    stale = {key for board in boards for key in stale_ids(site, board, private_too=True)}
    return [
        {
            "id": entry.id,
            "board": entry.board,
            "name": details_of(entry).name,
            "account": email,
            "state": entry.state,
            "visibility": _visibility(entry),
            "submitted": f"{entry.submitted_at:%Y-%m-%d %H:%M}",
            "status": " ".join(
                filter(None, ["held" * entry.held, "stale" * (entry.id in stale), entry.role])
            ),
        }
        for entry, email in _with_owners(site)
    ]


def overdue_rows(site: Site) -> list[dict[str, str]]:
    """The public entries that are still anonymous after their date, and whom to write to."""
    today = site.now().date()
    return [
        {
            "id": entry.id,
            "board": entry.board,
            "venue": anonymity.venue,
            "paper_id": anonymity.paper_id,
            "reveal_on": anonymity.reveal_on.isoformat(),
            "account": email,
            "contact": details_of(entry).email,
        }
        for entry, email in _with_owners(site)
        if (anonymity := details_of(entry).anonymity)
        if anonymity.reveal_on < today and _visibility(entry) == "public"
    ]


def _visibility(entry: SubmissionRow) -> str:
    if entry.removed_at:
        return "removed"
    return "public" if entry.published_at else "private"


def _with_owners(site: Site) -> list[tuple[SubmissionRow, str]]:
    query = select(SubmissionRow, Account.email).join(Account).order_by(SubmissionRow.submitted_at)
    with site.database.read() as session:
        return [(entry, email) for entry, email in session.execute(query)]
