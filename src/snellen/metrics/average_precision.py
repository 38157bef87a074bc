"""Ranking, precision-recall curves and average precision, for every benchmark that has them.

Protocols differ only in a `Grid` of recall levels and in which predictions they call hits.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.grouping import Index, Integers, is_first, order_by_falling, stable_order

Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]

_HIT_BIT = 32
_HIT = np.int64(1 << _HIT_BIT)


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The recall levels at which precision is read. Their dtype is that of all arithmetic.

    A level is reached when ``recall * scale >= level``. Rounding in that test is part of each
    protocol's published numbers, so build the levels exactly as the protocol does.
    """

    levels: Floats  # ascending
    scale: float = 1

    def hits_needed(self, positives: Floats) -> Index:
        """The fewest hits that reach each level, as (classes, levels)."""
        total = np.where(positives > 0, positives, 1)[:, None]
        hits = np.maximum(np.floor(self.levels.astype(np.float64) / self.scale * total) - 1, 0)
        while True:  # from just below the exact answer, since rounding can move it either way
            short = np.divide(hits, total, dtype=self.levels.dtype) * self.scale < self.levels
            if not short.any():
                return np.asarray(hits, np.intp)
            hits += short


def rank(labels: Integers, scores: Floats, ties: Integers | None = None) -> Index:
    """Order predictions by class, then by falling score, then by `ties`, then as given."""
    if ties is None:
        return order_by_falling(labels, scores)
    tied = stable_order(ties)
    return tied[order_by_falling(labels[tied], scores[tied])]


class PrecisionRecall:
    """The curves of all classes under one or more settings, such as IoU thresholds.

    Precision peaks only at the last hit before a miss, so a curve is held as its peaks, and all
    else as running counts. Every method takes a whole-number weight per sample (None is all
    ones): weight w repeats each of the sample's predictions w times in place.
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
        others = np.flatnonzero(unmatched)
        class_starts = np.searchsorted(labels, np.arange(classes + 1))
        self._steps = np.ascontiguousarray(hit * _HIT + seen)
        self._row_samples = samples[rows].astype(np.intp)
        self._rows_before_class = np.searchsorted(rows, class_starts)
        # The other predictions need counting only up to marks: each row, and each class's start.
        marks = np.insert(rows, self._rows_before_class, class_starts)
        self._class_marks = self._rows_before_class + np.arange(classes + 1)
        self._row_marks = np.delete(np.arange(len(marks)), self._class_marks)
        self._other_samples = samples[others]
        self._others_before_mark = np.searchsorted(others, marks)

        # Places below are in the flattened (settings, rows), where curves follow one another.
        hits = np.flatnonzero(hit)
        curve_starts = np.arange(len(hit))[:, None] * len(rows) + self._rows_before_class[:-1]
        hit_bounds = np.append(np.searchsorted(hits, curve_starts.ravel()), len(hits))
        is_peak = np.ones(len(hits), np.bool_)
        is_peak[:-1] = np.diff(self._tallies(None)[0].take(hits)) != _HIT + 1
        is_peak[hit_bounds[hit_bounds > 0] - 1] = True
        peaks = np.flatnonzero(is_peak)
        self._peaks = hits[peaks]
        self._peaks_in_curve = np.diff(np.searchsorted(peaks, hit_bounds))
        self._curve = self._spread(np.arange(len(hit) * classes))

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
        return np.diff(self._tallies(weights)[1] >> _HIT_BIT).astype(np.float64)

    def precision_at(self, grid: Grid, positives: Floats, weights: Floats | None = None) -> Floats:
        """The best precision at or past each recall level, as (settings, classes, levels).

        `positives` is the weighted number of true instances of each class. A level that is
        never reached has precision 0, and so has a class without positives.
        """
        found, precision, totals = self._at_peaks(weights, grid.levels.dtype)
        curves = totals.size
        # The levels reached depend on the class and its count of hits alone, so look them up.
        most, levels = totals.max(axis=0, initial=0), len(grid.levels)
        needed = np.minimum(grid.hits_needed(positives), most[:, None] + 1)
        lengths = np.diff(needed, prepend=0, append=most[:, None] + 1)
        row_starts = np.repeat(
            np.tile(np.arange(levels, -1, -1) * curves, len(most)), lengths.ravel()
        )
        found += self._spread(np.tile(np.cumsum(most + 1) - most - 1, self._shape[0]))
        cell = row_starts.take(found, mode="clip")
        cell += self._curve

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
        envelope = np.maximum.accumulate((1j * precision - self._curve)[::-1]).imag[::-1]
        gained = np.where(is_first(self._curve), found, np.diff(found, prepend=0))
        area = np.bincount(self._curve, envelope * gained, totals.size)
        return area.astype(np.float64).reshape(self._shape)

    def _at_peaks(
        self, weights: Floats | None, dtype: np.dtype[Any]
    ) -> tuple[Integers, Floats, Integers]:
        """The hits so far and the precision at each peak, and each curve's hits in all."""
        after_row, before_class = self._tallies(weights)
        seen = after_row.take(self._peaks, mode="clip")  # "clip" skips a pass to check bounds
        seen -= self._spread(before_class[:, :-1].ravel())
        found = seen >> _HIT_BIT
        seen &= _HIT - 1
        precision = np.divide(found, np.maximum(seen, 1, out=seen), dtype=dtype, casting="unsafe")
        return found, precision, np.diff(before_class >> _HIT_BIT)

    def _tallies(self, weights: Floats | None) -> tuple[Integers, Integers]:
        """Under each setting, the tally after each row, and before each class and at the end.

        A tally is one integer: the hits so far in its upper half, and all predictions so far in
        its lower. Running sums of integers are exact, and five times as fast as those of floats.
        """
        if weights is None or np.all(weights == 1):
            after_row, others = self._steps.copy(), self._others_before_mark
        else:
            whole = weights.astype(np.uint32)
            most = int(whole.max(initial=0)) * (len(self._row_samples) + len(self._other_samples))
            if np.any(whole != weights) or most >= 2**31:
                raise ValueError("weights must be small whole numbers")
            by_half = whole.take(self._row_samples).repeat(2)  # 32-bit products are the faster
            after_row = (self._steps.view(np.uint32) * by_half).view(np.int64)
            between = self._others_between_marks
            others = (between @ whole[: between.shape[1]]).astype(np.int64).cumsum()
        np.cumsum(after_row, axis=1, out=after_row)
        before_class = np.tile(others[self._class_marks], (len(after_row), 1))
        later = self._rows_before_class > 0
        before_class[:, later] += after_row[:, self._rows_before_class[later] - 1]
        after_row += others[self._row_marks]
        return after_row, before_class

    @cached_property
    def _others_between_marks(self) -> Any:
        """A sparse matrix: how many each sample has between each mark and the one before."""
        from scipy.sparse import csr_array

        owners = self._other_samples.astype(np.int32)
        bounds = np.append(0, self._others_before_mark).astype(np.int32)
        shape = len(bounds) - 1, int(owners.max(initial=-1)) + 1
        matrix = csr_array((np.ones(len(owners), np.uint32), owners, bounds), shape)
        matrix.sum_duplicates()
        return matrix

    def _spread(self, per_curve: Integers) -> Integers:
        return np.repeat(per_curve, self._peaks_in_curve)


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
