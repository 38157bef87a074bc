"""What a viewer may see. `disclose` is the one function that decides it.

Pages, the API, downloads, ranks, sort orders and the static export are all made from what it
returns, and the records below list every field of an entry that can leave the server.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec

from snellen.core.errors import Notice
from snellen.server.boards import Board
from snellen.server.rules.details import Anonymity
from snellen.server.rules.scores import ExactScores, ScoresView
from snellen.server.rules.submissions import details_of, has_current_scores
from snellen.server.store.aggregates import Aggregates
from snellen.server.store.storage import StoredFile
from snellen.server.store.tables import State, SubmissionRow


@dataclass(frozen=True, slots=True)
class OwnerView:
    """What only an entry's owner sees."""

    name: str
    contributors: str
    email: str
    files: list[StoredFile]
    submitted_at: datetime
    errors: list[Notice]
    warnings: list[Notice]
    removed: bool
    removal_reason: str
    wants_public: bool  # it is published as soon as it is scored
    strict: bool  # a warning of the public check will stop it
    held: bool  # refused only for its warnings, and scored if its owner confirms it
    chosen: bool  # picked for the final ranking
    queue_position: int | None = None


@dataclass(frozen=True, slots=True)
class EntryView:
    """A submission. `scores` is null until it is scored, and while its board hides them."""

    id: str
    board: str
    state: State
    public: bool
    name: str
    contributors: str
    description: str
    declaration: str
    anonymity: Anonymity | None
    published_at: datetime | None
    final: bool  # it stands for its account in a closed board's ranking
    late: bool  # it came after the closing, and has no rank
    scores: ScoresView | None = None
    owner: OwnerView | None = None


@dataclass(frozen=True, slots=True)
class Disclosure:
    """All that one viewer may know of one entry."""

    entry: EntryView
    scores: ExactScores | None

    def view(self, names: Iterable[str] | None = None) -> EntryView:
        """The entry with all its released metrics, or with some."""
        return replace(self.entry, scores=self.scores.view(names) if self.scores else None)


def disclose(entry: SubmissionRow, board: Board, viewer_id: str | None) -> Disclosure | None:
    """Decide what an account, or with None a visitor, may see. None: not even that it exists."""
    is_owner = viewer_id is not None and viewer_id == entry.account_id
    is_public = entry.published_at is not None and entry.removed_at is None
    if not (is_owner or is_public):
        return None
    details = details_of(entry)
    view = EntryView(
        entry.id,
        entry.board,
        entry.state,
        is_public,
        f"Anonymous {entry.id[:6]}" if details.anonymity else details.name,
        "Anonymous" if details.anonymity else details.contributors,
        details.description,
        details.declaration,
        details.anonymity,
        entry.published_at,
        final=entry.role == "final",
        late=entry.role == "late",
        owner=_owner_view(entry) if is_owner else None,
    )
    is_released = entry.published_at is not None or board.config.private_results == "owner"
    if not (is_released and entry.results):
        return Disclosure(view, None)
    latest = entry.results[-1]
    aggregates = msgspec.json.decode(latest.aggregates, type=Aggregates)
    if aggregates.held_out and board.config.released:
        aggregates = aggregates.held_out
    current = has_current_scores(board, entry)
    return Disclosure(view, ExactScores(aggregates, board, latest.bundle, current))


def _owner_view(entry: SubmissionRow) -> OwnerView:
    details = details_of(entry)
    return OwnerView(
        details.name,
        details.contributors,
        details.email,
        msgspec.json.decode(entry.files, type=list[StoredFile]),
        entry.submitted_at,
        msgspec.json.decode(entry.errors, type=list[Notice]),
        msgspec.json.decode(entry.warnings, type=list[Notice]),
        entry.removed_at is not None,
        entry.removal_reason,
        entry.wants_public,
        entry.strict,
        entry.held,
        entry.chosen_at is not None,
    )
