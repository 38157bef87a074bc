"""What a viewer may see. `disclose` is the one function that decides it.

Pages, the API, downloads, ranks, sort orders and the static export are all made from what it
returns, and the records below list every field of an entry that can leave the server.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

import msgspec
import numpy as np

from snellen.core.errors import Notice
from snellen.server.boards import Board
from snellen.server.rules.details import Anonymity
from snellen.server.rules.submissions import details_of
from snellen.server.scoring.task import Aggregates
from snellen.server.store.storage import StoredFile
from snellen.server.store.tables import State, SubmissionRow

MEAN = ".mean"
_NO_BOUNDS = (math.nan, math.nan)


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


class ExactScores:
    """The numbers that a board releases of one result: exact for sorting, rounded for showing.

    A board holds a thousand of these with over a thousand metrics each, so the numbers are
    arrays, and results with the same metrics share one `names`.
    """

    def __init__(self, aggregates: Aggregates, board: Board, bundle: str) -> None:
        small = _too_small(aggregates, board.config.min_group_size)
        metrics = {k: v for k, v in aggregates.metrics.items() if k not in small}
        self.names = _places(tuple(metrics))
        self._values = np.array(list(metrics.values()), np.float64)  # None becomes NaN
        self._is_count = np.array([isinstance(value, int) for value in metrics.values()])
        self._bounds = np.array([aggregates.intervals.get(name, _NO_BOUNDS) for name in metrics])
        self._precision = board.precision
        self.headline = [name for name in aggregates.headline if name in metrics]
        self.defined = int(np.isfinite(self._values).sum())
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

    def sort_key(self, name: str) -> float | None:
        """A metric or a numeric fact, unrounded. Use it to order entries, and never show it."""
        if name in self.names:
            value = float(self._values[self.names[name]])
            return None if math.isnan(value) else value
        fact = self.bare.facts.get(name)
        return None if isinstance(fact, str) else fact

    def view(self, names: Iterable[str] | None = None) -> ScoresView:
        """Round all the metrics, or those of these that there are."""
        chosen = [name for name in (self.names if names is None else names) if name in self.names]
        rows, digits = [self.names[name] for name in chosen], self._precision
        values = zip(
            chosen, self._values[rows].tolist(), self._is_count[rows].tolist(), strict=True
        )
        metrics = {
            name: None if math.isnan(value) else int(value) if is_count else round(value, digits)
            for name, value, is_count in values
        }
        intervals = {
            name: (round(low, digits), round(high, digits))
            for name, (low, high) in zip(chosen, self._bounds[rows].tolist(), strict=True)
            if not math.isnan(low)
        }
        return replace(self.bare, metrics=metrics, intervals=intervals)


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
        owner=_owner_view(entry) if is_owner else None,
    )
    is_released = entry.published_at is not None or board.config.private_results == "owner"
    if not (is_released and entry.results):
        return Disclosure(view, None)
    latest = entry.results[-1]
    aggregates = msgspec.json.decode(latest.aggregates, type=Aggregates)
    if aggregates.held_out and board.config.held_out and board.config.held_out.released:
        aggregates = aggregates.held_out
    return Disclosure(view, ExactScores(aggregates, board, latest.bundle))


def without_companions(names: Iterable[str]) -> list[str]:
    """Drop the metrics that only describe another, as ``x.lower`` and ``x.cnt`` do ``x.mean``."""
    listed = dict.fromkeys(names)
    return [name for name in listed if _mean_of(name) == name or _mean_of(name) not in listed]


@lru_cache(maxsize=256)
def _places(names: tuple[str, ...]) -> Mapping[str, int]:
    return {name: place for place, name in enumerate(names)}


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
    if not small:
        return small
    return {name for name in aggregates.metrics if name in small or _mean_of(name) in small}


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
    )
