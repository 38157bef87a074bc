"""Reading entries from the database for a viewer, always through `disclose`."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from snellen.server.boards import Board
from snellen.server.refusal import not_found
from snellen.server.scoring import jobs
from snellen.server.site import Site
from snellen.server.store.tables import Account, SubmissionRow, is_id
from snellen.server.views.downloads import Format, board_file
from snellen.server.views.standings import Standings
from snellen.server.views.visibility import Disclosure, EntryView, disclose

PAGE_SIZE = 100
_BATCH = 200
_Seen = dict[tuple[str, int], Disclosure | None]  # by an entry's id and revision


def one_entry(site: Site, entry_id: str, viewer: Account | None) -> Disclosure:
    """An entry, or the same refusal for one that is private as for one that does not exist."""
    with site.database.read() as session:
        entry = session.get(SubmissionRow, entry_id) if is_id(entry_id) else None
        seen = _for_viewer(site, session, entry, viewer) if entry else None
    if seen is None:
        raise not_found("submission")
    return seen


def own_entries(site: Site, account: Account, page: int) -> list[EntryView]:
    """A page of an account's submissions with their headline metrics, newest first."""
    query = (
        select(SubmissionRow)
        .where(SubmissionRow.account_id == account.id, SubmissionRow.board.in_(site.queued_boards))
        .options(selectinload(SubmissionRow.results))
        .order_by(SubmissionRow.submitted_at.desc(), SubmissionRow.id)
        .offset((page - 1) * PAGE_SIZE)
        .limit(PAGE_SIZE)
    )
    with site.database.read() as session:
        seen = [_for_viewer(site, session, entry, account) for entry in session.scalars(query)]
    return [one.view(one.scores.headline if one.scores else ()) for one in seen if one]


def _for_viewer(
    site: Site, session: Session, entry: SubmissionRow, viewer: Account | None
) -> Disclosure | None:
    board = site.boards.get(entry.board)
    seen = disclose(entry, board, viewer.id if viewer else None) if board else None
    if seen and seen.entry.owner and entry.state == "queued":
        owner = replace(seen.entry.owner, queue_position=jobs.position(session, entry))
        return replace(seen, entry=replace(seen.entry, owner=owner))
    return seen


class Leaderboard:
    """A board's public entries, as a visitor sees them, held in memory.

    Each request compares revisions with the database and reads only what has changed, so
    another server's or an organiser's change shows at once.
    """

    def __init__(self, site: Site, board: Board) -> None:
        self._site, self._board = site, board
        self._lock = threading.Lock()
        self._seen: _Seen = {}
        self._standings = Standings(board, [])
        self._writing = threading.Lock()
        self._files: dict[Format, tuple[Standings, bytes]] = {}

    def standings(self) -> Standings:
        """The board as it is now."""
        listing = select(SubmissionRow.id, SubmissionRow.revision).where(
            SubmissionRow.board == self._board.id, SubmissionRow.published_at.is_not(None)
        )
        with self._lock, self._site.database.read() as session:
            keys = {(entry_id, revision) for entry_id, revision in session.execute(listing)}
            if keys != self._seen.keys():
                fresh = self._read(session, [key[0] for key in keys - self._seen.keys()])
                self._seen = {key: seen for key, seen in self._seen.items() if key in keys} | fresh
                self._standings = Standings(self._board, filter(None, self._seen.values()))
            return self._standings

    def download(self, kind: Format) -> bytes:
        """The whole board as a file. Anyone may ask and it is slow to make, so it is kept."""
        with self._writing:
            standings = self.standings()
            if kind not in self._files or self._files[kind][0] is not standings:
                self._files[kind] = standings, b"".join(board_file(standings, kind))
            return self._files[kind][1]

    def _read(self, session: Session, ids: Sequence[str]) -> _Seen:
        query = select(SubmissionRow).options(selectinload(SubmissionRow.results))
        return {
            (entry.id, entry.revision): disclose(entry, self._board, None)
            for start in range(0, len(ids), _BATCH)
            for entry in session.scalars(query.where(SubmissionRow.id.in_(ids[start:][:_BATCH])))
        }
