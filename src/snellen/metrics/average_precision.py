"""Ranking, precision-recall curves and average precision, for every benchmark that has them.

Protocols differ only in a `Grid` of recall levels and in which predictions they call hits.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.grouping import Index, Integers, falling_rank, stable_order

Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The recall levels at which precision is read. Their dtype is that of all arithmetic.

    A level is reached when ``recall * scale >= level``. Rounding in that test is part of each
    protocol's published numbers, so build the levels exactly as the protocol does.
    """

    levels: Floats  # ascending
    scale: float = 1


def rank(labels: Integers, scores: Floats, ties: Integers | None = None) -> Index:
    """Order predictions by class, then by falling score, then by `ties`, then as given."""
    keys = (labels, falling_rank(scores))
    return stable_order(*keys) if ties is None else stable_order(*keys, ties)


class PrecisionRecall:
    """The curves of all classes under one or more settings, such as IoU thresholds.

    Precision peaks only at hits, so only hits are kept; all other predictions are one running
    count. Every method takes a weight per sample (None is all ones): weight w repeats each of
    the sample's predictions w times in place. Fractional weights should be multiples of a power
    of two, so that their sums are exact and full recall stays full.
    """

    def __init__(
        self,
        labels: Integers,
        samples: Integers,
        classes: int,
        *,
        rows: Index,
        hit: Flags,
        ignored: Flags | None = None,
        counted: Flags | None = None,
    ) -> None:
        """Take predictions in the order of `rank`.

        `rows` (ascending) are the predictions that matched something under some setting.
        `hit` and `ignored`, each (settings, rows), give their outcomes; neither means a miss.
        Any other prediction is a miss under every setting if it is `counted`, else ignored.
        """
        settings, width = hit.shape
        self._shape = (settings, classes)
        counted = np.ones(len(labels), np.bool_) if counted is None else counted
        class_starts = np.searchsorted(labels, np.arange(classes))
        before = _running(counted, np.int32)
        self._counted_samples = samples[counted]
        self._counted_before_class = np.tile(before[class_starts], settings)

        hits = np.flatnonzero(hit)
        setting, column = np.divmod(hits, max(width, 1))
        row = rows[column]
        self._curve = setting * classes + labels[row]  # ascending
        self._hit_samples = samples[row]
        self._counted_through_hit = before[row + 1]
        self._hit_bounds = np.searchsorted(self._curve, np.arange(settings * classes + 1))

        # Where a setting's outcome departs from `counted`, the running count needs a correction.
        departure = np.ones(hit.shape, np.int8) if ignored is None else (~ignored).astype(np.int8)
        departure -= counted[rows]
        departures = np.flatnonzero(departure)
        curve_starts = np.arange(settings)[:, None] * width + np.searchsorted(rows, class_starts)
        self._departure = departure.ravel()[departures]
        self._departure_samples = samples[rows[departures % max(width, 1)]]
        self._departures_through_hit = np.searchsorted(departures, hits, "right")
        self._departures_before_curve = np.searchsorted(departures, curve_starts.ravel())

    @classmethod
    def of(
        cls,
        labels: Integers,
        scores: Floats,
        hit: Flags,
        classes: int,
        samples: Integers | None = None,
        ties: Integers | None = None,
    ) -> Self:
        """Rank predictions that are each a hit or a miss, under a single setting."""
        order = rank(labels, scores, ties)
        owners = np.zeros(len(order), np.intp) if samples is None else samples[order]
        rows = np.flatnonzero(hit[order])
        return cls(labels[order], owners, classes, rows=rows, hit=np.ones((1, len(rows)), np.bool_))

    def found(self, weights: Floats | None = None) -> Floats:
        """The hits of each class, as (settings, classes). Over its positives, that is recall."""
        return np.diff(_running_at(weights, self._hit_samples, self._hit_bounds)).reshape(
            self._shape
        )

    def precision_at(self, grid: Grid, positives: Floats, weights: Floats | None = None) -> Floats:
        """The best precision at or past each recall level, as (settings, classes, levels).

        `positives` is the weighted number of true instances of each class. A level that is
        never reached has precision 0, and so has a class without positives.
        """
        dtype, width = grid.levels.dtype, len(grid.levels) + 1
        found, seen = (count.astype(dtype, copy=False) for count in self._counts(weights))
        total = self._spread(np.tile(positives, self._shape[0]).astype(dtype))
        reached = np.searchsorted(grid.levels, _ratio(found, total) * grid.scale, "right")
        best = np.zeros((*self._shape, width), dtype)
        np.maximum.at(best.reshape(-1), self._curve * width + reached, _ratio(found, seen))
        best[:, positives <= 0] = 0
        return np.maximum.accumulate(best[..., :0:-1], axis=-1)[..., ::-1]

    def average_precision(
        self, grid: Grid | None, positives: Floats, weights: Floats | None = None
    ) -> Floats:
        """The AP of each class, as (settings, classes); NaN where a class has no positives.

        It is the mean of `precision_at`, summed from the highest level down, or without a grid
        the exact area under that envelope.
        """
        if grid is None:
            area = _ratio(self._area(weights), np.broadcast_to(positives, self._shape))
        else:
            falling = self.precision_at(grid, positives, weights)[..., ::-1]
            area = np.cumsum(falling, axis=-1)[..., -1] / len(grid.levels)
        area[:, positives <= 0] = np.nan
        return area

    def _area(self, weights: Floats | None) -> Floats:
        # Complex numbers order by real part first, which restarts the maximum at each curve.
        tagged = -self._curve + 1j * _ratio(*self._counts(weights))
        envelope = np.maximum.accumulate(tagged[::-1]).imag[::-1]
        steps = envelope if weights is None else envelope * weights[self._hit_samples]
        area = np.bincount(self._curve, steps, len(self._hit_bounds) - 1)
        return area.astype(np.float64).reshape(self._shape)

    def _counts(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """At each hit: the hits of its curve so far, and the predictions so far."""
        if weights is None:
            hits = np.arange(len(self._curve) + 1.0)
            counted = np.arange(len(self._counted_samples) + 1.0)
            corrections = _running(self._departure)
        else:
            hits = _running(weights[self._hit_samples])
            counted = _running(weights[self._counted_samples])
            corrections = _running(weights[self._departure_samples] * self._departure)
        seen = counted[self._counted_through_hit] + corrections[self._departures_through_hit]
        earlier = counted[self._counted_before_class] + corrections[self._departures_before_curve]
        return hits[1:] - self._spread(hits[self._hit_bounds[:-1]]), seen - self._spread(earlier)

    def _spread(self, per_curve: Floats) -> Floats:
        return np.repeat(per_curve, np.diff(self._hit_bounds))


def count_positives(
    labels: Integers, samples: Integers, classes: int, weights: Floats | None = None
) -> Floats:
    """The weighted number of true instances of each class."""
    counts = np.bincount(labels, None if weights is None else weights[samples], classes)
    return counts.astype(np.float64)


def mean_of_defined(values: Floats) -> float | None:
    """The mean of the values that are not NaN, or None if there are none."""
    kept = values[~np.isnan(values)]
    return float(kept.mean()) if kept.size else None


def _running(values: NDArray[Any], dtype: type[np.number[Any]] = np.float64) -> NDArray[Any]:
    """Sums of the first 0, 1, ... n values."""
    sums = np.zeros(len(values) + 1, dtype)
    np.cumsum(values, out=sums[1:])
    return sums


def _running_at(weights: Floats | None, samples: Integers, places: Index) -> Floats:
    return places.astype(np.float64) if weights is None else _running(weights[samples])[places]


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
