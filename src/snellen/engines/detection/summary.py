"""From evidence and weights to AP and AR."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence, Metrics, Summary, Weights, defined
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.metrics.arrays import Floats, Index
from snellen.metrics.average_precision import PrecisionRecall, mean_of_defined, rank
from snellen.metrics.grouping import is_first


class Ranking:
    """A table of detections by class and score. `order` may break ties in another way."""

    def __init__(
        self, table: Columns, protocol: Protocol, classes: int, order: Index | None = None
    ) -> None:
        order = rank(table["label"], table["score"]) if order is None else order
        self._classes, self._width = classes, len(protocol.thresholds)
        self._labels, self._samples = table["label"][order], table["sample"][order]
        self._sizes = table["sizes"][order]
        self._rows = np.flatnonzero(((table["hit"] | table["absorbed"]) != 0)[order])
        matched = order[self._rows]
        self._hit, self._absorbed = table["hit"][matched], table["absorbed"][matched]

    def curves(self, size: int, thresholds: range | None = None) -> PrecisionRecall:
        """The curves of one size range. A detection outside it counts only if it is a hit."""
        counted = (self._sizes >> size & 1).view(np.bool_)
        places = np.array(thresholds or range(self._width))
        hit, absorbed = (
            _unpack(bits, size * self._width, places) for bits in (self._hit, self._absorbed)
        )
        ignored = absorbed | ~(hit | counted[self._rows])
        return PrecisionRecall(
            self._labels,
            self._samples,
            self._classes,
            rows=self._rows,
            hit=hit,
            ignored=ignored,
            counted=counted,
        )


def _unpack(bits: NDArray[np.uint64], first: int, places: Index) -> NDArray[np.bool_]:
    own = (bits >> np.uint64(first)).astype(np.uint16)
    return np.asarray(own & (1 << places).astype(np.uint16)[:, None] != 0)


def required_objects(evidence: Evidence, size: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """The label and the sample of each object that must be found in a size range."""
    table = evidence.tables["objects"]
    rows = table["sizes"] >> size & 1 == 1
    return table["label"][rows], table["sample"][rows]


class DetectionSummariser:
    """Ranks once, then gives the metrics under any weights."""

    def __init__(
        self, evidence: Evidence, protocol: Protocol, wanted: Collection[str] | None = None
    ) -> None:
        self._protocol = protocol
        self._grid = protocol.grid
        self._names: list[str] = evidence.constants["class_names"]
        every = protocol.metrics
        self._metrics = {name: every[name] for name in every if wanted is None or name in wanted}
        chosen = self._metrics.values()
        table = evidence.tables["detections"]
        ranking = Ranking(table, protocol, len(self._names))
        sizes = {0, *(metric.size for metric in chosen if not metric.recall)}
        self._curves = {size: ranking.curves(size) for size in sizes}
        objects = evidence.tables["objects"]
        self._objects = {
            size: _Amounts.of(objects, objects["sizes"] >> size & 1)
            for size in {0, *(metric.size for metric in chosen)}
        }
        hits = {name: table[name][table["hit"] != 0] for name in ("sample", "label", "rank", "hit")}
        self._found = {metric: _found(hits, metric, protocol) for metric in chosen if metric.recall}
        self._detected = (
            _Amounts.of(table, np.ones_like(table["rank"]))
            if protocol.counts_classes_without_objects
            else None
        )

    def __call__(self, weights: Weights) -> Summary:
        given = None if np.all(weights == 1) else weights
        classes = len(self._names)
        positives = {size: one.by_class(weights, classes) for size, one in self._objects.items()}
        precision = {
            size: curves.average_precision(self._grid, positives[size], given)
            for size, curves in self._curves.items()
        }
        if self._detected is not None:
            detected = self._detected.by_class(weights, classes) > 0
            precision[0] = counted_classes(precision[0], self._protocol, detected)
        metrics: Metrics = {}
        for name, metric in self._metrics.items():
            if not metric.recall:
                metrics[name] = mean_over(precision[metric.size][metric.thresholds], self._protocol)
            else:
                found = self._found[metric].by_class(weights, classes) / len(metric.thresholds)
                some = positives[metric.size] > 0
                metrics[name] = mean_of_defined(found[some] / positives[metric.size][some])
        by_class = precision[0].mean(axis=0, dtype=np.float64).tolist()
        return Summary(metrics, dict(zip(self._names, map(defined, by_class), strict=True)))


def counted_classes(precision: Floats, protocol: Protocol, detected: NDArray[np.bool_]) -> Floats:
    """Give AP 0 to a class that was `detected` but has no objects, if the protocol counts it."""
    return (
        np.where(np.isnan(precision) & detected, 0, precision)
        if protocol.counts_classes_without_objects
        else precision
    )


def mean_over(values: Floats, protocol: Protocol) -> float | None:
    """Average per-class values that are not NaN. In float32 they are added one by one."""
    kept = values[~np.isnan(values)]
    if protocol.single and kept.size:
        return float(np.cumsum(kept)[-1] / np.float32(kept.size))
    return mean_of_defined(kept)


@dataclass(frozen=True, slots=True, eq=False)
class _Amounts:
    """Something counted in each image and class."""

    labels: Index
    samples: Index
    amounts: Floats

    @classmethod
    def of(cls, table: Columns, counts: NDArray[Any]) -> Self:
        starts = np.flatnonzero(is_first(table["sample"]) | is_first(table["label"]))
        amounts = np.add.reduceat(counts, starts, dtype=np.float64)
        labels, samples = (table[name][starts[amounts > 0]] for name in ("label", "sample"))
        return cls(labels.astype(np.intp), samples.astype(np.intp), amounts[amounts > 0])

    def by_class(self, weights: Weights, classes: int) -> Floats:
        sums = np.bincount(self.labels, self.amounts * weights.take(self.samples), classes)
        return sums.astype(np.float64, copy=False)  # without rows, they are integers


def _found(hits: Columns, metric: Metric, protocol: Protocol) -> _Amounts:
    """The objects found within the cap, added up over the thresholds."""
    settings = sum(
        1 << metric.size * len(protocol.thresholds) + place for place in metric.thresholds
    )
    counts = np.bitwise_count(hits["hit"] & np.uint64(settings)) * (
        hits["rank"] < (metric.cap or np.inf)
    )
    return _Amounts.of(hits, counts)


def official(evidence: Evidence, protocol: Protocol, metric: str) -> float | None:
    """One metric under weights of one."""
    return DetectionSummariser(evidence, protocol, [metric])(evidence.ones()).metrics[metric]
