"""The parameters in which the protocols differ."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.signature import Setup
from snellen.metrics.average_precision import Grid
from snellen.metrics.keypoints import PERSON_SIGMAS
from snellen.metrics.matching import Bits

THRESHOLDS = 10
"""IoU 0.50, 0.55, ... 0.95. Bit ``10 * size + threshold`` of an outcome holds one setting."""

_SIZES = {"": (0, 1e10), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, 1e10)}
CAPS = {"bbox": (1, 10, 100), "segm": (1, 10, 100), "keypoints": (20,)}
_COCO_GRID = Grid(np.linspace(0, 1, 101))
_TFLITE_GRID = Grid(np.arange(101, dtype=np.float32), scale=100)


@dataclass(frozen=True, slots=True, eq=False)
class Rules:
    """How to match and average. They follow from a `Setup`, so saved evidence carries them."""

    protocol: str
    iou_type: str
    caps: tuple[int, ...]  # ascending; none under the tflite protocol
    sigmas: NDArray[np.floating[Any]]

    @classmethod
    def of(cls, setup: Setup) -> Rules:
        """Read the rules from a signature's options."""
        options = setup.options
        iou_type = options.get("iou_type", "bbox")
        caps = CAPS[iou_type] if setup.protocol == "coco" else ()
        if "max_dets" in options:
            caps = tuple(map(int, options["max_dets"].split(",")))
        sigmas = np.array(options["sigmas"].split(","), float) if "sigmas" in options else None
        return cls(setup.protocol, iou_type, caps, PERSON_SIGMAS if sigmas is None else sigmas)

    @property
    def is_tflite(self) -> bool:
        """TFLite works in float32, and counts a class that has detections but no objects."""
        return self.protocol == "tflite"

    @property
    def main(self) -> str:
        """The name of the mean over all thresholds."""
        return "mAP" if self.is_tflite else "AP"

    @property
    def thresholds(self) -> NDArray[np.floating[Any]]:
        """The overlaps that a match needs, rounded as each evaluator rounds them."""
        if self.is_tflite:
            return np.float32(0.5) + np.arange(THRESHOLDS, dtype=np.float32) * np.float32(0.05)
        return np.linspace(0.5, 0.95, THRESHOLDS)

    @property
    def grid(self) -> Grid:
        """The 101 recall levels, likewise."""
        return _TFLITE_GRID if self.is_tflite else _COCO_GRID

    @property
    def sizes(self) -> Mapping[str, tuple[float, float]]:
        """Ranges of area, both ends included, by the suffix of their metrics. All sizes first."""
        if self.is_tflite:
            return {"": (-np.inf, np.inf)}
        return {k: v for k, v in _SIZES.items() if k != "s" or self.iou_type != "keypoints"}

    def size_flags(self, areas: NDArray[np.floating[Any]]) -> NDArray[np.uint8]:
        """Bit i says whether an area lies in range i."""
        flags = np.zeros(len(areas), np.uint8)
        for place, (low, high) in enumerate(self.sizes.values()):
            flags |= ((areas >= low) & (areas <= high)).view(np.uint8) << place
        return flags

    def settings_of_sizes(self, flags: NDArray[np.uint8]) -> Bits:
        """Widen `size_flags` to all thresholds of each range."""
        ranges = range(len(self.sizes))
        table = [
            sum(2**THRESHOLDS - 1 << THRESHOLDS * size for size in ranges if value >> size & 1)
            for value in range(2 ** len(ranges))
        ]
        return np.array(table, np.uint64)[flags]

    def settings_of_overlaps(self, overlaps: NDArray[np.floating[Any]]) -> Bits:
        """The settings under which each overlap is enough."""
        each_size = sum(1 << THRESHOLDS * size for size in range(len(self.sizes)))
        table = np.array([(2**met - 1) * each_size for met in range(THRESHOLDS + 1)], np.uint64)
        return table[np.searchsorted(self.thresholds, overlaps, "right")]
