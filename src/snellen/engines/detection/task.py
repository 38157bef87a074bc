"""Objects and detections in one protocol's terms, ready to match, whole or in parts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Columns, take
from snellen.core.signature import Setup
from snellen.datasets.records import Instances
from snellen.engines.detection.protocol import Rules


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    """Here `image` indexes `samples`, and `category` indexes `classes`.

    Boxes are x, y, width, height in pixels; under the tflite protocol, float32 corners as
    fractions of the image.
    """

    setup: Setup
    samples: Columns  # id, position and file, in the order that breaks ties
    classes: Mapping[int, str]  # by ascending id; the names are distinct
    objects: Instances
    detections: Instances

    @property
    def rules(self) -> Rules:
        """How to match."""
        return Rules.of(self.setup)

    def select(self, keep: NDArray[np.bool_]) -> Task:
        """Keep the marked images."""
        renumbered = np.where(keep, np.cumsum(keep, dtype=np.int32) - 1, -1)
        objects, detections = (
            renumber(renumbered, rows) for rows in (self.objects, self.detections)
        )
        return Task(self.setup, take(self.samples, keep), self.classes, objects, detections)


def renumber(samples: NDArray[np.int32], rows: Instances) -> Instances:
    """Renumber the rows' images, and drop the rows of those that become -1."""
    moved = replace(rows, image=samples[rows.image])
    return moved if moved.image.min(initial=0) >= 0 else moved.take(moved.image >= 0)
