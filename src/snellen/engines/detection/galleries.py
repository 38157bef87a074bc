"""What the galleries draw of objects and detections."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from snellen.core.evidence import Columns, Evidence
from snellen.core.views import Example, Gallery, Role, Shape
from snellen.engines.detection.detail import CLS, IGNORED, LOC, OUTCOMES, TP, targets, unfound
from snellen.engines.detection.diagnosis import ERROR_TYPES
from snellen.engines.detection.operating_point import best_threshold
from snellen.engines.detection.protocol import Protocol
from snellen.engines.ranked.galleries import Album, rows_in
from snellen.metrics.overlap import area

_SHAPES_A_SIDE = 8


def galleries(evidence: Evidence, protocol: Protocol, limit: int) -> Iterator[Gallery]:
    """Open the failures. Crowded pictures show only the detections above the best threshold."""
    return _DetectionAlbum(evidence, protocol, limit).galleries()


class _DetectionAlbum(Album):
    def __init__(self, evidence: Evidence, protocol: Protocol, limit: int) -> None:
        super().__init__(evidence, evidence.constants["class_names"], limit)
        self._objects, self._detections = evidence.tables["objects"], evidence.tables["detections"]
        self._protocol, self._target = protocol, targets(evidence)
        best = best_threshold(evidence)
        self._threshold = best.threshold if best else -np.inf
        outcome = self._detections["outcome"]
        self._kept = (self._detections["score"] >= self._threshold) & (outcome != IGNORED)
        self._false = self._kept & (outcome != TP)
        self._lost = self._objects["sizes"] & 1 == 1
        self._lost[self._target[self._kept & (outcome == TP)]] = False

    def galleries(self) -> Iterator[Gallery]:
        objects, detections = self._objects, self._detections
        samples = np.concatenate([objects["sample"][self._lost], detections["sample"][self._false]])
        yield self.worst(np.bincount(samples, minlength=len(self.evidence)))
        for name, (title, _) in ERROR_TYPES.items():
            if name == "miss":
                marked = unfound(self.evidence, CLS, LOC)
                examples = self.errors(objects, marked, area(objects["box"]), self._miss)
            else:
                marked = detections["outcome"] == OUTCOMES.index(name)
                examples = self.errors(detections, marked, detections["score"], self._error)
            yield Gallery("error", title, int(marked.sum()), examples)
        yield from self.by_class((objects, self._lost), (detections, self._false))

    def overview(self, sample: int, label: int | None) -> Example:
        objects, detections = (rows_in(t, sample, label) for t in (self._objects, self._detections))
        objects = objects[self._objects["sizes"][objects] & 1 == 1]
        detections = detections[self._kept[detections]]
        lost, false = self._lost[objects], self._false[detections]
        facts = {
            "objects": f"{len(objects)}, of which {lost.sum()} not found",
            "false positives": str(false.sum()),
        }
        if np.isfinite(self._threshold):
            facts["at scores from"] = f"{self._threshold:.2f}"
        objects = objects[np.lexsort((-area(self._objects["box"][objects]), ~lost))]
        detections = detections[np.lexsort((-self._detections["score"][detections], ~false))]
        shapes = self._shapes(objects[:_SHAPES_A_SIDE], detections[:_SHAPES_A_SIDE])
        return self.example(sample, facts, shapes)

    def _error(self, row: int) -> Example:
        table, target = self._detections, self._target[row]
        facts = {"prediction": self.caption(table, row)}
        if target >= 0:
            true = self.caption(self._objects, target)
            facts["truth"] = f"{true}, overlap {table['overlap'][row]:.2f}"
        shapes = self._shapes([target] if target >= 0 else [], [row])
        return self.example(table["sample"][row], facts, shapes)

    def _miss(self, row: int) -> Example:
        facts = {"truth": self.caption(self._objects, row), "prediction": "none"}
        return self.example(self._objects["sample"][row], facts, self._shapes([row], []))

    def _shapes(self, objects: Iterable[int], detections: Iterable[int]) -> list[Shape]:
        true = [self._shape("truth", self._objects, row) for row in objects]
        return true + [self._shape("prediction", self._detections, row) for row in detections]

    def _shape(self, role: Role, table: Columns, row: int) -> Shape:
        mask = keypoints = None
        if "mask" in table and table["mask"][row]:
            mask = {"size": table["mask_size"][row].tolist(), "counts": table["mask"][row]}
        if "keypoints" in table:
            points = table["keypoints"][row].copy()
            points[:, 2] = (points[:, 2] > 0) | (role == "prediction")  # OKS uses every point
            keypoints = points.ravel().tolist()
        box, normalised = table["box"][row].tolist(), self._protocol.single
        label = self.caption(table, row)
        return Shape(role, label, box, mask=mask, keypoints=keypoints, normalised=normalised)
