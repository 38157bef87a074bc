"""What a viewer may see. `disclose` is the one function that decides it.

Pages, the API, downloads, ranks, sort orders and the static export are all made from what it
returns, and the records below list every field of an entry that can leave the server.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec

from snellen.core.errors import Notice
from snellen.server.boards import Board
from snellen.server.details import Anonymity
from snellen.server.scoring import Aggregates
from snellen.server.storage import StoredFile
from snellen.server.submissions import details_of
from snellen.server.tables import State, Submission

MEAN = ".mean"


@dataclass(frozen=True, slots=True)
class ScoresView:
    """Aggregates, rounded to the board's precision. Small groups are absent."""

    metrics: Mapping[str, float | None]
    intervals: Mapping[str, tuple[float, float]]
    headline: list[str]  # the few metrics that a paper's table shows
    facts: Mapping[str, str | float]  # what the upload says of itself
    withheld: int  # how many metrics cover too few samples to be shown
    cautions: list[str]  # the codes of the scorer's warnings
    signature: str
    bundle: str
    current: bool  # whether the board's labels and options are still those that scored it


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
    scores: ScoresView | None = None
    owner: OwnerView | None = None


class Scores:
    """The numbers that a board releases of one result: exact for sorting, rounded for showing."""

    def __init__(self, aggregates: Aggregates, board: Board, bundle: str) -> None:
        small = _too_small(aggregates, board.config.min_group_size)
        self._metrics = {k: v for k, v in aggregates.metrics.items() if k not in small}
        self._intervals = aggregates.intervals
        self._precision = board.precision
        self.headline = [name for name in aggregates.headline if name in self._metrics]
        self.bare = ScoresView(
            metrics={},
            intervals={},
            headline=self.headline,
            facts=aggregates.facts,
            withheld=len(small),
            cautions=aggregates.cautions,
            signature=aggregates.signature,
            bundle=bundle,
            current=bundle == board.bundle,
        )

    @property
    def names(self) -> Iterable[str]:
        """The metrics, in the benchmark's order."""
        return self._metrics.keys()

    def sort_key(self, name: str) -> float | None:
        """A metric or a numeric fact, unrounded. Use it to order entries, and never show it."""
        value = self.bare.facts.get(name, self._metrics.get(name))
        return None if isinstance(value, str) else value

    def view(self, names: Iterable[str] | None = None) -> ScoresView:
        """Round all the metrics, or those of these that there are."""
        exact, digits = self._metrics, self._precision
        metrics = {
            name: value and round(value, digits)
            for name in (exact if names is None else names)
            if name in exact
            for value in [exact[name]]
        }
        intervals = {
            name: (round(bounds[0], digits), round(bounds[1], digits))
            for name in metrics
            if (bounds := self._intervals.get(name))
        }
        return replace(self.bare, metrics=metrics, intervals=intervals)


@dataclass(frozen=True, slots=True)
class Disclosure:
    """All that one viewer may know of one entry."""

    entry: EntryView
    scores: Scores | None

    def view(self, names: Iterable[str] | None = None) -> EntryView:
        """The entry with all its released metrics, or with some."""
        return replace(self.entry, scores=self.scores.view(names) if self.scores else None)


def disclose(entry: Submission, board: Board, viewer_id: str | None) -> Disclosure | None:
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
        owner=_owner_view(entry) if is_owner else None,
    )
    is_released = entry.published_at is not None or board.config.private_results == "owner"
    if not (is_released and entry.results):
        return Disclosure(view, None)
    latest = entry.results[-1]
    aggregates = msgspec.json.decode(latest.aggregates, type=Aggregates)
    if aggregates.held_out and board.config.held_out and board.config.held_out.released:
        aggregates = aggregates.held_out
    return Disclosure(view, Scores(aggregates, board, latest.bundle))


def without_companions(names: Iterable[str]) -> list[str]:
    """Drop the metrics that only describe another, as ``x.lower`` and ``x.cnt`` do ``x.mean``."""
    listed = dict.fromkeys(names)
    return [name for name in listed if _mean_of(name) == name or _mean_of(name) not in listed]


def _mean_of(name: str) -> str:
    return name.rpartition(".")[0] + MEAN


def _too_small(aggregates: Aggregates, minimum: int) -> set[str]:
    """The metrics of a small group, or of all but a small group, which subtraction would expose."""
    total = aggregates.samples
    if total < minimum:
        return set(aggregates.metrics)
    small = {
        name
        for name, size in aggregates.support.items()
        if size < minimum or (0 < total - size < minimum and name not in aggregates.headline)
    }
    return {name for name in aggregates.metrics if name in small or _mean_of(name) in small}


def _owner_view(entry: Submission) -> OwnerView:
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
    )
