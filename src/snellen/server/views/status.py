"""What a server says of itself and of its boards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from msgspec import structs
from sqlalchemy.exc import SQLAlchemyError

from snellen.clients.uploads import shared_options
from snellen.core.version import __version__
from snellen.server.boards import Board
from snellen.server.config import Quota
from snellen.server.scoring import jobs
from snellen.server.site import Site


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
    queue: jobs.QueueView | None


def board_view(site: Site, board: Board) -> BoardView:
    """Describe a board, without its paths or any option that is the operator's business."""
    config = board.config
    derived = {
        "title": board.title,
        "benchmark": board.rules.name,
        "options": shared_options(board.rules, board.options),
        "held_out_share": config.held_out.share if config.held_out else None,
        "precision": board.precision,
        "bundle": board.bundle,
        "other_url": site.config.server.other_url,
    }
    known: dict[str, Any] = structs.asdict(config) | derived
    return BoardView(**{field.name: known[field.name] for field in fields(BoardView)})


def health(site: Site) -> HealthView:
    """Check the database, and that a worker is alive if any board needs one."""
    server = site.config.server
    problems: list[Literal["no_database", "no_worker"]] = []
    try:
        queue = jobs.queue_view(site)
    except SQLAlchemyError:
        queue = None
        problems.append("no_database")
    if queue and not queue.workers and site.queued_boards and not server.read_only:
        problems.append("no_worker")
    instance = (server.role, server.other_url, server.read_only, __version__)
    return HealthView(not problems, problems, *instance, site.bundle, queue)
