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

import numpy as np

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
        self.seen, self.row_samples, self.other_samples = seen, samples[rows], samples[others]
        self.rows_before_class = np.searchsorted(rows, class_starts)
        self.others_before_class = np.searchsorted(others, class_starts)
        self.others_before_row = np.searchsorted(others, rows)

        # Flattening (settings, rows) puts the curves end to end. A hit is a peak if it is the last
        # of its curve, or if the next hit is not the very next prediction that counts.
        self.hits = hits = np.flatnonzero(hit)
        self.hit_rows = np.tile(np.arange(len(rows), dtype=np.int32), len(hit)).take(hits)
        self._starts = (
            np.arange(len(hit))[:, None] * len(rows) + self.rows_before_class[:-1]
        ).ravel()
        self._hit_bounds = np.append(np.searchsorted(hits, self._starts), len(hits))
        passed = np.cumsum(seen, dtype=np.int32).take(hits) + self.others_before_row[self.hit_rows]
        is_peak = np.ones(len(hits), np.bool_)
        is_peak[:-1] = np.diff(passed) != 1
        is_peak[self._hit_bounds[self._hit_bounds > 0] - 1] = True
        self.peaks = np.flatnonzero(is_peak)  # places among `hits`
        self._peaks_in_curve = np.diff(np.searchsorted(self.peaks, self._hit_bounds))
        self.curve = self.spread(np.arange(len(hit) * classes))  # each peak's curve

    def counts(self, weights: Floats | None) -> tuple[Integers, Integers, Integers]:
        """The hits up to each peak, the predictions up to each peak, and each curve's hits."""
        before_row: Integers = self.others_before_row
        before_class: Integers = self.others_before_class[:-1]
        if weights is None or np.all(weights == 1):  # then a count so far is a place
            found = self.peaks + 1 - self.spread(self._hit_bounds[:-1])
            rows, totals = _running(self.seen), np.diff(self._hit_bounds)
        else:
            repeats = _repeats(weights, self.row_samples)
            hits, rows = _running(repeats.take(self.hit_rows)), _running(self.seen * repeats)
            found = hits[self.peaks + 1] - self.spread(hits[self._hit_bounds[:-1]])
            totals = np.diff(hits[self._hit_bounds])
            others = _running(_repeats(weights, self.other_samples))
            before_row, before_class = others[before_row], others[before_class]
        seen = rows[self.hits[self.peaks] + 1]
        seen += before_row[self.hit_rows[self.peaks]]
        seen -= self.spread(rows[self._starts] + np.tile(before_class, len(self.seen)))
        return found, seen, totals.reshape(len(self.seen), -1)

    def spread(self, per_curve: Integers) -> Integers:
        """Give each peak its curve's value."""
        return np.repeat(per_curve, self._peaks_in_curve)


def _repeats(weights: Floats, samples: Integers) -> Integers:
    if np.any(weights % 1) or weights.min() < 0:
        raise ValueError("weights must be whole numbers")
    return weights.astype(np.int64).take(samples)


def _running(amounts: Integers | Flags) -> Integers:
    """The sum before each place, and after the last: [2, 3] gives [0, 2, 5]."""
    sums = np.zeros(amounts.size + 1, np.int64)
    np.cumsum(amounts, out=sums[1:])
    return sums
