"""What a server says of itself and of its boards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from msgspec import structs
from sqlalchemy import func, or_, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import aliased

from snellen.clients.uploads import shared_options
from snellen.core.version import __version__
from snellen.server.boards import Board
from snellen.server.config import Quota
from snellen.server.rules.contest import Phase, life_of
from snellen.server.site import Site
from snellen.server.store.tables import StoredResult, SubmissionRow
from snellen.server.views.queue import QueueView, queue_view


@dataclass(frozen=True, slots=True)
class BoardView:
    """A board's policy, and what a client needs to check a file before sending it."""

    id: str
    title: str
    benchmark: str
    split: str
    track: str
    description: str
    rules: Sequence[str]
    declaration: str
    options: Mapping[str, object]
    retention: bool
    private_results: Literal["owner", "hidden"]
    allow_anonymous: bool
    public_quota: Quota | None
    submission_quota: Quota | None
    held_out_share: float | None
    max_file_bytes: int
    max_files: int
    precision: int
    min_group_size: int
    bundle: str
    other_url: str
    open: bool  # whether an entry sent now would be on time
    phase: Phase
    opens: datetime | None
    closes: datetime | None
    late_entries: bool
    min_coverage: float


@dataclass(frozen=True, slots=True)
class HealthView:
    """Whether the server can do its work. Two instances with one `bundle` give the same scores."""

    ok: bool
    problems: Sequence[Literal["no_database", "no_worker"]]
    role: Literal["main", "backup"]
    other_url: str
    read_only: bool
    version: str
    bundle: str
    queue: QueueView | None
    stale_entries: Mapping[str, int]  # by board, the public ones that need scoring again


def board_view(site: Site, board: Board) -> BoardView:
    """Describe a board, without its paths or any option that is the operator's business."""
    config, life = board.config, life_of(site, board)
    derived = {
        "title": board.title,
        "benchmark": board.rules.name,
        "options": shared_options(board.rules, board.options),
        "held_out_share": config.held_out.share if config.held_out else None,
        "precision": board.precision,
        "bundle": board.bundle,
        "other_url": site.config.server.other_url,
        "open": life.phase == "open",
        "phase": life.phase,
        "opens": life.opens,
        "closes": life.closes,
    }
    known: dict[str, Any] = structs.asdict(config) | derived
    return BoardView(**{field.name: known[field.name] for field in fields(BoardView)})


def stale_ids(site: Site, board: Board, *, private_too: bool = False) -> list[str]:
    """The entries whose scores do not hold under the board's labels and options."""
    other, bundle = aliased(StoredResult), board.bundle
    last = select(func.max(other.number)).where(other.submission_id == SubmissionRow.id)
    query = (
        select(SubmissionRow.id, StoredResult.bundle, StoredResult.scored_at)
        .join(StoredResult)
        .where(StoredResult.number == last.scalar_subquery())
        .where(SubmissionRow.board == board.id, SubmissionRow.removed_at.is_(None))
        .where(or_(SubmissionRow.outdated, StoredResult.bundle != bundle))
    )
    if not private_too:
        query = query.where(SubmissionRow.published_at.is_not(None))
    with site.database.read() as session:
        rows = session.execute(query).all()
    for row in rows:
        board.is_current(row.bundle, row.scored_at)
    if board.bundle != bundle:
        return stale_ids(site, board, private_too=private_too)
    return [row.id for row in rows]


def health(site: Site) -> HealthView:
    """Check the database, and that a worker is alive if any board needs one."""
    server = site.config.server
    problems: list[Literal["no_database", "no_worker"]] = []
    try:
        queue = queue_view(site)
        stale = {name: len(stale_ids(site, site.boards[name])) for name in site.queued_boards}
    except SQLAlchemyError:
        queue, stale = None, {}
        problems.append("no_database")
    if queue and not queue.workers and site.queued_boards and not server.read_only:
        problems.append("no_worker")
    instance = (server.role, server.other_url, server.read_only, __version__)
    stale = {name: count for name, count in stale.items() if count}
    return HealthView(not problems, problems, *instance, site.bundle, queue, stale)
