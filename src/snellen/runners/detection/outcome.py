"""What a detector makes of an image, and what a run needs of any detector."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.runners.detection.heads import ImageDetections
from snellen.runners.detection.preprocess import Placement

_ROW = np.dtype([("corners", "<f4", 4), ("score", "<f4"), ("index", "<i4")])


@dataclass(frozen=True, slots=True, eq=False)
class Prepared:
    """An image that is ready for the model."""

    path: Path
    tensor: Any  # an array with a batch axis; for a Python function, the image
    placement: Placement
    size: tuple[int, int]
    microseconds: int


class ImageOutcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one image gave. Journals store this, so its fields must stay."""

    size: tuple[int, int]  # the image's width and height
    rows: bytes  # an array of _ROW
    preprocessing_us: int
    inference_us: int
    postprocessing_us: int
    masks: list[str] | None = None  # a run-length string for each row, of the image's size
    keypoints: list[list[float]] | None = None  # for each row: x, y in pixels and v, repeated

    @property
    def detections(self) -> ImageDetections:
        """The detections, in fractions of the image."""
        rows = np.frombuffer(self.rows, _ROW)
        return ImageDetections(rows["corners"], rows["score"], rows["index"].astype(np.int64))


def pack(corners: NDArray[Any], score: NDArray[Any], index: NDArray[Any]) -> bytes:
    """Make `ImageOutcome.rows`."""
    rows = np.empty(len(corners), _ROW)
    rows["corners"], rows["score"], rows["index"] = corners, score, index
    return rows.tobytes()


class AnyDetector(Protocol):
    """Any number of threads may `prepare` images."""

    def prepare(self, path: Path) -> Prepared:
        """Read an image. Raises `InputError` if it is unreadable."""

    def detect(self, batch: Sequence[Prepared]) -> list[ImageOutcome]:
        """Run the model on images whose tensors have one shape."""

    def describe(self) -> dict[str, Any]:
        """What decides the detections and their latency, as JSON values."""


def microseconds_since(start_ns: int) -> int:
    """The time since `time.perf_counter_ns` gave this."""
    return (time.perf_counter_ns() - start_ns) // 1000
