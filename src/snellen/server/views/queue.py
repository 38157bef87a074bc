"""How the queue is doing, for pages and the health check."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session

from snellen.server.site import Site
from snellen.server.store.tables import Heartbeat, JobRow, SubmissionRow


@dataclass(frozen=True, slots=True)
class QueueView:
    """How the queue is doing."""

    jobs: int
    oldest_seconds: int | None
    workers: int
    last_heartbeat: datetime | None


def position(session: Session, entry: SubmissionRow) -> int:
    """A waiting submission's place in the queue, from 1."""
    at = entry.submitted_at
    ahead = or_(
        JobRow.queued_at < at, and_(JobRow.queued_at == at, JobRow.submission_id < entry.id)
    )
    waiting = select(func.count()).where(ahead, ~JobRow.rescoring, JobRow.lease.is_(None))
    return 1 + (session.scalar(waiting) or 0)


def queue_view(site: Site) -> QueueView:
    """Count the jobs and the living workers."""
    now = site.now()
    with site.database.read() as session:
        jobs, oldest = session.execute(select(func.count(), func.min(JobRow.queued_at))).one()
        beats = session.scalars(select(Heartbeat.seen_at)).all()
    age = None if oldest is None else round((now - oldest).total_seconds())
    alive = sum((now - seen).total_seconds() <= site.config.limits.lease_seconds for seen in beats)
    return QueueView(jobs, age, alive, max(beats).replace(microsecond=0) if beats else None)
