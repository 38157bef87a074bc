"""AP at IoU 0.5 after an oracle mends one type of error. Nothing is matched again."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Evidence, Metrics
from snellen.engines.detection.detail import (
    BKG,
    BOTH,
    CLS,
    DUPE,
    IGNORED,
    LOC,
    TP,
    targets,
    unfound,
)
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import counted_classes, mean_over
from snellen.metrics.arrays import Index
from snellen.metrics.average_precision import PrecisionRecall, rank
from snellen.metrics.grouping import is_first


def after_each_fix(evidence: Evidence, protocol: Protocol) -> Metrics:
    """Give AP50 as it is (`none`) and after each fix alone.

    - `cls`, `loc`: of such errors that aim at an object which nothing found, the best-scoring
      becomes its hit if it is of the type being fixed. The type's other errors are deleted.
    - `both`, `dupe`, `bkg`: those errors are deleted; `fp` deletes errors of every type.
    - `miss`: the objects that no `cls` or `loc` error aims at stop counting; `fn`: all unfound.
    """
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    outcome, target = detections["outcome"], targets(evidence)
    hit, counted, required = outcome == TP, outcome != IGNORED, objects["sizes"] & 1 == 1
    rescuers = _rescuers(evidence, target)
    after = {"none": _ap50(evidence, protocol, detections["label"], hit, counted, required)}
    for name, kind in (("cls", CLS), ("loc", LOC), ("both", BOTH), ("dupe", DUPE), ("bkg", BKG)):
        labels, mended = detections["label"].copy(), hit.copy()
        rows = rescuers[outcome[rescuers] == kind]
        labels[rows], mended[rows] = objects["label"][target[rows]], True
        after[name] = _ap50(
            evidence, protocol, labels, mended, mended | counted & (outcome != kind), required
        )
    others = {
        "miss": (counted, required & ~unfound(evidence, CLS, LOC)),
        "fp": (hit, required),
        "fn": (counted, required & ~unfound(evidence)),
    }
    return after | {
        k: _ap50(evidence, protocol, detections["label"], hit, *v) for k, v in others.items()
    }


def _rescuers(evidence: Evidence, target: Index) -> Index:
    """For each unfound object, the best-scoring `cls` or `loc` error that aims at it."""
    detections = evidence.tables["detections"]
    rows = np.flatnonzero(np.isin(detections["outcome"], (CLS, LOC)))
    rows = rows[unfound(evidence)[target[rows]]]
    rows = rows[rank(target[rows], detections["score"][rows])]
    return rows[is_first(target[rows])]


def _ap50(
    evidence: Evidence,
    protocol: Protocol,
    labels: NDArray[np.int32],
    hit: NDArray[np.bool_],
    kept: NDArray[np.bool_],
    required: NDArray[np.bool_],
) -> float | None:
    classes = len(evidence.constants["class_ids"])
    scores = evidence.tables["detections"]["score"][kept]
    positives = np.bincount(evidence.tables["objects"]["label"][required], minlength=classes)
    curves = PrecisionRecall.of(labels[kept], scores, hit[kept], classes)
    precision = curves.average_precision(protocol.grid, positives.astype(np.float64))
    detected = np.bincount(labels[kept], minlength=classes) > 0
    return mean_over(counted_classes(precision, protocol, detected), protocol)
