"""Ranking, sorting and filtering a board's public entries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal, TypeAlias

import numpy as np
import re2

from snellen.server.boards import Board
from snellen.server.refusal import RefusedError
from snellen.server.rules.scores import MEAN, ExactScores, columns_of, in_full, without_companions
from snellen.server.views.visibility import Disclosure, EntryView

Order: TypeAlias = Literal["asc", "desc"]
PairKey: TypeAlias = tuple[str, str, str]  # two entries' ids, and what they are tested on
MAX_PATTERN = 200


@dataclass(frozen=True, slots=True)
class RowView:
    """An entry and its place by the ranking metric, whatever the table is sorted by."""

    rank: int | None
    tied_ranks: tuple[int, int] | None  # best and worst of those it cannot be told apart from
    entry: EntryView
    group: int | None  # in a final ranking, neighbours that a paired test cannot separate share it


@dataclass(frozen=True, slots=True)
class TableView:
    """A page of a board."""

    board: str
    ranked_by: str | None
    sort: str | None
    order: Order
    metrics: Sequence[str]
    facts: Sequence[str]
    total: int
    page: int
    pages: int
    rows: Sequence[RowView]


@dataclass(frozen=True, slots=True)
class Ending:
    """What a closed board adds to its entries."""

    ranked_by: str | None  # as it was at the closing
    alike: Mapping[PairKey, bool | None]  # the paired tests so far; None is one that failed
    waiting: int  # public uploads that arrived in time, and are still to be scored


class Standings:
    """The public entries at one moment, ranked.

    A stale score has no rank. Once the board has closed, only the final entries have one.
    """

    def __init__(
        self, board: Board, public: Iterable[Disclosure], ending: Ending | None = None
    ) -> None:
        self._board, self._ending = board, ending
        by_age = sorted(public, key=lambda one: (one.entry.published_at, one.entry.id))
        self._scored = [(one, one.scores) for one in by_age if one.scores]
        self._every = every = [scores for _, scores in self._scored]
        layouts = sorted(
            {id(one.names): one.names for one in every}.values(), key=len, reverse=True
        )
        self.names = list(dict.fromkeys(name for layout in layouts for name in layout))
        self._filterable = without_companions(self.names)
        facts = (fact for scores in every for fact in scores.bare.facts.items())
        self.facts = list(dict.fromkeys(key for key, value in facts if not isinstance(value, str)))
        current = [scores for scores in every if scores.bare.current]
        self.stale = len(every) - len(current)
        self.lacks_a_final_entry = any(
            one.entry.final and not scores.bare.current for one, scores in self._scored
        )
        self.columns = columns_of(board, current or every)
        known = {*self.names, *self.facts}
        if ending and ending.ranked_by and ending.ranked_by in known:
            self.columns = list(dict.fromkeys([ending.ranked_by, *self.columns]))
        self.waiting = ending.waiting if ending else 0
        self.unknown_columns = [name for name in self.columns if every and name not in known]
        self.ranked_by = self.columns[0] if self.columns else None
        self._places = self._rank(self.ranked_by) if self.ranked_by else {}
        self.untested: list[PairKey] = []  # neighbours whose paired test is still owed
        self.groups = self._group(ending) if ending else {}

    def __len__(self) -> int:
        return len(self._scored)

    def table(
        self,
        *,
        pattern: str = "",
        sort: str | None = None,
        order: Order | None = None,
        page: int = 1,
        size: int,
        width: int | None = None,
    ) -> TableView:
        """Sort, filter and cut a page of `size` rows and at most `width` metrics."""
        sort = self._sortable(sort) if sort else self.ranked_by
        order = order or self.best_first(sort)
        metrics = (self.matching(pattern) if pattern else self.columns)[:width]
        if sort and sort not in (*metrics, *self.facts):
            metrics = [sort, *metrics]
        entries = self._sorted(sort, order)[(page - 1) * size :][:size]
        rows = [self._row(one, metrics) for one, _ in entries]
        pages = max(1, -(-len(self) // size))
        board, ranked_by = self._board.id, self.ranked_by
        return TableView(
            board, ranked_by, sort, order, metrics, self.facts, len(self), page, pages, rows
        )

    def everything(self) -> Iterable[RowView]:
        """Every entry with all its metrics, in order of rank."""
        ranked = self._sorted(self.ranked_by, self.best_first(self.ranked_by))
        return (self._row(one, None) for one, _ in ranked)

    def matching(self, pattern: str) -> list[str]:
        """The metrics in whose names the pattern is found."""
        return search(pattern, self._filterable)

    def best_first(self, name: str | None) -> Order:
        """The order in which a column is first shown. Facts, such as a size, start small."""
        rising = name is not None and (
            name in self.facts or self._board.rules.lower_is_better(name)
        )
        return "asc" if rising else "desc"

    def _sortable(self, name: str) -> str:
        if (full := in_full(name, self._every)) in (*self.columns, *self.facts, *self.names):
            return full
        raise RefusedError(400, "unknown_metric", "No public entry has the metric to sort by.")

    def _is_ranked(self, one: Disclosure, scores: ExactScores) -> bool:
        return scores.bare.current and (self._ending is None or one.entry.final)

    def _sorted(self, name: str | None, order: Order) -> list[tuple[Disclosure, ExactScores]]:
        """Stale scores and missing values go last in both directions, and ties to the earlier.

        By the ranking metric, the entries with a rank come before all others.
        """
        sign = 1 if order == "asc" else -1

        def key(pair: tuple[Disclosure, ExactScores]) -> tuple[bool, bool, bool, float]:
            value = pair[1].sort_key(name) if name else None
            is_aside = name == self.ranked_by and not self._is_ranked(*pair)
            return not pair[1].bare.current, value is None, is_aside, sign * (value or 0)

        return sorted(self._scored, key=key)

    def _rank(self, name: str) -> dict[str, tuple[int, tuple[int, int] | None]]:
        ranked = [
            (one, scores)
            for one, scores in self._sorted(name, self.best_first(name))
            if scores.sort_key(name) is not None and self._is_ranked(one, scores)
        ]
        shown = [scores.view([name]) for _, scores in ranked]
        spans = tied_ranks(
            [view.metrics.get(name) or 0 for view in shown],
            [view.intervals.get(name, (np.nan, np.nan)) for view in shown],
        )
        return {one.entry.id: (at + 1, spans[at]) for at, (one, _) in enumerate(ranked)}

    def _group(self, ending: Ending) -> dict[str, int]:
        """Number the runs of neighbours that are alike, once every pair has been tested.

        The outcomes alike, different, alike put four entries into the groups 1, 1, 2, 2.
        """
        config = self._board.config
        if (config.held_out and not config.released) or self.ranked_by not in self.names:
            return {}
        basis = f"{self._board.bundle} {self.ranked_by}"
        pairs = [(first, second, basis) for first, second in pairwise(self._places)]
        self.untested = [pair for pair in pairs if pair not in ending.alike]
        outcomes = [ending.alike.get(pair) for pair in pairs]
        if None in outcomes:
            return {}
        numbers = accumulate((not alike for alike in outcomes), initial=1)
        return dict(zip(self._places, numbers, strict=False))

    def group_span(self, group: int) -> tuple[int, int]:
        """The first and the last rank of a group."""
        ranks = [self._places[key][0] for key, number in self.groups.items() if number == group]
        return ranks[0], ranks[-1]

    def _row(self, one: Disclosure, metrics: Sequence[str] | None) -> RowView:
        rank, span = self._places.get(one.entry.id, (None, None))
        return RowView(rank, span, one.view(metrics), self.groups.get(one.entry.id))


def tied_ranks(
    values: Sequence[float], intervals: Sequence[tuple[float, float]]
) -> list[tuple[int, int] | None]:
    """For values in order of rank, the first and last rank that each cannot be told apart from.

    Two entries differ if their gap exceeds the root of the summed squares of their 95% intervals'
    half-widths: an unpaired z-test at 5%. It reads only published numbers, so it reveals nothing
    more. An entry that differs from all others, or has no interval, gets None.
    """
    centre = np.asarray(values, np.float64)
    half = np.diff(np.asarray(intervals, np.float64).reshape(-1, 2))[:, 0] / 2
    spans: list[tuple[int, int] | None] = []
    for value, width in zip(centre, half, strict=True):
        alike = np.flatnonzero((centre - value) ** 2 <= half**2 + width**2)
        spans.append((int(alike[0]) + 1, int(alike[-1]) + 1) if len(alike) > 1 else None)
    return spans


def search(pattern: str, names: Iterable[str]) -> list[str]:
    """Keep the names in which a pattern is found, in either case.

    RE2 takes linear time, whatever the pattern.
    Pages show ``x.mean`` as ``x``, so a pattern may match either.
    """
    if len(pattern) > MAX_PATTERN:
        raise RefusedError(400, "bad_filter", f"A filter has at most {MAX_PATTERN} characters.")
    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = 2**18, False, True
    options.case_sensitive = False
    try:
        found = re2.compile(pattern.encode(errors="replace"), options).search
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        message = f"The filter is not a regular expression that RE2 takes ({reason})."
        raise RefusedError(400, "bad_filter", message) from None
    return [
        name
        for name in names
        if found(name.encode()) or ("$" in pattern and found(name.removesuffix(MEAN).encode()))
    ]
