"""What the galleries draw of triplets, with each human box linked to its object's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from snellen.benchmarks.hoi.fixes import FIXES
from snellen.benchmarks.hoi.outcomes import Type
from snellen.core.evidence import Columns, Evidence
from snellen.core.views import Example, Gallery, Role, Shape
from snellen.engines.ranked.fixes import Fix
from snellen.engines.ranked.galleries import Album, rows_in
from snellen.metrics.arrays import Flags, Index

_Rows = Iterable[int]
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
        yield from _HoiAlbum(evidence, limit).galleries()


class _HoiAlbum(Album):
    def __init__(self, evidence: Evidence, limit: int) -> None:
        super().__init__(evidence, evidence.constants["classes"], limit)
        self._truths, self._drawn = evidence.tables["truths"], evidence.tables["drawn"]
        self._unfound, self._wrong = self._truths["matched_by"] < 0, _is_wrong(self._drawn["type"])

    def galleries(self) -> Iterator[Gallery]:
        truths, drawn = self._truths, self._drawn
        triplets = np.bincount(truths["sample"], minlength=len(self.evidence))
        yield self.worst(triplets * (self.evidence.samples["score"] < 1))
        yield from (one for one in map(self._mended_by, FIXES[1:]) if one.total)
        false = self._wrong & np.isin(drawn["label"], truths["label"])
        yield from self.by_class((truths, self._unfound), (drawn, false))

    def overview(self, sample: int, label: int | None) -> Example:
        truths, guesses = (rows_in(table, sample, label) for table in (self._truths, self._drawn))
        unfound, wrong = self._unfound[truths], guesses[self._wrong[guesses]]
        if label is not None:
            return self._false_positive(wrong[0]) if len(wrong) else self._miss(truths[unfound][0])
        shown = truths[np.argsort(~unfound, kind="stable")]
        score = self.evidence.samples["score"][sample]
        why = f"found {np.count_nonzero(~unfound)} of {len(truths)} triplets; score {score:.2f}"
        return self._example(sample, shown[:_SHAPES], guesses[:_SHAPES], why)

    def _mended_by(self, fix: Fix) -> Gallery:
        types, drawn = self.evidence.tables["predictions"]["type"], self._drawn
        if fix.mends is None and fix.name != "fp":
            every = self._unfound if fix.name == "fn" else self._truths["missed"]
            examples = self.errors(self._truths, every, np.zeros(len(every)), self._miss)
        else:
            every = _is_wrong(types) if fix.mends is None else types == fix.mends
            marked = self._wrong if fix.mends is None else drawn["type"] == fix.mends
            examples = self.errors(drawn, marked, drawn["score"], self._false_positive)
        return Gallery("error", fix.title, int(every.sum()), examples)

    def _false_positive(self, row: int) -> Example:
        image = int(self._drawn["sample"][row])
        truths = _nearest(self._truths, image, self._drawn["boxes"][row])[:_SHAPES]
        return self._example(image, truths, [row], _WHY[self._drawn["type"][row]])

    def _miss(self, row: int) -> Example:
        image = int(self._truths["sample"][row])
        guesses = _nearest(self._drawn, image, self._truths["boxes"][row])[:1]
        return self._example(image, [row], guesses, "no prediction found this triplet")

    def _example(self, image: int, truths: _Rows, guesses: _Rows, why: str) -> Example:
        true = [self._shape("truth", self._truths, row) for row in truths]
        predicted = [self._shape("prediction", self._drawn, row) for row in guesses]
        facts = {
            "truth": "; ".join(shape.label for shape in true) or "no interaction",
            "prediction": "; ".join(shape.label for shape in predicted) or "none",
            "why": why,
        }
        return self.example(image, facts, [*true, *predicted])

    def _shape(self, role: Role, table: Columns, row: int) -> Shape:
        boxes = table["boxes"][row].tolist()
        has_object = boxes[6] > boxes[4] + 0.5  # not NaN, zeros or UPT's placeholder
        return Shape(role, self.caption(table, row), boxes[:4], boxes[4:] if has_object else None)


def _nearest(table: Columns, image: int, boxes: np.ndarray) -> Index:
    rows = rows_in(table, image)
    distance = np.abs(np.nan_to_num(table["boxes"][rows] - boxes)).sum(axis=1)
    return rows[np.argsort(distance, kind="stable")]


def _is_wrong(types: np.ndarray) -> Flags:
    return np.asarray((types != Type.TP) & (types != Type.IGNORED))
