"""Ranking, precision-recall curves and average precision, for every benchmark that has them.

Protocols differ only in a `Grid` of recall levels and in which predictions they call hits.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.grouping import Index, Integers, is_first, order_by_falling, stable_order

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


@dataclass(frozen=True, slots=True, eq=False)
class _Tally:
    """Predictions of one kind, in rank order, and how many come up to each peak of each curve."""

    samples: Integers
    through_peak: Index
    before_curve: Index

    def count(self, weights: Integers | None) -> tuple[Integers, Integers]:
        """The running weight at each peak, and at the start of each curve."""
        if weights is None:
            return self.through_peak, self.before_curve
        running = np.empty(len(self.samples) + 1, weights.dtype)
        running[0] = 0
        weights.take(self.samples, out=running[1:], mode="clip")  # "clip" skips a bounds pass
        np.cumsum(running, out=running)
        return running.take(self.through_peak, mode="clip"), running[self.before_curve]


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
        settings, width = hit.shape
        self._shape, self._size = (settings, classes), len(labels) * settings
        unmatched = np.ones(len(labels), np.bool_) if counted is None else counted.copy()
        unmatched[rows] = False
        missed = ~hit if ignored is None else ~(hit | ignored)
        class_starts = np.searchsorted(labels, np.arange(classes, dtype=labels.dtype))
        # Places below are in the flattened (settings, rows), where curves follow one another.
        curve_starts = np.arange(settings)[:, None] * width + np.searchsorted(rows, class_starts)
        hits, misses = np.flatnonzero(hit), np.flatnonzero(missed)
        others = np.flatnonzero(unmatched)
        misses_before = _running(missed.ravel())[hits]
        others_before = np.tile(np.searchsorted(others, rows), settings)[hits]
        hit_bounds = np.append(np.searchsorted(hits, curve_starts.ravel()), len(hits))

        is_peak = np.ones(len(hits), np.bool_)
        is_peak[:-1] = (np.diff(misses_before) != 0) | (np.diff(others_before) != 0)
        is_peak[hit_bounds[hit_bounds > 0] - 1] = True
        peaks = np.flatnonzero(is_peak)
        self._peak_bounds = np.searchsorted(peaks, hit_bounds)
        self._curve = self._spread(np.arange(settings * classes))

        owners = np.tile(samples[rows].astype(np.intp), settings)
        self._hits = _Tally(owners[hits], peaks + 1, hit_bounds)
        self._misses = _Tally(
            owners[misses], misses_before[peaks], np.searchsorted(misses, curve_starts.ravel())
        )
        self._others = _Tally(
            samples[others].astype(np.intp),
            others_before[peaks],
            np.tile(np.searchsorted(others, class_starts), settings),
        )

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
        _, bounds = self._hits.count(self._whole(weights))
        return np.diff(bounds).reshape(self._shape).astype(np.float64)

    def precision_at(self, grid: Grid, positives: Floats, weights: Floats | None = None) -> Floats:
        """The best precision at or past each recall level, as (settings, classes, levels).

        `positives` is the weighted number of true instances of each class. A level that is
        never reached has precision 0, and so has a class without positives.
        """
        found, precision, totals = self._peaks(weights, grid.levels.dtype)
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
        found, precision, totals = self._peaks(weights, np.dtype(np.float64))
        # Complex numbers order by real part first, which restarts the maximum at each curve.
        envelope = np.maximum.accumulate((1j * precision - self._curve)[::-1]).imag[::-1]
        gained = np.where(is_first(self._curve), found, np.diff(found, prepend=0))
        area = np.bincount(self._curve, envelope * gained, totals.size)
        return area.astype(np.float64).reshape(self._shape)

    def _peaks(
        self, weights: Floats | None, dtype: np.dtype[Any]
    ) -> tuple[Integers, Floats, Integers]:
        """The hits so far and the precision at each peak, and each curve's hits in all."""
        whole = self._whole(weights)
        hits, hit_bounds = self._hits.count(whole)
        misses, earlier_misses = self._misses.count(whole)
        others, earlier_others = self._others.count(whole)
        found = np.subtract(hits, self._spread(hit_bounds[:-1]), dtype=np.intp)
        seen = found + misses
        seen += others
        seen -= self._spread(earlier_misses + earlier_others)
        precision = np.divide(found, np.maximum(seen, 1, out=seen), dtype=dtype, casting="unsafe")
        return found, precision, np.diff(hit_bounds).reshape(self._shape)

    def _whole(self, weights: Floats | None) -> Integers | None:
        """Weights as integers, whose running sums are exact and five times as fast."""
        if weights is None:
            return None
        small = weights.max(initial=0) * self._size < 2**30
        whole: Integers = weights.astype(np.int32) if small else weights.astype(np.int64)
        if np.any(whole != weights):
            raise ValueError("weights must be whole numbers")
        return whole

    def _spread(self, per_curve: Integers) -> Integers:
        return np.repeat(per_curve, np.diff(self._peak_bounds))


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


def _running(flags: Flags) -> Index:
    """How many of the flags before each place are set."""
    sums = np.zeros(len(flags) + 1, np.intp)
    sums[1:] = flags
    return np.cumsum(sums, out=sums)
