"""The record that tells the engine how to match and what to average."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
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

MAX_THRESHOLDS = 16  # with four size ranges, that fills the 64 bits
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_GRID = Grid(np.linspace(0, 1, 101))


@dataclass(frozen=True, slots=True)
class Metric:
    """A mean over classes and thresholds, of AP or of recall."""

    thresholds: range  # places in `Protocol.thresholds`
    size: int = 0  # a place in `Protocol.sizes`
    recall: bool = False
    cap: int | None = None  # for recall: count only the best so many of an image and class
    group: str | None = None  # only the classes of this group, such as LVIS's rare ones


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
    strict: bool = False  # an overlap must be above a threshold, not just reach it
    pad: int = 0  # 1 if both ends of a box are pixels in it, so that its width is x2 - x1 + 1
    cap: int | None = None  # on the detections of one image and class
    image_cap: int | None = None  # on those of one image, before anything else is left out
    class_cap: int | None = None  # on those of one class in all images, likewise
    # Whether a detection may pass over a taken or exempt object for one that it overlaps less.
    # If not, an exempt object absorbs every detection that overlaps it most.
    second_choice: bool = True
    federated: bool = False  # a class is judged only in the images that were checked for it
    class_agnostic: bool = False  # all classes are taken for one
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

    @property
    def floor(self) -> float:
        """The least overlap that matches at the lowest threshold."""
        lowest = self.thresholds[0]
        return float(np.nextafter(lowest, 2) if self.strict else lowest)

    @property
    def loosest(self) -> str:
        """The lowest threshold in words. Errors are typed and counted at this one."""
        return f"{self.overlap_name} {self.thresholds[0]:.4g}"

    def percent(self, place: int) -> str:
        """A threshold as the names of metrics spell it: ``75`` for 0.75."""
        return f"{100 * float(self.thresholds[place]):.6g}"

    def at(self, thresholds: Sequence[float]) -> Protocol:
        """The same rules at other thresholds, which ascend. Each gets an AP of its own.

        A metric of a threshold that is no longer there, such as `AP75`, stays and is undefined.
        """
        # Equal shapes can round to an overlap just under 1.
        moved = replace(
            self, thresholds=np.minimum(thresholds, 1 - 1e-10).astype(self.thresholds.dtype)
        )
        places = {moved.percent(place): range(place, place + 1) for place in range(len(thresholds))}
        metrics = {self.main: self.metrics[self.main]}
        metrics |= {f"AP{percent}": Metric(place) for percent, place in places.items()}
        for name, metric in self.metrics.items():
            own = places.get(self.percent(metric.thresholds.start), range(0))
            every = len(metric.thresholds) == len(self.thresholds)
            metrics[name] = replace(metric, thresholds=range(len(places)) if every else own)
        headline = tuple(name for name in self.headline if metrics[name].thresholds)
        return replace(moved, metrics=metrics, headline=headline)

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
        return table[np.searchsorted(self.thresholds, overlaps, "left" if self.strict else "right")]


def usual_metrics(sizes: Iterable[str], *, recall: bool = False) -> dict[str, Metric]:
    """`AP`, `AP50`, `AP75`, `APs`, ... over the ten default thresholds, or else `AR`, ..."""
    parts = {"": (range(10), 0), "50": (range(1), 0), "75": (range(5, 6), 0)}
    parts |= {name[0]: (range(10), size) for size, name in enumerate(sizes) if size}
    return {f"A{'R' if recall else 'P'}{key}": Metric(*parts[key], recall) for key in parts}
