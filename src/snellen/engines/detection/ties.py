"""How far the order of equal scores can move AP."""

from __future__ import annotations

import numpy as np

from snellen.core.evidence import Evidence
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import (
    Ranking,
    counted_classes,
    mean_over,
    required_objects,
)
from snellen.metrics.average_precision import count_positives, rank
from snellen.metrics.grouping import is_first, stable_order


def tie_range(evidence: Evidence, protocol: Protocol) -> dict[str, tuple[float, float]]:
    """The headline APs with each tie's hits put last, and put first. Matches stay as they are."""
    table = evidence.tables["detections"]
    order = rank(table["label"], table["score"])
    tie = np.cumsum(
        is_first(table["label"][order]) | is_first(table["score"][order]), dtype=np.intp
    )
    tied = np.flatnonzero(np.bincount(tie)[tie] > 1)
    hits = table["hit"][order[tied]]
    if not hits.any():
        return {}
    classes = len(evidence.constants["class_ids"])
    positives = count_positives(*required_objects(evidence), classes)
    bounds = np.zeros((2, len(protocol.thresholds), classes), protocol.thresholds.dtype)
    for threshold in range(len(protocol.thresholds)):
        hit = (hits >> np.uint64(threshold) & np.uint64(1)).astype(np.int8)
        for side, key in enumerate((hit, 1 - hit)):
            arranged = order.copy()
            arranged[tied] = order[tied[stable_order(tie[tied], key)]]
            curves = Ranking(table, protocol, classes, arranged).curves(
                0, range(threshold, threshold + 1)
            )
            bounds[side, threshold] = curves.average_precision(protocol.grid, positives)[0]
    extremes = counted_classes(bounds, protocol, np.bincount(table["label"], minlength=classes) > 0)
    ranges = {}
    for name in protocol.headline:
        low, high = (
            mean_over(side[protocol.metrics[name].thresholds], protocol) for side in extremes
        )
        if low is not None and high is not None:
            ranges[name] = (low, high)
    return ranges
