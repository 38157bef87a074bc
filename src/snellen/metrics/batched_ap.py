"""Average precision under hundreds of sets of weights at once, for the bootstrap.

The weighted number of hits, or of predictions, between one peak and the next is a fixed sum of
sample weights. So one sparse matrix times the (samples, resamples) weights gives them all. AP is
then a running sum along each curve, and a running maximum back. Those loops take the first peak
of many curves in one step, then the second, and so on. With the longest curve first, the curves
of a step are always a prefix of those of the step before. For curves of 3, 2 and 1 peaks:

    rows    a1 b1 c1 | a2 b2 | a3
    widths  3          2       1

The arithmetic is float32, so results agree with `PrecisionRecall` to about 1e-6. `_recall_axis`
names the one exception.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Floats, Index, Integers
from snellen.metrics.average_precision import Grid
from snellen.metrics.grouping import is_first, place_in_run, spans, stable_order
from snellen.metrics.peaks import Peaks

_PEAKS_A_BLOCK = 8_000  # enough for wide steps, and few enough to stay in the processor's cache
_PEAKS_A_RUN = 512  # likewise, for the smaller cache
_MOST_CELLS = 1 << 22  # peaks times resamples; a larger block takes its resamples in turns
_FINE_GRID = 100  # levels
_SHORT = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class _Block:
    """The curves of a run of classes. The sparse matrices have a row for each peak, by step."""

    curves: Integers  # the longest first
    widths: list[int]  # how many curves each step has
    hits: Any  # (peaks, samples): the hits since the peak before
    passed: Any  # (peaks, stretches): the stretches since the peak before
    stretches: Any  # (stretches, samples): the predictions in each

    def predictions(self, weights: Floats | NDArray[np.uint16]) -> Floats:
        """The weighted predictions since the peak before, with a row for each peak."""
        is_short = weights.dtype == np.uint16
        passed, stretches = self._short if is_short else (self.passed, self.stretches)
        return np.asarray(passed @ (stretches @ weights), np.float32)

    @cached_property
    def _short(self) -> tuple[Any, Any]:
        passed, stretches = copy(self.passed), copy(self.stretches)  # `astype` would sort them too
        for matrix in (passed, stretches):
            matrix.data = matrix.data.astype(np.uint16)
        return passed, stretches


class BatchedCurves:
    """The curves of `peaks`, laid out for many sets of weights."""

    def __init__(self, peaks: Peaks) -> None:
        owners = peaks.row_samples, peaks.other_samples
        self._samples = samples = 1 + int(max(one.max(initial=0) for one in owners))
        starts = peaks.rows_before_class
        self._shape = (len(peaks.seen), len(starts) - 1)
        setting, label = np.divmod(peaks.curve, max(self._shape[1], 1))
        hits = _sums(peaks.row_samples[peaks.hit_rows], np.diff(peaks.peaks, prepend=-1), samples)
        stretches, stretch_of = _stretches(peaks, samples)
        ends = peaks.hit_rows[peaks.peaks] + 1
        begins = np.where(is_first(peaks.curve), starts[label], np.roll(ends, 1))
        places = spans(setting * peaks.seen.shape[1] + begins, ends - begins)
        columns = (stretch_of[:-1] + ~peaks.seen).take(places)
        passed = _sums(columns, ends - begins, stretches.shape[0])

        block = (np.cumsum(np.bincount(label)) // _PEAKS_A_BLOCK)[label]
        step, length = place_in_run(peaks.curve), np.bincount(peaks.curve)[peaks.curve]
        order = stable_order(block, step, length.max(initial=0) - length)
        self._blocks = []
        for rows in np.split(order, np.flatnonzero(is_first(block[order])))[1:]:
            widths = np.bincount(step[rows]).tolist()
            own = slice(*stretch_of[starts[[label[rows].min(), label[rows].max() + 1]]])
            curves = peaks.curve[rows[: widths[0]]]
            parts = hits[rows], passed[rows][:, own], stretches[own]
            self._blocks.append(_Block(curves, widths, *parts))

    def average_precision(self, grid: Grid | None, positives: Floats, weights: Floats) -> Floats:
        """AP as (settings, classes, resamples), which is NaN where a class has no positives.

        `positives` is (classes, resamples), and `weights` is (samples, resamples), in float32.
        """
        resamples, classes = weights.shape[1], self._shape[1]
        area = np.zeros((self._shape[0] * classes, resamples), np.float32)
        totals = np.where(positives > 0, positives, 1).astype(np.float32)
        weights = weights[: self._samples]
        # Counting predictions is the largest product, and takes under half the time in 16 bits.
        # That is exact if no count passes 65,535 even with each sample at its highest weight.
        short, highest = np.minimum(weights, _SHORT).astype(np.uint16), weights.max(axis=1)
        whole = np.array_equal(short, weights)
        for block in self._blocks:
            counts = short if whole and block.predictions(highest).max() <= _SHORT else weights
            width = max(_MOST_CELLS // sum(block.widths), 1)
            for start in range(0, resamples, width):
                part = slice(start, start + width)
                own = totals[block.curves % classes, part]
                found, seen = block.hits @ weights[:, part], block.predictions(counts[:, part])
                area[block.curves, part] = _sweep(block.widths, grid, own, found, seen)
                del found, seen  # so that the next block reuses their memory
        precision = np.minimum(area, 1, out=area).reshape(*self._shape, resamples)
        precision[:, positives <= 0] = np.nan
        return precision


def _stretches(peaks: Peaks, samples: int) -> tuple[Any, Index]:
    """Cut each class's ranking after every matched row, so that all settings share the sums.

    A row's stretch holds the row and the `others` since the row before. Where some setting
    ignores the row, the same stretch without it follows. This gives the stretches, and the place
    of each row's first one, with their total at the end.
    """
    before, starts = peaks.others_before_row, peaks.rows_before_class
    since = np.roll(before, 1)
    filled = np.flatnonzero(np.diff(starts))  # the classes that have rows
    since[starts[filled]] = peaks.others_before_class[filled]
    copies = 2 - peaks.seen.all(axis=0)
    row = np.repeat(np.arange(len(before)), copies)
    lengths = (before - since)[row]
    others = _sums(peaks.other_samples[spans(since[row], lengths)], lengths, samples)
    own = _sums(peaks.row_samples, is_first(row), samples)
    return others + own, np.append(0, np.cumsum(copies))


def _sums(columns: Integers, lengths: Any, width: int) -> Any:
    """A sparse matrix whose rows add up runs of `columns`, of these lengths."""
    from scipy.sparse import csr_array

    bounds = np.append(0, np.cumsum(lengths)).astype(np.int32)
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns.astype(np.int32), bounds), (len(lengths), width))


def _sweep(
    widths: list[int], grid: Grid | None, positives: Floats, found: Floats, seen: Floats
) -> Floats:
    """The AP of a block's curves, from the hits and predictions since each peak before.

    The area under the envelope is cut into horizontal strips. Walking back from the last peak,
    each rise of the envelope adds a strip of that height, as long as the recall at that peak.
    """
    runs = list(_runs(widths, found, seen))
    hits_before, seen_before = np.zeros_like(positives), np.zeros_like(positives)
    for hits, predictions in runs:
        hits_before = _accumulate(np.add, hits, hits_before)
        seen_before = _accumulate(np.add, predictions, seen_before)

    reach, unit, origin = _recall_axis(grid, positives)
    area, envelope = np.zeros_like(positives), np.zeros_like(positives)
    with np.errstate(invalid="ignore"):  # 0 / 0 before any prediction, which fmax passes over
        for hits, heights in reversed(runs):
            width = hits.shape[1]
            _accumulate(np.fmax, np.divide(hits, heights, out=heights)[::-1], envelope)
            rises = np.empty_like(heights)
            np.subtract(heights[:-1], heights[1:], out=rises[:-1])
            np.subtract(heights[-1], envelope[:width], out=rises[-1])
            area[:width] += np.einsum("ijk,ijk->jk", reach(hits), rises)
            envelope[:width] = heights[0]
    return np.asarray((area + origin * envelope) / unit)


def _runs(widths: list[int], *counts: Floats) -> Iterator[list[Floats]]:
    """View neighbouring steps of one width together, as (steps, curves, resamples).

    A long curve has thousands of narrow steps, and a NumPy call for each costs more than its sums.
    """
    start = 0
    for width, alike in groupby(widths):
        stop, most = start + width * len(list(alike)), max(_PEAKS_A_RUN // width, 1) * width
        for at in range(start, stop, most):
            yield [
                one[at : min(at + most, stop)].reshape(-1, width, one.shape[1]) for one in counts
            ]
        start = stop


def _accumulate(operation: np.ufunc, steps: Floats, earlier: Floats) -> Floats:
    """Go on from `earlier` in place, and give the last step. `ufunc.accumulate` is much slower."""
    earlier = earlier[: steps.shape[1]]
    for step in steps:
        earlier = operation(step, earlier, step)
    return earlier


def _recall_axis(
    grid: Grid | None, positives: Floats
) -> tuple[Callable[[Floats], Floats], int, int]:
    """How to turn a run's hits into lengths in place, the whole axis, and what every strip adds.

    On a grid, a length is a number of recall levels. A coarse grid is searched, since one level
    that its protocol rounds upwards is worth much. A fine one is taken as evenly spaced, which is
    many times quicker: 7 hits of 20 reach level 0 and floor(7 * 100 / 20) more. That misjudges
    only a recall that falls exactly on a rounded level, and then by one level in a hundred.
    """
    if grid is None:
        return lambda hits: np.divide(hits, positives[: hits.shape[1]], out=hits), 1, 0
    levels = grid.levels
    if len(levels) < _FINE_GRID or not np.allclose(levels, np.linspace(0, grid.scale, len(levels))):
        return (
            lambda hits: grid.reached(hits, positives[: hits.shape[1]]).astype(np.float32),
            len(levels),
            0,
        )
    per_hit = np.float32((len(levels) - 1) * (1 + 4e-7)) / positives  # so that none rounds down

    def reach(hits: Floats) -> Floats:
        hits *= per_hit[: hits.shape[1]]
        return np.asarray(np.floor(hits, out=hits))

    return reach, len(levels), 1
