"""A board's life: upcoming, open, closed and released, and the entries of its final ranking.

Closing is recorded once, and gives each entry its role in the same transaction. Each account's
final entry follows from what was published and scored by then, and from the open part alone, so
nothing that an entrant learns or does afterwards can change it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Literal, TypeAlias

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from snellen.server.boards import Board
from snellen.server.refusal import RefusedError
from snellen.server.rules.scores import ExactScores, columns_of
from snellen.server.site import Site
from snellen.server.store.aggregates import Aggregates
from snellen.server.store.tables import Account, Closing, StoredResult, SubmissionRow

Phase: TypeAlias = Literal["upcoming", "open", "closed", "released"]
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Life:
    """Where a board stands now."""

    phase: Phase
    opens: datetime | None
    closes: datetime | None  # the deadline; once it has closed, when it did
    late_entries: bool
    closing: Closing | None

    @property
    def is_over(self) -> bool:
        """Whether the final entries are fixed."""
        return self.phase in ("closed", "released")

    @property
    def takes_entries(self) -> bool:
        """Whether an entry may be uploaded or published."""
        return self.phase == "open" or (self.is_over and self.late_entries)

    def require_open(self, what: str, *, or_late: bool = False) -> None:
        """Refuse an act, named as in "it takes no `what`", outside the board's dates."""
        if self.phase == "open" or (or_late and self.takes_entries):
            return
        if self.opens and self.phase == "upcoming":
            message = f"This board opens at {self.opens:%Y-%m-%d %H:%M:%S} UTC."
            raise RefusedError(409, "board_not_open", message, self.opens)
        when = f" at {self.closes:%Y-%m-%d %H:%M:%S} UTC" if self.closes else ""
        raise RefusedError(409, "board_closed", f"This board closed{when}, and takes no {what}.")


def life_of(site: Site, board: Board) -> Life:
    """Say where a board stands, after recording its closing or reopening if that is due."""
    if not board.config.retention:
        return _life(site, board, None)
    with site.database.read() as session:
        closing = session.get(Closing, board.id)
    life = _life(site, board, closing)
    if site.config.server.read_only or _is_recorded(life, board):
        return life  # a backup may lack the last entries, so it shows only the main's decision
    with site.database.write() as session:
        # Every writer locks its account before it reads the clock, so this waits for them all.
        session.execute(select(Account.id).order_by(Account.id).with_for_update())
        return _record(site, session, board)


def life_within(site: Site, session: Session, board: Board) -> Life:
    """Where a board stands, for a transaction that has locked its account."""
    return _life(site, board, session.get(Closing, board.id))


def reconsider(site: Site, session: Session, entry: SubmissionRow) -> None:
    """Count a public upload that arrived in time, but was scored after the closing."""
    closing = session.get(Closing, entry.board)
    if closing and entry.role != "late":
        own = _entries(session, entry.board, entry.account_id)
        _assign_roles(site.boards[entry.board], closing, own)


def reopen(site: Site, board: Board) -> Life:
    """Forget that a board was released, as after a rehearsal."""
    site.require_writable()
    if board.config.released:
        message = f"The config of {board.id} still says `released = true`. Change that first."
        raise RefusedError(409, "released", message)
    with site.database.write() as session:
        if closing := session.get(Closing, board.id):
            closing.released = False
    return life_of(site, board)


def _life(site: Site, board: Board, closing: Closing | None) -> Life:
    opens, closes = (one and one.astimezone(UTC) for one in site.calendar.of(board.id))
    now, released = site.now(), board.config.released
    phase: Phase = "upcoming" if opens and now < opens else "open"
    if closing and (released or closing.released):
        phase, closes = "closed", closing.closed_at  # whatever `closes` says now
    elif closes and (closes <= now or (closing and closing.closed_at == closes)):
        phase = "closed"  # another machine's clock may have got there first
    elif released:
        closes = None
    return Life(
        "released" if released else phase, opens, closes, board.config.late_entries, closing
    )


def _is_recorded(life: Life, board: Board) -> bool:
    if life.closing is None:
        return not life.is_over
    is_marked = life.closing.released or not board.config.released
    return life.is_over and life.closing.closed_at == life.closes and is_marked


