"""The record that tells the engine how to match and what to average."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Floats
from snellen.metrics.average_precision import Grid
from snellen.metrics.keypoints import PERSON_SIGMAS

Bits: TypeAlias = NDArray[np.uint64]
"""One bit for each setting, which is a size range together with a threshold.

With ten thresholds, bit 23 stands for size range 2 at threshold 3.
"""

SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_GRID = Grid(np.linspace(0, 1, 101))


@dataclass(frozen=True, slots=True)
class Metric:
    """A mean over classes and thresholds, of AP or of recall."""

    thresholds: range  # places in `Protocol.thresholds`
    size: int = 0  # a place in `Protocol.sizes`
    recall: bool = False
    cap: int | None = None  # for recall: count only the best so many of an image and class


@dataclass(frozen=True, slots=True, eq=False)
class Protocol:
    """Everything in which two sets of detection rules differ."""

    title: str  # of the main table
    metrics: Mapping[str, Metric]  # in the order in which they are printed
    headline: tuple[str, ...]  # the metric that ranks models comes first
    # Ascending. A match needs at least this overlap.
    thresholds: Floats = field(default_factory=lambda: np.linspace(0.5, 0.95, 10))
    grid: Grid | None = _GRID  # where precision is read; None takes the whole area under the curve
    iou_type: Literal["bbox", "segm", "keypoints"] = "bbox"
    sigmas: Floats = field(default_factory=PERSON_SIGMAS.copy)
    # Ranges of area by name, with both ends included. The first one holds all sizes.
    sizes: Mapping[str, tuple[float, float]] = field(
        default_factory=lambda: {"all": (-np.inf, np.inf)}
    )
    cap: int | None = None  # on the detections of one image and class
    last_object_wins: bool = False  # among objects that a detection overlaps equally
    counts_classes_without_objects: bool = False  # with AP 0, if they have detections
    single: bool = False  # arithmetic is float32, on corners given as fractions of the image

    @property
    def main(self) -> str:
        """The metric that ranks models."""
        return self.headline[0]

    @property
    def overlap_name(self) -> str:
        """What the thresholds apply to."""
        return "OKS" if self.iou_type == "keypoints" else "IoU"

    def size_flags(self, areas: NDArray[np.floating[Any]]) -> NDArray[np.uint8]:
        """Bit i says whether an area lies in range i."""
        flags = np.zeros(len(areas), np.uint8)
        for place, (low, high) in enumerate(self.sizes.values()):
            flags |= ((areas >= low) & (areas <= high)).view(np.uint8) << place
        return flags

    def settings_of_sizes(self, flags: NDArray[np.uint8]) -> Bits:
        """Widen `size_flags` to all thresholds of each range."""
        ranges, width = range(len(self.sizes)), len(self.thresholds)
        table = [
            sum(2**width - 1 << width * size for size in ranges if value >> size & 1)
            for value in range(2 ** len(ranges))
        ]
        return np.array(table, np.uint64)[flags]

    def settings_of_overlaps(self, overlaps: NDArray[np.floating[Any]]) -> Bits:
        """The settings under which each overlap is enough."""
        width = len(self.thresholds)
        each_size = sum(1 << width * size for size in range(len(self.sizes)))
        table = np.array([(2**met - 1) * each_size for met in range(width + 1)], np.uint64)
        return table[np.searchsorted(self.thresholds, overlaps, "right")]


def usual_metrics(sizes: Iterable[str], *, recall: bool = False) -> dict[str, Metric]:
    """`AP`, `AP50`, `AP75`, `APs`, ... over the ten default thresholds, or else `AR`, ..."""
    parts = {"": (range(10), 0), "50": (range(1), 0), "75": (range(5, 6), 0)}
    parts |= {name[0]: (range(10), size) for size, name in enumerate(sizes) if size}
    return {f"A{'R' if recall else 'P'}{key}": Metric(*parts[key], recall) for key in parts}
