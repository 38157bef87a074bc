"""Reading entries from the database for a viewer, always through `disclose`."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from snellen.server.boards import Board
from snellen.server.refusal import not_found
from snellen.server.rules.contest import Life, life_of
from snellen.server.site import Site
from snellen.server.store.tables import PENDING, Account, PairTest, SubmissionRow, is_id
from snellen.server.views import queue
from snellen.server.views.downloads import Format, board_file
from snellen.server.views.standings import Ending, Standings
from snellen.server.views.visibility import Disclosure, EntryView, disclose

PAGE_SIZE = 100
_BATCH = 200
_Seen = dict[tuple[str, int], Disclosure | None]  # by an entry's id and revision


def one_entry(site: Site, entry_id: str, viewer: Account | None) -> Disclosure:
    """An entry, or the same refusal for one that is private as for one that does not exist."""
    _record_closings(site)
    with site.database.read() as session:
        entry = session.get(SubmissionRow, entry_id) if is_id(entry_id) else None
        seen = _for_viewer(site, session, entry, viewer) if entry else None
    if seen is None:
        raise not_found("submission")
    return seen


def own_entries(site: Site, account: Account, page: int) -> list[EntryView]:
    """A page of an account's submissions with their headline metrics, newest first."""
    _record_closings(site)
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


def _record_closings(site: Site) -> None:
    """Entries get their roles when the closing is recorded, which no worker may have done yet."""
    for name in site.queued_boards:
        life_of(site, site.boards[name])


def _for_viewer(
    site: Site, session: Session, entry: SubmissionRow, viewer: Account | None
) -> Disclosure | None:
    board = site.boards.get(entry.board)
    seen = disclose(entry, board, viewer.id if viewer else None) if board else None
    if seen and seen.entry.owner and entry.state == "queued":
        owner = replace(seen.entry.owner, queue_position=queue.position(session, entry))
        return replace(seen, entry=replace(seen.entry, owner=owner))
    return seen


def _ending(session: Session, board: Board, life: Life) -> Ending:
    tests = session.scalars(select(PairTest).filter_by(board=board.id))
    alike = {(one.first, one.second, one.basis): one.alike for one in tests}
    in_time = select(func.count()).where(
        SubmissionRow.board == board.id,
        SubmissionRow.state.in_(PENDING),
        SubmissionRow.wants_public,
        SubmissionRow.role != "late",
    )
    ranked_by = life.closing.ranked_by if life.closing else None
    return Ending(ranked_by, alike, session.scalar(in_time) or 0)


class Leaderboard:
    """A board's public entries, as a visitor sees them, held in memory.

    Each request compares revisions with the database and reads only what has changed, so
    another server's or an organiser's change shows at once.
    """

    def __init__(self, site: Site, board: Board, *, only_final: bool = False) -> None:
        self._site, self._board, self._only_final = site, board, only_final
        self._lock = threading.Lock()
        self._seen: _Seen = {}
        self._bundle = ""  # under which `_seen` was read
        self._ending: Ending | None = None
        self._standings = Standings(board, [])
        self._writing = threading.Lock()
        self._files: dict[Format, tuple[Standings, bytes]] = {}

    def standings(self) -> Standings:
        """The board as it is now."""
        life, board = life_of(self._site, self._board), self._board
        listing = select(SubmissionRow.id, SubmissionRow.revision).where(
            SubmissionRow.board == board.id, SubmissionRow.published_at.is_not(None)
        )
        if self._only_final:
            listing = listing.filter_by(role="final")
        with self._lock, self._site.database.read() as session:
            ending = _ending(session, board, life) if life.is_over else None
            keys = {(entry_id, revision) for entry_id, revision in session.execute(listing)}
            if (keys, ending, board.bundle) != (set(self._seen), self._ending, self._bundle):
                self._update(session, keys)
                self._standings = Standings(board, filter(None, self._seen.values()), ending)
                self._ending = ending
            return self._standings

    def _update(self, session: Session, keys: set[tuple[str, int]]) -> None:
        """Read what has changed. That can show the labels to have changed, and so all the rest."""
        if self._bundle != self._board.bundle:
            self._bundle, self._seen = self._board.bundle, {}
        fresh = self._read(session, [key[0] for key in keys - self._seen.keys()])
        self._seen = {key: seen for key, seen in self._seen.items() if key in keys} | fresh
        if self._bundle != self._board.bundle:
            self._update(session, keys)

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
