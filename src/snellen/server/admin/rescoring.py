"""Scoring a board's entries again, to the end, and saying which could not be."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import func, select

from snellen.core.context import Progress
from snellen.core.errors import Fault, Notice
from snellen.server.admin.review import review_labels
from snellen.server.rules.submissions import details_of, has_current_scores
from snellen.server.scoring import jobs
from snellen.server.scoring.pair_tests import forget_tests
from snellen.server.scoring.worker import Worker
from snellen.server.site import Site
from snellen.server.store.tables import Account, JobRow, SubmissionRow
from snellen.server.views.queue import queue_view

_POLL_SECONDS = 0.2


def start(site: Site, boards: Collection[str], *, failed: bool) -> Sequence[str]:
    """Queue the entries and give their ids, unless the labels cannot be read."""
    review_labels(site)
    ids = jobs.rescore(site, boards, failed=failed)
    forget_tests(site, boards)
    return ids


def wait(site: Site, boards: Collection[str], progress: Progress) -> None:
    """Wait until no rescoring is owed. While no worker is running, do the work here."""
    owed = select(func.count()).where(JobRow.rescoring, JobRow.board.in_(boards))

    def count() -> int:
        with site.database.read() as session:
            return session.scalar(owed) or 0

    with progress("Scoring again", left := count()) as advance:
        while left:
            if not queue_view(site).workers:
                Worker(site).drain()
            time.sleep(_POLL_SECONDS)
            before, left = left, count()
            advance(max(before - left, 0))


def failures(site: Site, ids: Sequence[str]) -> list[Fault]:
    """A fault for each of these entries that has no new scores."""
    found = []
    for entry_id in ids:
        with site.database.read() as session:
            entry = session.get_one(SubmissionRow, entry_id)
            is_current = bool(entry.results) and has_current_scores(site.boards[entry.board], entry)
            errors = msgspec.json.decode(entry.errors, type=list[Notice])
            owner = session.get_one(Account, entry.account_id).email
            if entry.removed_at is None and (errors or not is_current):
                where = (f"submission {entry.id}", f"{details_of(entry).name}, of {owner}")
                found.append(_fault(*where, errors, is_current))
    return found


def _fault(source: str, record: str, errors: Sequence[Notice], is_current: bool) -> Fault:
    if not errors:
        problem = "was scored under other labels or options than this config's, so it has no rank"
        fix = "restart the server and its workers with this config, and rescore again"
        return Fault("stale_scores", source, record, problem, fix)
    causes = " ".join(f"[{one.code}] " + one.message.partition("\n")[0] for one in errors)
    fate = "its scores still hold" if is_current else "it has no rank"
    fix = "the worker's log has the details; mend the labels and rescore, or tell the owner"
    return Fault("not_rescored", source, record, f"was not scored again, and {fate}: {causes}", fix)
