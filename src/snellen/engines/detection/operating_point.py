"""Precision and recall of the detections that reach a score threshold, at the loosest overlap.

Overall, they count all classes' detections together, as an application would see them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.batches import Summaries
from snellen.core.evidence import Columns, Evidence, Summary, Weights, defined, take
from snellen.engines.detection.per_image import outcomes
from snellen.engines.detection.summary import required_objects
from snellen.engines.ranked.tracks import share
from snellen.metrics.arrays import Doubles, Floats
from snellen.metrics.grouping import is_first

METRICS = ("precision", "recall", "f1")


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """The outcome of keeping the detections that score at least `threshold`."""

    threshold: float
    kept: int
    right: int
    objects: int

    @property
    def metrics(self) -> dict[str, float | None]:
        """Precision, recall and F1."""
        counts = np.array([self.kept, self.right, self.objects], np.float64)
        return {name: defined(float(value)) for name, value in _ratios(*counts).items()}


def _ratios(kept: Floats, right: Floats, objects: Floats) -> dict[str, NDArray[Any]]:
    """Precision is undefined if nothing is kept, and the others if there is nothing to find."""
    f1 = share(2 * right, (kept + objects) * (objects > 0))
    return {"precision": share(right, kept), "recall": share(right, objects), "f1": f1}


def judged(evidence: Evidence) -> dict[str, NDArray[Any]]:
    """The detections that are right or wrong: `sample`, `label`, `score`, and which, as `right`."""
    hit, wrong = outcomes(evidence)
    table = evidence.tables["detections"]
    columns = {name: table[name] for name in ("sample", "label", "score")}
    return take(columns | {"right": hit}, hit | wrong)


def at_threshold(detections: Columns, objects: int, threshold: float) -> OperatingPoint:
    """Keep those of the `judged` detections that score at least this."""
    right = detections["right"][detections["score"] >= threshold]
    return OperatingPoint(threshold, len(right), int(right.sum()), objects)


def best_threshold(detections: Columns, objects: int) -> OperatingPoint | None:
    """The threshold with the highest F1; of equals, the highest. No threshold splits a tie."""
    scores, right = detections["score"], detections["right"]
    if not right.any():
        return None
    order = np.argsort(scores)[::-1]
    ends = np.flatnonzero(np.roll(is_first(scores[order]), -1))
    f1 = np.cumsum(right[order])[ends] / (ends + 1 + objects)
    return at_threshold(detections, objects, float(scores[order[ends[np.argmax(f1)]]]))


def round_threshold(aim: float, above: float, at_most: float) -> float:
    """Round a threshold as far as it stays between two neighbouring scores."""
    for digits in range(2, 9):
        if above < (rounded := round(aim, digits)) <= at_most:
            return rounded
    return at_most


class ThresholdSummariser:
    """Gives `precision`, `recall` and `f1`, and each of them by class, as ``recall.person``."""

    def __init__(self, evidence: Evidence, wanted: Collection[str] | None = None) -> None:
        found = judged(evidence)
        kept = take(found, found["score"] >= evidence.constants["score_threshold"])
        right = take(kept, kept["right"])
        self._rows = [(one["label"], one["sample"]) for one in (kept, right)]
        self._rows.append(required_objects(evidence))
        self._images, self._names = len(evidence), evidence.constants["class_names"]
        present = np.union1d(self._rows[2][0], found["label"]).tolist()
        # Each metric's place among the columns of `_counts`, of which the last is all classes.
        places = {name: (name, -1) for name in METRICS}
        places |= {f"{n}.{self._names[at]}": (n, at) for n in METRICS for at in present}
        self._places = {k: place for k, place in places.items() if wanted is None or k in wanted}

    def __call__(self, weights: Weights) -> Summary:
        found = self.many(weights[None]).metrics
        return Summary({name: defined(values[0]) for name, values in found.items()})

    def many(self, weights: Weights) -> Summaries:
        """What calling it on each row would give."""
        ratios = _ratios(*(self._counts(*rows, weights) for rows in self._rows))
        return Summaries({k: ratios[name][:, at] for k, (name, at) in self._places.items()})

    def trials(self) -> dict[str, int]:
        """How many detections or objects each metric is a share of."""
        return self._behind(self._rows[0], self._rows[2], distinct=False)

    def sizes(self) -> dict[str, int]:
        """How many images hold those."""
        return self._behind(self._rows[0], self._rows[2], distinct=True)

    def _behind(
        self, kept: tuple[NDArray[Any], ...], objects: tuple[NDArray[Any], ...], distinct: bool
    ) -> dict[str, int]:
        def count(labels: NDArray[Any], samples: NDArray[Any]) -> list[int]:
            # Both tables are ordered by image and then by class.
            new_image = is_first(samples) | (not distinct)
            by_class = np.bincount(labels[new_image | is_first(labels)], None, len(self._names))
            return [*by_class.tolist(), int(new_image.sum())]

        counts = {"precision": count(*kept), "recall": count(*objects), "f1": count(*objects)}
        return {key: counts[name][at] for key, (name, at) in self._places.items()}

    def _counts(self, labels: NDArray[Any], samples: NDArray[Any], weights: Weights) -> Doubles:
        """For each row of weights: the rows of each class, if any is wanted, and then of all."""
        total = weights @ np.bincount(samples, minlength=self._images)
        if all(at < 0 for _, at in self._places.values()):
            return np.asarray(total[:, None], np.float64)
        by_class = [np.bincount(labels, row[samples], len(self._names)) for row in weights]
        return np.column_stack([by_class, total])
