"""The conventions in which predictions may give their boxes and classes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from snellen.datasets.coco_classes import COCO_IDS
from snellen.metrics.arrays import Floats, Integers
from snellen.metrics.overlap import corners_of

BoxFormat: TypeAlias = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
ClassIds: TypeAlias = Literal["truth", "coco80", "index", "coco91"]

NO_CLASS = -1


@dataclass(frozen=True, slots=True)
class Reading:
    """What the numbers of a predictions file mean."""

    box_format: BoxFormat = "xywh"
    normalised: bool = False
    class_ids: ClassIds = "truth"
    class_offset: int = 0

    def boxes(self, given: Floats) -> Floats:
        """As x, y, width, height, in the file's own unit."""
        if self.box_format == "xywh":
            return given
        if self.box_format == "cxcywh":
            return np.hstack([given[:, :2] - given[:, 2:] / 2, given[:, 2:]])
        corners = self.corners(given)
        return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])

    def corners(self, given: Floats) -> Floats:
        """As x1, y1, x2, y2, in the file's own unit."""
        if self.box_format == "xyxy":
            return given
        return (
            given[:, [1, 0, 3, 2]] if self.box_format == "yxyx" else corners_of(self.boxes(given))
        )

    def categories(self, given: Integers, known: Collection[int]) -> Integers:
        """As the truth's ids; `NO_CLASS` for one that the convention has no place for."""
        shifted = given + self.class_offset if self.class_offset else given
        if self.class_ids == "truth":
            return shifted
        if self.class_ids == "coco91":
            table = dict(zip(COCO_IDS, sorted(known), strict=False))
        else:
            table = dict(enumerate(COCO_IDS if self.class_ids == "coco80" else sorted(known)))
        size = max(table, default=0) + 1
        lookup = np.array([table.get(key, NO_CLASS) for key in range(size + 1)], np.int64)
        return lookup[np.where((shifted >= 0) & (shifted < size), shifted, size)]