def _record(site: Site, session: Session, board: Board) -> Life:
    life = life_within(site, session, board)
    if _is_recorded(life, board):  # another process was quicker
        return life
    closing = life.closing or Closing(board=board.id, released=False)
    if not life.is_over:  # the deadline has been put off
        session.delete(closing)
        for entry in _entries(session, board.id):
            entry.role = ""
        return _life(site, board, None)
    closing.released |= board.config.released
    if life.closing is None or closing.closed_at != life.closes:
        entries = _entries(session, board.id)
        acts = [at for one in entries for at in (one.submitted_at, one.published_at, one.chosen_at)]
        # A release without a deadline closes the board now, with all that it holds.
        closing.closed_at = life.closes or max([site.now(), *(at + _TICK for at in acts if at)])
        closing.ranked_by = None
        _assign_roles(board, closing, entries)
    session.add(closing)
    return _life(site, board, closing)


def _entries(session: Session, board_id: str, owner: str | None = None) -> Sequence[SubmissionRow]:
    query = select(SubmissionRow).filter_by(board=board_id)
    query = query.filter_by(account_id=owner) if owner else query
    return session.scalars(query.options(selectinload(SubmissionRow.results))).all()


def _assign_roles(board: Board, closing: Closing, entries: Sequence[SubmissionRow]) -> None:
    """Mark the late entries, and each account's final one."""
    end = closing.closed_at
    late = {entry.id for entry in entries if _counts_from(entry) >= end}
    by_account: dict[str, list[SubmissionRow]] = defaultdict(list)
    for entry in entries:
        # One that is removed after the closing is not replaced by its owner's next best.
        if entry.published_at and entry.id not in late and (entry.removed_at or end) >= end:
            by_account[entry.account_id].append(entry)
    candidates = [_candidates(board, own, end) for own in by_account.values()]
    every = [one.scores for own in candidates for one in own]
    closing.ranked_by = closing.ranked_by or next(iter(columns_of(board, every)), None)
    final = {_final_entry(own, closing).id for own in candidates}
    for entry in entries:
        entry.role = "late" if entry.id in late else "final" if entry.id in final else ""


def _counts_from(entry: SubmissionRow) -> datetime:
    """An upload that is to be public at once does not pay for its time in the queue."""
    return entry.submitted_at if entry.wants_public else entry.published_at or entry.submitted_at


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A public entry, with the scores of the open part as they stood at the closing."""

    entry: SubmissionRow
    scores: ExactScores


def _candidates(board: Board, own: Sequence[SubmissionRow], end: datetime) -> list[_Candidate]:
    """An account's entries, on the latest labels under which all of them had been scored.

    So a deadline in the middle of a rescore does not favour those that were done first. If there
    are no such labels, the latest count, and an entry without a score under them is not current.
    """
    histories = [
        [result for result in entry.results if result.scored_at <= end] or entry.results[:1]
        for entry in own
    ]
    by_bundle = [{result.bundle: result for result in history} for history in histories]
    usable = [known for entry, known in zip(own, by_bundle, strict=True) if not entry.outdated]

    def merit(result: StoredResult) -> tuple[bool, datetime]:
        return all(result.bundle in known for known in usable), result.scored_at

    bundle = max(chain.from_iterable(histories), key=merit).bundle
    candidates = []
    for entry, history, known in zip(own, histories, by_bundle, strict=True):
        result = known.get(bundle, history[-1])
        aggregates = msgspec.json.decode(result.aggregates, type=Aggregates)
        current = bundle in known and not entry.outdated
        candidates.append(_Candidate(entry, ExactScores(aggregates, board, result.bundle, current)))
    return candidates


def _final_entry(own: Sequence[_Candidate], closing: Closing) -> SubmissionRow:
    """The chosen entry, or else the best. Scores that are not current lose to any others."""
    for one in own:
        if one.entry.chosen_at and one.entry.chosen_at < closing.closed_at:
            return one.entry
    metric = closing.ranked_by or ""

    def place(one: _Candidate) -> tuple[object, ...]:
        value, sign = one.scores.sort_key(metric), 1 if one.scores.is_rising(metric) else -1
        is_stale = not one.scores.bare.current
        return is_stale, value is None, sign * (value or 0), one.entry.published_at, one.entry.id

    return min(own, key=place).entry
