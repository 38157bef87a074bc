"""AP at IoU 0.5 after an oracle mends one type of error. Nothing is matched again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from snellen.core.evidence import Evidence, Metrics, take
from snellen.engines.detection.detail import CLS, IGNORED, LOC, OUTCOMES, TP, targets, unfound
from snellen.engines.detection.protocol import Protocol
from snellen.engines.detection.summary import average_of, objects_of
from snellen.engines.ranked.fixes import (
    ALL_FALSE_NEGATIVES,
    ALL_FALSE_POSITIVES,
    NO_FIX,
    Fix,
    apply_fixes,
)
from snellen.engines.ranked.tracks import Ranking, Track
from snellen.metrics.arrays import Index
from snellen.metrics.average_precision import rank
from snellen.metrics.grouping import is_first

_MISSED = Fix("miss", "Missed")
_FIXES = (
    NO_FIX,
    *(Fix(name, name, kind) for kind, name in enumerate(OUTCOMES) if kind not in (TP, IGNORED)),
    _MISSED,
    ALL_FALSE_POSITIVES,
    ALL_FALSE_NEGATIVES,
)


def after_each_fix(evidence: Evidence, protocol: Protocol) -> Metrics:
    """Give AP50 as it is (`none`) and after each fix alone.

    - `cls`, `loc`: of such errors that aim at an object which nothing found, the best-scoring
      becomes its hit if it is of the type being fixed. The type's other errors are deleted.
    - `both`, `dupe`, `bkg`: those errors are deleted; `fp` deletes errors of every type.
    - `miss`: the objects that no `cls` or `loc` error aims at stop counting; `fn`: all unfound.
    """
    objects, detections = evidence.tables["objects"], evidence.tables["detections"]
    outcome, target, positives = detections["outcome"], targets(evidence), objects_of(evidence)
    table = {name: detections[name] for name in ("sample", "label", "score")}
    table |= {"type": outcome, "row": np.arange(len(outcome))}
    ranking, spurious = Ranking(table, positives.classes), protocol.counts_classes_without_objects
    plain = Track(ranking, positives, protocol.grid, outcome == TP, outcome != IGNORED)
    rows = _rescuers(evidence, target)
    rescues = take(table, rows) | {"label": objects["label"][target[rows]]}
    required = objects["sizes"] & 1 == 1
    kept = {
        _MISSED: required & ~unfound(evidence, CLS, LOC),
        ALL_FALSE_NEGATIVES: required & ~unfound(evidence),
    }
    fixed = apply_fixes(replace(plain, counts_spurious=spurious), _FIXES, rescues, kept)
    return {fix.name: average_of(protocol)(track()) for fix, track in fixed}


def _rescuers(evidence: Evidence, target: Index) -> Index:
    """For each unfound object, the best-scoring `cls` or `loc` error that aims at it."""
    detections = evidence.tables["detections"]
    rows = np.flatnonzero(np.isin(detections["outcome"], (CLS, LOC)))
    rows = rows[unfound(evidence)[target[rows]]]
    rows = rows[rank(target[rows], detections["score"][rows])]
    return rows[is_first(target[rows])]
