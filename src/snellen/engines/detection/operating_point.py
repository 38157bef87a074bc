"""Precision and recall at one score threshold, over all classes, at IoU 0.5."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Evidence
from snellen.engines.detection.per_image import outcomes
from snellen.engines.detection.summary import required_objects
from snellen.metrics.grouping import is_first


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """The outcome of keeping the detections that score at least `threshold`."""

    threshold: float
    kept: int
    right: int
    objects: int

    @property
    def precision(self) -> float | None:
        """The share of the kept detections that are right."""
        return self.right / self.kept if self.kept else None

    @property
    def recall(self) -> float | None:
        """The share of the objects that they find."""
        return self.right / self.objects if self.objects else None

    @property
    def f1(self) -> float | None:
        """The harmonic mean of the two."""
        return 2 * self.right / (self.kept + self.objects) if self.objects else None


def judged(evidence: Evidence) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The score of each detection that is right or wrong, and which it is."""
    hit, wrong = outcomes(evidence)
    return evidence.tables["detections"]["score"][hit | wrong], hit[hit | wrong]


def at_threshold(evidence: Evidence, threshold: float) -> OperatingPoint:
    """Keep what scores at least this."""
    scores, right = judged(evidence)
    kept = scores >= threshold
    objects = len(required_objects(evidence)[0])
    return OperatingPoint(threshold, int(kept.sum()), int(right[kept].sum()), objects)


def best_threshold(evidence: Evidence) -> OperatingPoint | None:
    """The threshold with the highest F1; of equals, the highest. No threshold splits a tie."""
    scores, right = judged(evidence)
    if not right.any():
        return None
    order = np.argsort(scores)[::-1]
    ends = np.flatnonzero(np.roll(is_first(scores[order]), -1))
    f1 = np.cumsum(right[order])[ends] / (ends + 1 + len(required_objects(evidence)[0]))
    return at_threshold(evidence, float(scores[order[ends[np.argmax(f1)]]]))
