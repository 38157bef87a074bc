"""From tables of evidence to a value for each class, under any weights.

Each table has the columns `sample` and `label`, and a table of predictions has `score` too.
Nothing is sorted or counted until a value is asked for, so a track that no wanted metric uses
costs nothing.

Weights are one for each sample, or (samples, resamples) in float32. In the second case every
result gains a last axis, for the resamples.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns
from snellen.metrics.arrays import Flags, Floats, Index, Integers
from snellen.metrics.average_precision import Grid, PrecisionRecall, rank
from snellen.metrics.grouping import is_first

if TYPE_CHECKING:
    from snellen.metrics.batched_ap import BatchedCurves


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts the rows of a table by class, each row as often as its sample's weight says."""

    table: Columns
    classes: int
    amounts: NDArray[Any] | None = None  # what each row adds; 1 by default

    def __call__(self, weights: Floats | None = None) -> Floats:
        if weights is None:
            labels, amounts = self.table["label"], self.amounts
        elif weights.ndim == 2:
            return np.asarray(self._matrix @ weights[: self._matrix.shape[1]], np.float64)
        else:
            labels, samples, amounts = self._runs
            amounts = amounts * weights.take(samples)
        return np.bincount(labels, amounts, self.classes).astype(np.float64, copy=False)

    def samples_with(self) -> Integers:
        """How many samples hold each class."""
        return np.asarray(np.diff(self._matrix.indptr))

    @cached_property
    def _matrix(self) -> Any:
        """The amounts as a sparse (classes, samples) matrix, up to the last sample that has any."""
        from scipy.sparse import csr_array

        labels, samples, amounts = self._runs
        shape = self.classes, samples.max(initial=0) + 1
        return csr_array((amounts.astype(np.float32), (labels, samples)), shape)

    @cached_property
    def _runs(self) -> tuple[Index, Index, Floats]:
        """Neighbouring rows of one class and sample, added up."""
        labels, samples = self.table["label"], self.table["sample"]
        starts = np.flatnonzero(is_first(samples) | is_first(labels))
        each = np.ones(len(labels), np.bool_) if self.amounts is None else self.amounts
        amounts = np.add.reduceat(each, starts, dtype=np.float64)
        starts = starts[amounts > 0]
        return labels[starts].astype(np.intp), samples[starts].astype(np.intp), amounts[amounts > 0]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Predictions by class and falling score, sorted once for all the tracks that judge them."""

    predictions: Columns
    classes: int
    arranged: Index | None = None  # the ranked rows, where the caller has its own order

    @cached_property
    def order(self) -> Index:
        """The rows in ranked order. Equal scores keep the table's order."""
        table = self.predictions
        return rank(table["label"], table["score"]) if self.arranged is None else self.arranged

    @cached_property
    def ranked(self) -> tuple[Integers, Integers]:
        """The label and the sample at each rank."""
        return self.predictions["label"][self.order], self.predictions["sample"][self.order]


@dataclass(frozen=True, eq=False)
class Track:
    """One way to judge a ranking, such as COCO's small objects or V-COCO's scenario 2.

    A track may have several settings, such as IoU thresholds. `hit` and `absorbed` then hold a
    bit for each: with `settings` of ``range(1, 3)``, 0b0110 is a hit under both.
    """

    ranking: Ranking
    positives: Tally  # the true instances
    grid: Grid | None  # the recall levels of AP; without any, AP is the exact area
    hit: Flags | Integers
    counted: Flags  # whether a prediction that matched nothing is a miss, or else is ignored
    absorbed: Integers | None = None  # matched to something that does not count, such as a crowd
    settings: range = range(1)
    counts_spurious: bool = False  # a class with predictions but no true instance has AP 0

    def __call__(self, weights: Floats | None = None) -> Floats:
        """Each class's AP, as (settings, classes). It is NaN for a class that does not count."""
        if weights is not None and weights.ndim == 2:
            precision = self._batched.average_precision(self.grid, self.positives(weights), weights)
        else:
            precision = self.curves.average_precision(self.grid, self.positives(weights), weights)
        if self.counts_spurious:
            precision[np.isnan(precision) & (self.predicted(weights) > 0)] = 0
        return precision

    def recall(self, weights: Floats | None = None) -> Floats:
        """Each class's recall with all predictions, averaged over the settings, as (1, classes)."""
        return share(self._found(weights) / len(self.settings), self.positives(weights))[None]

    @cached_property
    def curves(self) -> PrecisionRecall:
        """The precision-recall curve of each setting and class."""
        order = self.ranking.order
        matched = self.hit if self.absorbed is None else self.hit | self.absorbed
        rows = np.flatnonzero((self.own_bits(matched) != 0)[order])
        hit, counted = self._unpacked(self.hit[order[rows]]), self.counted[order]
        ignored = ~(hit | counted[rows])
        if self.absorbed is not None:
            ignored |= self._unpacked(self.absorbed[order[rows]])
        return PrecisionRecall(
            *self.ranking.ranked,
            self.ranking.classes,
            rows=rows,
            hit=hit,
            ignored=ignored,
            counted=counted,
        )

    @cached_property
    def predicted(self) -> Tally:
        """The predictions that count."""
        return Tally(self.ranking.predictions, self.ranking.classes, self.counted)

    def own_bits(self, bits: Flags | Integers) -> Integers:
        """Keep the bits of this track's settings, and move the first of them to bit 0."""
        if bits.dtype == np.bool_:
            return bits.view(np.uint8)
        every = (1 << len(self.settings)) - 1
        return np.asarray((bits >> self.settings.start).astype(np.min_scalar_type(every)) & every)

    def _unpacked(self, bits: Flags | Integers) -> Flags:
        own = self.own_bits(bits)
        return np.asarray(own & 1 << np.arange(len(self.settings), dtype=own.dtype)[:, None] != 0)

    @cached_property
    def _batched(self) -> BatchedCurves:
        from snellen.metrics.batched_ap import BatchedCurves

        return BatchedCurves(self.curves.peaks)

    @cached_property
    def _found(self) -> Tally:
        hits = np.bitwise_count(self.own_bits(self.hit))
        rows, table = np.flatnonzero(hits), self.ranking.predictions
        found = {name: table[name][rows] for name in ("sample", "label")}
        return Tally(found, self.ranking.classes, hits[rows])


def share(part: Floats, whole: Floats) -> Floats:
    """Divide, and give NaN where the whole is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
