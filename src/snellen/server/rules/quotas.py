"""Rolling quotas, counted from a ledger that is only ever added to.

Check and charge in one transaction, after `lock_account`. Removing an entry gives nothing back,
and a submission that is refused, fails or is cancelled is never charged.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Literal, TypeAlias

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from snellen.core.errors import counted
from snellen.server.boards import Board
from snellen.server.config import Quota
from snellen.server.refusal import RefusedError
from snellen.server.site import Site
from snellen.server.store.tables import PENDING, Account, Charge, SubmissionRow

Kind: TypeAlias = Literal["public", "submission"]


def lock_account(session: Session, account_id: str) -> None:
    """Make an account's transactions take turns. Take this lock before any other."""
    session.execute(select(Account.id).where(Account.id == account_id).with_for_update())


def next_allowed(
    site: Site, session: Session, account_id: str, board: Board, kind: Kind
) -> datetime | None:
    """When the account next has a free slot, or None if it has one now.

    A submission that is still being scored holds a slot as if it had spent it just now.
    """
    quota = _quota(board, kind)
    if quota is None:
        return None
    now, window, pool = site.now(), timedelta(hours=quota.hours), _pool(board, kind)
    sharing = [one.id for one in site.boards.values() if _pool(one, kind) == pool]
    spent = session.scalars(
        select(Charge.charged_at).where(
            Charge.account_id == account_id,
            Charge.kind == kind,
            Charge.pool.in_([pool, *sharing]),  # with what they spent before they were pooled
            Charge.charged_at > now - window,
        )
    )
    holding = select(func.count()).where(
        SubmissionRow.account_id == account_id,
        SubmissionRow.board.in_(sharing),
        SubmissionRow.state.in_(PENDING),
    )
    held = session.scalar(
        holding.where(SubmissionRow.wants_public) if kind == "public" else holding
    )
    times = sorted([*spent, *[now] * (held or 0)])
    return times[-quota.count] + window if len(times) >= quota.count else None


def require_slot(site: Site, session: Session, account_id: str, board: Board, kind: Kind) -> None:
    """Refuse, with the next allowed time, if the quota is used up."""
    if when := next_allowed(site, session, account_id, board, kind):
        message = (
            f"This board allows {describe(board, kind)}. "
            f"Your next is allowed at {when:%Y-%m-%d %H:%M:%S} UTC."
        )
        raise RefusedError(429, "quota_exceeded", message, when)


def charge(site: Site, session: Session, entry: SubmissionRow, kind: Kind) -> None:
    """Spend a slot."""
    pool = _pool(site.boards[entry.board], kind)
    spent = Charge(submission_id=entry.id, account_id=entry.account_id, kind=kind, pool=pool)
    spent.charged_at = site.now()
    session.add(spent)


def describe(board: Board, kind: Kind) -> str:
    """A quota in words, as ``1 public entry per 7 days``; empty if there is none."""
    quota = _quota(board, kind)
    if quota is None:
        return ""
    nouns = ("public entry", "public entries") if kind == "public" else ("scored submission", "")
    days, rest = divmod(quota.hours, 24)
    span = f"{days:g} days" if days > 1 and not rest else f"{quota.hours:g} hours"
    return f"{counted(quota.count, *nouns)} per {'hour' if quota.hours == 1 else span}"


def _quota(board: Board, kind: Kind) -> Quota | None:
    return board.config.public_quota if kind == "public" else board.config.submission_quota


def _pool(board: Board, kind: Kind) -> str:
    quota = _quota(board, kind)
    return quota.pool if quota and quota.pool else board.id
