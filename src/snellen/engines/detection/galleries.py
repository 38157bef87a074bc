"""The images behind the numbers: the worst, and those of each class and each type of error."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, Evidence
from snellen.core.views import Example, Gallery, Picture, Role, Shape
from snellen.engines.detection.detail import CLS, IGNORED, LOC, OUTCOMES, TP, targets, unfound
from snellen.engines.detection.diagnosis import ERROR_TYPES
from snellen.engines.detection.operating_point import best_threshold
from snellen.engines.detection.protocol import Protocol
from snellen.metrics.arrays import Index
from snellen.metrics.grouping import is_first, stable_order
from snellen.metrics.overlap import area

_SHAPES_A_SIDE = 8


def galleries(evidence: Evidence, protocol: Protocol, limit: int) -> Iterator[Gallery]:
    """Open the failures. Crowded pictures show only the detections above the best threshold."""
    scenes = _Scenes(evidence, protocol)
    yield scenes.worst(limit)
    for name, (title, _) in ERROR_TYPES.items():
        yield scenes.missed(title, limit) if name == "miss" else scenes.errors(name, title, limit)
    yield from scenes.by_class(limit)


class _Scenes:
    def __init__(self, evidence: Evidence, protocol: Protocol) -> None:
        self._evidence, self._protocol = evidence, protocol
        self._objects, self._detections = evidence.tables["objects"], evidence.tables["detections"]
        self._names: list[str] = evidence.constants["class_names"]
        self._target, self._unfound = targets(evidence), unfound(evidence)
        best = best_threshold(evidence)
        self._threshold = best.threshold if best else -np.inf
        outcome = self._detections["outcome"]
        self._kept = (self._detections["score"] >= self._threshold) & (outcome != IGNORED)
        self._false = self._kept & (outcome != TP)
        self._lost = self._objects["sizes"] & 1 == 1
        self._lost[self._target[self._kept & (outcome == TP)]] = False

    def worst(self, limit: int) -> Gallery:
        samples = (self._objects["sample"][self._lost], self._detections["sample"][self._false])
        faults = np.bincount(np.concatenate(samples), minlength=len(self._evidence))
        failed = np.flatnonzero(faults)
        scores = np.nan_to_num(self._evidence.samples["score"][failed])
        order = failed[np.lexsort((-faults[failed], scores))]
        examples = [self._overview(sample, None) for sample in order[:limit].tolist()]
        return Gallery("worst", "Worst images", len(failed), examples)

    def by_class(self, limit: int) -> Iterator[Gallery]:
        count = len(self._evidence)
        keys = [
            table["label"][rows].astype(np.int64) * count + table["sample"][rows]
            for table, rows in ((self._objects, self._lost), (self._detections, self._false))
        ]
        groups, faults = np.unique(np.concatenate(keys), return_counts=True)
        labels, samples = np.divmod(groups, max(count, 1))
        order = stable_order(labels, faults.max(initial=0) - faults)
        for rows in np.split(order, np.flatnonzero(is_first(labels)))[1:]:
            label = int(labels[rows[0]])
            examples = [self._overview(sample, label) for sample in samples[rows[:limit]].tolist()]
            yield Gallery("class", self._names[label], len(rows), examples)

    def errors(self, name: str, title: str, limit: int) -> Gallery:
        table = self._detections
        rows = np.flatnonzero(table["outcome"] == OUTCOMES.index(name))
        examples = []
        for row in _one_an_image(rows, table["score"][rows], table["sample"])[:limit].tolist():
            target = self._target[row : row + 1]
            facts = {"prediction": self._caption(row)}
            if target[0] >= 0:
                true = self._names[self._objects["label"][target[0]]]
                facts["truth"] = f"{true}, overlap {table['overlap'][row]:.2f}"
            shapes = self._shapes(target[target >= 0], np.array([row]))
            examples.append(self._example(table["sample"][row], facts, shapes))
        return Gallery("error", title, len(rows), examples)

    def missed(self, title: str, limit: int) -> Gallery:
        table = self._objects
        rows = np.flatnonzero(unfound(self._evidence, CLS, LOC))
        examples = [
            self._example(
                table["sample"][row],
                {"truth": self._names[table["label"][row]], "prediction": "none"},
                self._shapes(np.array([row]), rows[:0]),
            )
            for row in _one_an_image(rows, area(table["box"][rows]), table["sample"])[
                :limit
            ].tolist()
        ]
        return Gallery("error", title, len(rows), examples)

    def _overview(self, sample: int, label: int | None) -> Example:
        objects, detections = (_rows(t, sample, label) for t in (self._objects, self._detections))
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
        return self._example(sample, facts, shapes)

    def _example(self, sample: int, facts: dict[str, str], shapes: list[Shape]) -> Example:
        key, file = (self._evidence.samples[name][sample] for name in ("id", "file"))
        return Example(key, facts, [Picture(file or key, shapes)])

    def _caption(self, row: int) -> str:
        table = self._detections
        return f"{self._names[table['label'][row]]} {table['score'][row]:.2f}"

    def _shapes(self, objects: Index, detections: Index) -> list[Shape]:
        names = (self._names[label] for label in self._objects["label"][objects].tolist())
        return [
            *(
                self._shape("truth", self._objects, *pair)
                for pair in zip(objects, names, strict=True)
            ),
            *(self._shape("prediction", self._detections, r, self._caption(r)) for r in detections),
        ]

    def _shape(self, role: Role, table: Columns, row: int, label: str) -> Shape:
        mask = keypoints = None
        if "mask" in table and table["mask"][row]:
            mask = {"size": table["mask_size"][row].tolist(), "counts": table["mask"][row]}
        if "keypoints" in table:
            points = table["keypoints"][row].copy()
            points[:, 2] = (points[:, 2] > 0) | (role == "prediction")  # OKS uses every point
            keypoints = points.ravel().tolist()
        box, normalised = table["box"][row].tolist(), self._protocol.single
        return Shape(role, label, box, mask=mask, keypoints=keypoints, normalised=normalised)


def _rows(table: Columns, sample: int, label: int | None) -> Index:
    bounds = np.array([sample, sample + 1], table["sample"].dtype)
    rows = np.arange(*np.searchsorted(table["sample"], bounds))
    return rows if label is None else rows[table["label"][rows] == label]


def _one_an_image(rows: Index, merit: NDArray[Any], samples: NDArray[Any]) -> Index:
    """Rows by falling merit, the first of each image only."""
    ranked = rows[np.argsort(-merit, kind="stable")]
    return ranked[np.sort(np.unique(samples[ranked], return_index=True)[1])]
