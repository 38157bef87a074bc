"""Boxes, pairs and triplets as columns. Boxes are x1, y1, x2, y2 in pixels, both ends included."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Flags, Floats, Index, Integers
from snellen.metrics.grouping import pairs_with_equal_keys, place_in_run, stable_order
from snellen.metrics.overlap import iou

Overlap: TypeAlias = Callable[[Floats, Floats], Floats]
MATCH = 0.5
"""Two boxes match at this IoU or above."""


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """Columns of equal length. Once joined to the truth, rows are sorted by `image`."""

    image: Integers  # (n,), indexes the truth's images

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: NDArray[Any]) -> Self:
        """Pick rows, by index or by mark."""
        if rows.dtype == np.bool_:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return replace(self, **{k: v.take(rows, axis=0) for k, v in self._columns().items()})

    def within(self, images: range) -> Self:
        """The rows of these images, which are numbered from 0 again."""
        rows = slice(*np.searchsorted(self.image, [images.start, images.stop]).tolist())
        columns = {name: column[rows] for name, column in self._columns().items()}
        return replace(self, **columns | {"image": self.image[rows] - images.start})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack parts."""
        if len(parts) == 1:
            return parts[0]
        columns = [part._columns() for part in parts]
        return cls(**{name: np.concatenate([one[name] for one in columns]) for name in columns[0]})

    def by_image(self) -> Self:
        """Sort by image, keeping the order within each. Rows of image -1 are dropped."""
        if len(self) and self.image[0] >= 0 and np.all(self.image[1:] >= self.image[:-1]):
            return self
        return self.take(stable_order(self.image + 1)[np.count_nonzero(self.image < 0) :])

    def _columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True, slots=True, eq=False)
class Boxes(Rows):
    """Annotated boxes, whether or not they take part in an interaction."""

    kind: Integers  # (n,), the object class
    box: Floats  # (n, 4)


@dataclass(frozen=True, slots=True, eq=False)
class BoxPairs(Rows):
    """A human box and an object box, without a verb."""

    human: Floats  # (n, 4)
    thing: Floats  # (n, 4)
    kind: Integers  # (n,), the object class; 0 where classes play no part
    score: Floats  # (n,), the best score over real verbs, or NaN


@dataclass(frozen=True, slots=True, eq=False)
class Triplets(Rows):
    """A human box, an object box and what the one does to the other."""

    human: Floats  # (n, 4)
    thing: Floats  # (n, 4); NaN where there is no object
    label: Integers  # (n,), the class that AP is computed for; -1 if the data set has no such class


@dataclass(frozen=True, slots=True, eq=False)
class TrueTriplets(Triplets):
    """Triplets from the labels, in the file's order."""

    pair: Integers  # (n,), equal for triplets on the same two annotated boxes


@dataclass(frozen=True, slots=True, eq=False)
class Guesses(Triplets):
    """Predicted triplets. Matching takes them by image, then by falling score."""

    score: Floats  # (n,)
    action_score: Floats  # (n,), the verb's own probability, or NaN
    row: Integers  # (n,), the place in the file, among the records of its image


def among_best(image: Integers, limit: int) -> Flags:
    """Mark the first `limit` rows of each image."""
    return place_in_run(image) < limit


def keyed(image: Integers, label: Integers) -> NDArray[np.int64]:
    """One integer for an image and a class."""
    return (image.astype(np.int64) << 16) + label


def pixel_iou(a: Floats, b: Floats) -> Floats:
    """IoU as the official evaluators of both data sets have it."""
    return iou(a, b, pad=1)


def wide_iou(a: Floats, b: Floats) -> Floats:
    """IoU as QPIC and Diag-HOI have it: an overlap one pixel wide or high counts as none."""
    sides = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])
    return np.where((sides[:, 0] > 0) & (sides[:, 1] > 0), iou(a, b, pad=1), 0)


def overlaps(overlap: Overlap, a: Floats, a_rows: Index, b: Floats, b_rows: Index) -> Floats:
    """The overlap of the given rows of two tables of boxes."""
    return overlap(a.take(a_rows, axis=0), b.take(b_rows, axis=0))


def matches_any(overlap: Overlap, asked: Boxes, annotated: Boxes) -> Flags:
    """Say for each box whether it matches an annotated box of its image and its class."""
    order = stable_order(annotated.image, annotated.kind)
    keys = keyed(annotated.image, annotated.kind)[order]
    found = np.zeros(len(asked), np.bool_)
    for ours, rows in pairs_with_equal_keys(keyed(asked.image, asked.kind), keys):
        found[ours[overlaps(overlap, asked.box, ours, annotated.box, order[rows]) >= MATCH]] = True
    return found
