"""Counts of hits and predictions at the few ranks where precision can peak.

Take one class's predictions, best first, with H for a hit and M for a miss:

    rank       1    2    3    4    5    6
    outcome    H    H    M    H    M    M
    precision  1    1    2/3  3/4  3/5  3/6

Precision rises or stays level at a hit, and falls at a miss. So its peaks are at the last hit of
each run of hits, here ranks 2 and 4, and AP needs the counts at those ranks alone: 2 hits of 2
predictions, and 3 of 4. Weights only repeat predictions in place, so the peaks are found once
and serve every set of weights.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Flags, Floats, Index, Integers


class Peaks:
    """The peaks of every curve. There is one curve for each setting and class."""

    def __init__(
        self,
        labels: Integers,
        samples: Integers,
        classes: int,
        rows: Index,
        hit: Flags,
        seen: Flags,
        others: Index,
    ) -> None:
        """Take ranked predictions, split into two kinds by their ranks.

        `rows` matched something under at least one setting. `hit` and `seen`, each (settings,
        rows), say whether each is a hit, and whether it counts at all. `others` are a miss under
        every setting. Most predictions are, so they are counted once and not once a setting.
        """
        class_starts = np.searchsorted(labels, np.arange(classes + 1))
        self._hit, self._seen = hit, seen
        self._steps: dict[int, Integers] = {}  # what each row adds to a packed count
        self._row_samples = samples[rows].astype(np.intp)
        self._rows_before_class = np.searchsorted(rows, class_starts)
        # A mark is a rank at which the others are counted: each row, and the start of each class.
        marks = np.insert(rows, self._rows_before_class, class_starts)
        self._class_marks = self._rows_before_class + np.arange(classes + 1)
        self._marks_in_class = np.diff(self._class_marks, append=len(marks))
        row_marks = np.delete(np.arange(len(marks)), self._class_marks)
        self._other_samples = samples[others]
        self._others_before_mark = np.searchsorted(others, marks).astype(np.int32)

        # Flattening (settings, rows) puts the curves end to end. A hit is a peak if it is the last
        # of its curve, or if the next hit is not the very next prediction that counts.
        hits = np.flatnonzero(hit)
        hit_marks = np.tile(row_marks, len(hit)).take(hits)
        curve_starts = np.arange(len(hit))[:, None] * len(rows) + self._rows_before_class[:-1]
        hit_bounds = np.append(np.searchsorted(hits, curve_starts.ravel()), len(hits))
        passed = np.cumsum(seen, dtype=np.int32).take(hits) + self._others_before_mark[hit_marks]
        is_peak = np.ones(len(hits), np.bool_)
        is_peak[:-1] = np.diff(passed) != 1
        is_peak[hit_bounds[hit_bounds > 0] - 1] = True
        peaks = np.flatnonzero(is_peak)
        self._peaks, self._peak_marks = hits[peaks], hit_marks[peaks]
        self._peaks_in_curve = np.diff(np.searchsorted(peaks, hit_bounds))
        self.curve = self.spread(np.arange(len(hit) * classes))  # each peak's curve

    def counts(self, weights: Floats | None) -> tuple[Integers, Integers, Integers]:
        """The hits up to each peak, the predictions up to each peak, and each curve's hits."""
        whole = self._whole(weights)
        found, seen, totals = self._row_counts(whole)
        seen += self._other_counts(whole).take(self._peak_marks, mode="clip")
        return found, seen, totals

    def hits(self, weights: Floats | None) -> Integers:
        """Each curve's hits in all, as (settings, classes)."""
        return self._row_counts(self._whole(weights))[2]

    def spread(self, per_curve: Integers) -> Integers:
        """Give each peak its curve's value."""
        return np.repeat(per_curve, self._peaks_in_curve)

    def _whole(self, weights: Floats | None) -> NDArray[np.int32] | None:
        if weights is None or np.all(weights == 1):
            return None
        whole = weights.astype(np.int32)
        most = int(whole.max(initial=0)) * (len(self._row_samples) + len(self._other_samples))
        if np.any(whole != weights) or whole.min(initial=0) < 0 or most >= 2**31:
            raise ValueError("weights must be small whole numbers")
        return whole

    def _row_counts(self, whole: NDArray[np.int32] | None) -> tuple[Integers, Integers, Integers]:
        """What `counts` gives, without the `others`.

        Both counts are packed into one integer, so that one running sum gives both. With halves
        of 16 bits, a hit adds 0x10001 and a miss adds 1, and H H M sums to 0x20003: 2 hits of 3.
        The sum over all classes may overflow, because only differences within a class are used.
        """
        starts = self._rows_before_class
        owners = self._row_samples
        repeats = np.ones(len(owners), np.int32) if whole is None else whole.take(owners)
        in_class = np.add.reduceat(repeats, starts[starts < len(owners)], dtype=np.int32)
        kind, half = (np.int32, 16) if in_class.max(initial=0) < 2**15 else (np.int64, 32)
        if half not in self._steps:
            self._steps[half] = np.where(self._hit, kind(1 << half | 1), self._seen)
        tally = self._steps[half] * repeats
        np.cumsum(tally, axis=1, dtype=kind, out=tally)
        before_class = np.zeros((len(tally), len(starts)), kind)
        before_class[:, starts > 0] = tally[:, starts[starts > 0] - 1]
        seen = tally.take(self._peaks, mode="clip")  # "clip" skips a pass to check bounds
        seen -= self.spread(before_class[:, :-1].ravel())
        found = seen >> half
        seen &= (1 << half) - 1
        return found, seen, np.diff(before_class) >> half

    def _other_counts(self, whole: NDArray[np.int32] | None) -> Integers:
        """For each mark, how many `others` of its class rank before it."""
        before = self._others_before_mark
        if whole is not None:
            between = self._others_between_marks
            before = (between @ whole[: between.shape[1]]).cumsum(dtype=np.int32)
        return np.asarray(before - before[self._class_marks].repeat(self._marks_in_class))

    @cached_property
    def _others_between_marks(self) -> Any:
        """A sparse (marks, samples) matrix of the `others` between a mark and the one before."""
        from scipy.sparse import csr_array

        owners = self._other_samples.astype(np.int32)
        bounds = np.insert(self._others_before_mark, 0, 0)
        shape = len(bounds) - 1, int(owners.max(initial=-1)) + 1
        matrix = csr_array((np.ones(len(owners), np.int32), owners, bounds), shape)
        matrix.sum_duplicates()
        return matrix
