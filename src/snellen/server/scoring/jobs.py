"""The queue: a table in the same database as the submissions, from which workers lease jobs.

A lease that is not renewed runs out, and another worker takes the job. Only the holder of the
latest lease can store an outcome, and doing so deletes the job: so each is scored exactly once.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import flag_modified

from snellen.core.errors import Notice
from snellen.server.rules import contest, quotas
from snellen.server.rules.submissions import UNCONFIRMED, as_text, lock_entry, make_public
from snellen.server.scoring.task import ScoringOutcome
from snellen.server.site import Site
from snellen.server.store.storage import StoredFile
from snellen.server.store.tables import (
    Heartbeat,
    JobRow,
    StoredResult,
    SubmissionRow,
    Withdrawal,
    new_id,
)

_HELD = Notice(
    UNCONFIRMED,
    "The check has warnings, so nothing was scored or published, and no slot was spent.",
)


@dataclass(frozen=True, slots=True)
class Lease:
    """One worker's right, for a while, to score one submission."""

    token: str
    submission_id: str
    board: str
    files: list[StoredFile]
    attempt: int
    strict: bool
    has_scores: bool


def claim(site: Site) -> Lease | None:
    """Lease the oldest free job. New submissions go before rescoring."""
    now = site.now()
    free = (
        select(JobRow).where(JobRow.free_at <= now, JobRow.board.in_(site.queued_boards)).limit(1)
    )
    with site.database.read() as session:
        if session.scalar(free) is None:  # an idle worker should not hold up writers
            return None
    with site.database.write() as session:
        oldest = free.order_by(JobRow.rescoring, JobRow.queued_at).with_for_update(skip_locked=True)
        job = session.scalar(oldest)
        if job is None:
            return None
        token = new_id()
        job.lease, job.free_at, job.attempts = token, site.now() + _term(site), job.attempts + 1
        entry = session.get_one(SubmissionRow, job.submission_id)
        if not job.rescoring:
            entry.state = "running"
        files = msgspec.json.decode(entry.files, type=list[StoredFile])
        strict, has_scores = entry.strict and not job.rescoring, entry.state == "scored"
        return Lease(token, entry.id, entry.board, files, job.attempts, strict, has_scores)


def renew(site: Site, lease: Lease) -> bool:
    """Extend a lease. False means that the job was cancelled, or has gone to another worker."""
    with site.database.write() as session:
        job = session.get(JobRow, lease.submission_id, with_for_update=True)
        if job is None or job.lease != lease.token:
            return False
        job.free_at = site.now() + _term(site)
        return True


def release(site: Site, lease: Lease, *, blameless: bool = False) -> None:
    """Put a job back: at once if its worker is only stopping, and otherwise after a pause."""
    with site.database.write() as session:
        entry, job = lock_entry(session, lease.submission_id)
        if entry is None or job is None or job.lease != lease.token:
            return
        pause = timedelta() if blameless else _term(site) * job.attempts / 10
        job.lease, job.free_at, job.attempts = None, site.now() + pause, job.attempts - blameless
        if not job.rescoring:
            entry.state = "queued"


def finish(site: Site, lease: Lease, verdict: ScoringOutcome, bundle: str) -> bool:
    """Store an outcome, unless the lease has passed on. Failed rescoring deletes no scores."""
    with site.database.write() as session:
        entry, job = lock_entry(session, lease.submission_id)
        if entry is None or job is None or job.lease != lease.token:
            return False
        session.delete(job)
        if verdict.aggregates:
            _add_result(site, session, entry, bundle, verdict)
        elif verdict.state == "held":
            entry.state, entry.held = "refused", True
            entry.errors, entry.warnings = as_text([_HELD]), as_text(verdict.warnings)
        elif entry.results:
            entry.outdated |= verdict.state == "refused" or bundle != entry.results[-1].bundle
            entry.errors = as_text(verdict.errors)
        else:
            entry.state = "refused" if verdict.state == "refused" else "failed"
            entry.errors = as_text(verdict.errors)
        return True


def _add_result(
    site: Site, session: Session, entry: SubmissionRow, bundle: str, verdict: ScoringOutcome
) -> None:
    number, aggregates = len(entry.results) + 1, as_text(verdict.aggregates)
    entry.results.append(
        StoredResult(number=number, bundle=bundle, aggregates=aggregates, scored_at=site.now())
    )
    entry.state, entry.errors, entry.warnings = "scored", "[]", as_text(verdict.warnings)
    entry.outdated = False
    flag_modified(entry, "state")  # so that the revision rises after rescoring too
    if number == 1:
        quotas.charge(site, session, entry, "submission")
        if entry.wants_public:
            make_public(site, session, entry, site.now())
            contest.reconsider(site, session, entry)


def withdrawn(site: Site, board_id: str) -> frozenset[str]:
    """The samples that are known to have left a board's labels."""
    with site.database.read() as session:
        return frozenset(session.scalars(select(Withdrawal.sample).filter_by(board=board_id)))


def note_withdrawn(site: Site, board_id: str, samples: Collection[str]) -> None:
    """Remember such samples, so that new uploads may still answer them."""
    if new := set(samples) - withdrawn(site, board_id):
        with suppress(IntegrityError), site.database.write() as session:  # or another worker has
            session.add_all(Withdrawal(board=board_id, sample=sample) for sample in new)


def rescore(site: Site, boards: Collection[str], *, failed: bool = False) -> Sequence[str]:
    """Queue the scored entries of some boards again, and give their ids. It costs no quota.

    With `failed`, failed submissions are tried again too. They come back as private entries,
    since the slot that they held has been given back.
    """
    site.require_writable()
    for name in boards:  # a closing that is due goes by the scores that entrants saw
        contest.life_of(site, site.boards[name])
    states = ("scored", "failed") if failed else ("scored",)
    wanted = select(SubmissionRow.id).where(
        SubmissionRow.board.in_(boards),
        SubmissionRow.state.in_(states),
        SubmissionRow.removed_at.is_(None),
    )
    with site.database.read() as session:
        ids = session.scalars(wanted.order_by(SubmissionRow.submitted_at)).all()
    for entry_id in ids:
        with site.database.write() as session:
            entry, job = lock_entry(session, entry_id)
            if entry and not job:
                entry.wants_public &= entry.state == "scored"
                when = {"queued_at": site.now(), "free_at": site.now()}
                session.add(
                    JobRow(submission_id=entry.id, board=entry.board, rescoring=True, **when)
                )
    return ids


def beat(site: Site, worker: str) -> None:
    """Record that a worker is alive, and forget those that died long ago."""
    with site.database.write() as session:
        session.execute(delete(Heartbeat).where(Heartbeat.seen_at < site.now() - timedelta(7)))
        session.merge(Heartbeat(worker=worker, seen_at=site.now()))


def retire(site: Site, worker: str) -> None:
    """Record that a worker has stopped, so that the health check knows at once."""
    with site.database.write() as session:
        session.execute(delete(Heartbeat).where(Heartbeat.worker == worker))


def _term(site: Site) -> timedelta:
    return timedelta(seconds=site.config.limits.lease_seconds)
