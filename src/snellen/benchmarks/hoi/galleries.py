"""The images behind the numbers, with each human box linked to its object's."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from snellen.benchmarks.hoi.fixes import FIXES
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.tracks import HoiClasses
from snellen.core.evidence import Columns, Evidence
from snellen.core.views import Example, Gallery, Picture, Role, Shape
from snellen.metrics.arrays import Flags, Index

_SHAPES = 3  # of each role in one picture
_WHY = {
    Type.TP: "right",
    Type.DUPLICATE: "a better prediction already found this triplet",
    Type.ACTION: "the boxes are right and the verb is wrong",
    Type.ASSOCIATION: "each box is right, but these two do not interact",
    Type.OBJECT: "the object's box or class is wrong",
    Type.HUMAN: "the human's box is wrong",
    Type.BOTH: "both boxes are wrong",
    Type.IGNORED: "ignored: the nearest person has no labels",
}


def galleries(evidence: Evidence, limit: int) -> Iterator[Gallery]:
    """The worst images, then the failures of each error type and of each class."""
    if "drawn" in evidence.tables:
        album = _Album(evidence, limit)
        yield album.worst()
        yield from (gallery for gallery in album.by_error() if gallery.total)
        yield from (gallery for gallery in album.by_class() if gallery.total)


class _Album:
    def __init__(self, evidence: Evidence, limit: int) -> None:
        self._evidence, self._limit = evidence, limit
        self._names = HoiClasses.of(evidence).names
        self._truths, self._drawn = evidence.tables["truths"], evidence.tables["drawn"]
        self._types = evidence.tables["predictions"]["type"]
        self._unfound = self._truths["matched_by"] < 0
        wrong = np.flatnonzero(_is_wrong(self._drawn["type"]))
        self._wrong = wrong[np.argsort(-self._drawn["score"][wrong], kind="stable")]
        images = np.arange(len(evidence) + 1)
        self._truth_starts = np.searchsorted(self._truths["sample"], images).tolist()
        self._drawn_starts = np.searchsorted(self._drawn["sample"], images).tolist()

    def worst(self) -> Gallery:
        scores = self._evidence.samples["score"]
        order = np.lexsort((-np.diff(self._truth_starts), scores))
        failing = order[scores[order] < 1]
        examples = [self._whole_image(image) for image in failing[: self._limit].tolist()]
        return Gallery("worst", "Worst images", len(failing), examples)

    def by_error(self) -> Iterator[Gallery]:
        for fix in FIXES:
            if fix.mends is not None:
                rows = self._wrong[self._drawn["type"][self._wrong] == fix.mends]
                total = int(np.count_nonzero(self._types == fix.mends))
                yield Gallery("error", fix.title, total, self._false_positives(rows))
            elif fix.name == "fp":
                total = int(_is_wrong(self._types).sum())
                yield Gallery("error", fix.title, total, self._false_positives(self._wrong))
            elif fix.name != "none":
                rows = np.flatnonzero(self._unfound if fix.name == "fn" else self._truths["missed"])
                yield Gallery("error", fix.title, len(rows), self._misses(rows))

    def by_class(self) -> Iterator[Gallery]:
        labels = self._evidence.tables["predictions"]["label"]
        wrong = np.bincount(labels[_is_wrong(self._types)], minlength=len(self._names))
        drawn_labels = self._drawn["label"][self._wrong]
        for label in np.unique(self._truths["label"]).tolist():
            misses = np.flatnonzero(self._unfound & (self._truths["label"] == label))
            room = self._limit - min(len(misses), self._limit // 2)
            examples = self._false_positives(self._wrong[drawn_labels == label][:room])
            examples += self._misses(misses[: self._limit - len(examples)])
            yield Gallery("class", self._names[label], int(wrong[label]) + len(misses), examples)

    def _false_positives(self, rows: Index) -> list[Example]:
        return [self._false_positive(row) for row in rows[: self._limit].tolist()]

    def _misses(self, rows: Index) -> list[Example]:
        return [self._miss(row) for row in rows[: self._limit].tolist()]

    def _false_positive(self, row: int) -> Example:
        image = int(self._drawn["sample"][row])
        truths = self._nearest(self._truths, self._truth_starts, image, self._drawn["boxes"][row])
        return self._example(image, truths, [row], _WHY[self._drawn["type"][row]])

    def _miss(self, row: int) -> Example:
        image = int(self._truths["sample"][row])
        guesses = self._nearest(self._drawn, self._drawn_starts, image, self._truths["boxes"][row])
        return self._example(image, [row], guesses[:1], "no prediction found this triplet")

    def _whole_image(self, image: int) -> Example:
        truths = np.arange(*self._truth_starts[image : image + 2])
        unfound = self._unfound[truths]
        shown = truths[np.argsort(~unfound, kind="stable")][:_SHAPES].tolist()
        guesses = list(range(*self._drawn_starts[image : image + 2]))[:_SHAPES]
        score = self._evidence.samples["score"][image]
        why = f"found {np.count_nonzero(~unfound)} of {len(truths)} triplets; score {score:.2f}"
        return self._example(image, shown, guesses, why)

    @staticmethod
    def _nearest(table: Columns, starts: list[int], image: int, boxes: np.ndarray) -> list[int]:
        start, stop = starts[image : image + 2]
        distance = np.abs(np.nan_to_num(table["boxes"][start:stop] - boxes)).sum(axis=1)
        return list((start + np.argsort(distance, kind="stable")[:_SHAPES]).tolist())

    def _example(self, image: int, truths: list[int], guesses: list[int], why: str) -> Example:
        true = [self._shape("truth", self._truths, row) for row in truths]
        predicted = [self._shape("prediction", self._drawn, row) for row in guesses]
        facts = {
            "truth": "; ".join(shape.label for shape in true) or "no interaction",
            "prediction": "; ".join(shape.label for shape in predicted) or "none",
            "why": why,
        }
        samples = self._evidence.samples
        picture = Picture(samples.get("file", samples["id"])[image], [*true, *predicted])
        return Example(samples["id"][image], facts, [picture])

    def _shape(self, role: Role, table: Columns, row: int) -> Shape:
        label = self._names[table["label"][row]]
        if "score" in table:
            label += f" {table['score'][row]:.2f}"
        boxes = table["boxes"][row].tolist()
        has_object = boxes[6] > boxes[4] + 0.5  # not NaN, zeros or UPT's placeholder
        return Shape(role, label, boxes[:4], boxes[4:] if has_object else None)


def _is_wrong(types: np.ndarray) -> Flags:
    return np.asarray((types != Type.TP) & (types != Type.IGNORED))
