"""Ranking, precision-recall curves and average precision, for every benchmark that has them.

Protocols differ only in a `Grid` of recall levels and in which predictions they call hits.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Flags, Floats, Index, Integers
from snellen.metrics.grouping import is_first, order_by_falling, stable_order
from snellen.metrics.peaks import Peaks


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The recall levels at which precision is read. Their dtype is that of all arithmetic.

    A level is reached when ``recall * scale >= level``. Rounding in that test is part of each
    protocol's published numbers, so build the levels exactly as the protocol does.
    """

    levels: Floats  # ascending, and at most 255
    scale: float = 1

    def reached(self, hits: NDArray[Any], positives: Floats | float) -> Index:
        """How many levels are reached with so many hits."""
        recall = np.divide(hits, positives, dtype=self.levels.dtype)
        return np.asarray(np.searchsorted(self.levels, recall * self.scale, "right"))

    def levels_short(self, positives: float, most: int) -> NDArray[np.uint8]:
        """How many levels are not yet reached with 0, 1, ... `most` hits."""
        return (len(self.levels) - self.reached(np.arange(most + 1), positives or 1)).astype(
            np.uint8
        )


def rank(labels: Integers, scores: Floats, ties: Integers | None = None) -> Index:
    """Order predictions by class, then by falling score, then by `ties`, then as given."""
    if ties is None:
        return order_by_falling(labels, scores)
    tied = stable_order(ties)
    return tied[order_by_falling(labels[tied], scores[tied])]


class PrecisionRecall:
    """The curves of all classes under one or more settings, such as IoU thresholds.

    Every method takes a whole-number weight per sample (None is all ones): weight w repeats each
    of the sample's predictions w times in place.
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
        self._shape = (len(hit), classes)
        unmatched = np.ones(len(labels), np.bool_) if counted is None else counted.copy()
        unmatched[rows] = False
        seen = np.ones_like(hit) if ignored is None else hit | ~ignored
        columns = np.flatnonzero(seen.any(axis=0))
        rows, hit, seen = rows[columns], hit.take(columns, axis=1), seen.take(columns, axis=1)
        self.peaks = Peaks(labels, samples, classes, rows, hit, seen, np.flatnonzero(unmatched))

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

    def precision_at(self, grid: Grid, positives: Floats, weights: Floats | None = None) -> Floats:
        """The best precision at or past each recall level, as (settings, classes, levels).

        `positives` is the weighted number of true instances of each class. A level that is
        never reached has precision 0, and so has a class without positives.
        """
        found, precision, totals = self._at_peaks(weights, grid.levels.dtype)
        # The levels reached depend on the class and its count of hits alone, so look them up.
        most, levels = np.maximum(totals.max(axis=0, initial=0), positives), len(grid.levels)
        lengths = most.astype(np.intp) + 1
        tables = map(cache(grid.levels_short), positives.tolist(), (lengths - 1).tolist())
        row_starts = np.concatenate([np.zeros(0, np.intp), *tables]) * totals.size
        cell = self.peaks.spread(np.tile(np.cumsum(lengths) - lengths, self._shape[0]))
        cell += found
        cell = row_starts.take(cell, mode="clip")
        cell += self.peaks.curve

        best = np.zeros((levels + 1, *self._shape), precision.dtype)  # the highest level first
        np.maximum.at(best.reshape(-1), cell, precision)
        for higher, row in pairwise(best.reshape(levels + 1, -1)):  # faster than `accumulate`
            np.maximum(higher, row, out=row)
        best[..., positives <= 0] = 0
        return np.moveaxis(best[-2::-1], 0, -1)

    def average_precision(
        self, grid: Grid | None, positives: Floats, weights: Floats | None = None
    ) -> Floats:
        """The AP of each class, as (settings, classes); NaN where a class has no positives.

        It is the mean of `precision_at`, summed from the highest level down, or without a grid
        the exact area under that envelope.
        """
        area: Floats
        if grid is None:
            area = self._area(weights) / np.where(positives > 0, positives, 1)
        else:
            falling = np.moveaxis(self.precision_at(grid, positives, weights), -1, 0)[::-1]
            # NumPy adds rows in order, but a lone column pairwise, which rounds differently.
            area = falling.sum(axis=0) if falling[0].size > 1 else falling.cumsum(axis=0)[-1]
            area /= len(grid.levels)
        area[:, positives <= 0] = np.nan
        return area

    def _area(self, weights: Floats | None) -> Floats:
        found, precision, totals = self._at_peaks(weights, np.dtype(np.float64))
        # Complex numbers order by real part first, which restarts the maximum at each curve.
        envelope = np.maximum.accumulate((1j * precision - self.peaks.curve)[::-1]).imag[::-1]
        gained = np.where(is_first(self.peaks.curve), found, np.diff(found, prepend=0))
        area = np.bincount(self.peaks.curve, envelope * gained, totals.size)
        return area.astype(np.float64).reshape(self._shape)

    def _at_peaks(
        self, weights: Floats | None, dtype: np.dtype[Any]
    ) -> tuple[Integers, Floats, Integers]:
        """The hits so far and the precision at each peak, and each curve's hits in all."""
        found, seen, totals = self.peaks.counts(weights)
        precision = np.maximum(seen, 1, out=seen).astype(dtype)
        return found, np.divide(found.astype(dtype), precision, out=precision), totals


def mean_of_defined(values: Floats) -> float | None:
    """The mean of the values that are not NaN, or None if there are none."""
    kept = values[~np.isnan(values)]
    return float(kept.mean(dtype=np.float64)) if kept.size else None
