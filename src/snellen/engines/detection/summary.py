"""A protocol's AP and AR, as metrics of the ranked engine."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Evidence, take
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.engines.ranked.summary import Mean, RankedSummariser
from snellen.engines.ranked.tracks import Ranking, Tally, Track
from snellen.metrics.arrays import Floats, Index
from snellen.metrics.average_precision import mean_of_defined


def summariser(
    evidence: Evidence, protocol: Protocol, wanted: Collection[str] | None = None
) -> RankedSummariser:
    """Rank the detections once, for all size ranges."""
    table, names = evidence.tables["detections"], evidence.constants["class_names"]
    ranking = Ranking(table, len(names))
    tracks = [
        track_of(ranking, objects_of(evidence, size), protocol, size)
        for size in range(len(protocol.sizes))
    ]
    columns = ("sample", "label", "rank", "sizes", "hit", "absorbed")
    hits = take({name: table[name] for name in columns}, np.flatnonzero(table["hit"] != 0))

    def mean(metric: Metric) -> Mean:
        track, places = tracks[metric.size], slice(metric.thresholds.start, metric.thresholds.stop)
        if not metric.recall:
            return Mean(track, places, classes_of(evidence, metric), average_of(protocol))
        if not metric.thresholds:
            return Mean(track, places)
        capped = Ranking(take(hits, hits["rank"] < (metric.cap or np.inf)), len(names))
        return Mean(track_of(capped, track.positives, protocol, metric.size, places).recall)

    metrics = {
        name: mean(metric)
        for name, metric in protocol.metrics.items()
        if wanted is None or name in wanted
    }
    return RankedSummariser(metrics, wanted, tracks[0], names)


def track_of(
    ranking: Ranking, objects: Tally, protocol: Protocol, size: int = 0, places: slice = slice(None)
) -> Track:
    """One size range at some thresholds. A detection outside it counts only if it is a hit."""
    table, width = ranking.predictions, len(protocol.thresholds)
    return Track(
        ranking,
        objects,
        protocol.grid,
        table["hit"],
        (table["sizes"] >> size & 1).view(np.bool_),
        table["absorbed"],
        range(size * width, (size + 1) * width)[places],
        protocol.counts_classes_without_objects,
    )


def main_track(evidence: Evidence, protocol: Protocol) -> Track:
    """Objects of all sizes, at every threshold."""
    objects = objects_of(evidence)
    return track_of(Ranking(evidence.tables["detections"], objects.classes), objects, protocol)


def objects_of(evidence: Evidence, size: int = 0) -> Tally:
    """Counts the objects that must be found in a size range."""
    table = evidence.tables["objects"]
    return Tally(table, len(evidence.constants["class_names"]), table["sizes"] >> size & 1)


def required_objects(evidence: Evidence, size: int = 0) -> tuple[NDArray[Any], NDArray[Any]]:
    """The label and the sample of each of those objects."""
    table = evidence.tables["objects"]
    rows = table["sizes"] >> size & 1 == 1
    return table["label"][rows], table["sample"][rows]


def classes_of(evidence: Evidence, metric: Metric) -> Index | None:
    """The labels that a metric averages over, or None for all."""
    if metric.group is None:
        return None
    return np.flatnonzero([group == metric.group for group in evidence.constants["class_groups"]])


def average_of(protocol: Protocol) -> Callable[[Floats], float | None]:
    """How a protocol averages the classes' values that are not NaN."""
    return _added_one_by_one if protocol.single else mean_of_defined


def _added_one_by_one(values: Floats) -> float | None:
    """In float32, the order of the additions shows in the last digits."""
    kept = values[~np.isnan(values)]
    return float(np.cumsum(kept)[-1] / np.float32(kept.size)) if kept.size else None


def official(evidence: Evidence, protocol: Protocol, metric: str) -> float | None:
    """One metric under weights of one."""
    return summariser(evidence, protocol, [metric])(evidence.ones()).metrics[metric]
