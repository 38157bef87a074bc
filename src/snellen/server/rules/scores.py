"""The numbers that a board releases of a result, and the metric that ranks them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from snellen.server.boards import Board
from snellen.server.store.aggregates import Aggregates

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
    current: bool  # whether it still holds under the board's labels and options; if not, no rank


class ExactScores:
    """The numbers that a board releases of one result: exact for sorting, rounded for showing.

    A board holds a thousand of these with over a thousand metrics each, so the numbers are
    arrays, and results with the same metrics share one `names`.
    """

    def __init__(self, aggregates: Aggregates, board: Board, bundle: str, current: bool) -> None:
        small = _too_small(aggregates, board.config.min_group_size)
        metrics = {k: v for k, v in aggregates.metrics.items() if k not in small}
        self.names = _places(tuple(metrics))
        self._values = np.array(list(metrics.values()), np.float64)  # None becomes NaN
        self._is_count = np.array([isinstance(value, int) for value in metrics.values()])
        self._bounds = np.array([aggregates.intervals.get(name, _NO_BOUNDS) for name in metrics])
        self._board = board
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
            current=current,
        )

    def sort_key(self, name: str) -> float | None:
        """A metric or a numeric fact, unrounded. Use it to order entries, and never show it."""
        if name in self.names:
            value = float(self._values[self.names[name]])
            return None if math.isnan(value) else value
        fact = self.bare.facts.get(name)
        return None if isinstance(fact, str) else fact

    def is_rising(self, name: str) -> bool:
        """Whether less is better. That goes for facts too, such as a size."""
        return name in self.bare.facts or self._board.rules.lower_is_better(name)

    def view(self, names: Iterable[str] | None = None) -> ScoresView:
        """Round all the metrics, or those of these that there are."""
        chosen = [name for name in (self.names if names is None else names) if name in self.names]
        rows, digits = [self.names[name] for name in chosen], self._board.precision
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


def columns_of(board: Board, every: Sequence[ExactScores]) -> list[str]:
    """The metrics that a board shows by default, the one that ranks it first.

    A partial entry has a headline of its own, so follow the entry with the most metrics.
    """
    if board.config.columns:
        return [in_full(name, every) for name in board.config.columns]
    fullest = max(every, key=lambda scores: scores.defined, default=None)
    return fullest.headline if fullest else []


def in_full(name: str, every: Sequence[ExactScores]) -> str:
    """Pages show ``x.mean`` as ``x``, so that is what people write."""
    has_plain, has_mean = (any(one in s.names for s in every) for one in (name, name + MEAN))
    return name + MEAN if has_mean and not has_plain else name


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
