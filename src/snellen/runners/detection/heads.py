"""What every kind of detection head gives, and how the user steers the reading of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Outputs: TypeAlias = Sequence[NDArray[np.float32]]
HeadName: TypeAlias = Literal["ssd", "yolov8", "yolov5", "yolo-nms"]


@dataclass(frozen=True, slots=True)
class Decoding:
    """None means that the model's outputs decide."""

    head: HeadName | None = None
    outputs: tuple[str, ...] | None = None  # an SSD's: the role of each output, in order
    pixel_boxes: bool = False  # an SSD's boxes are in pixels of the input, not fractions
    min_score: float | None = None
    nms_iou: float | None = None
    max_detections: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """One image's detections."""

    corners: NDArray[np.float32]  # (detections, 4): left, top, right, bottom, as fractions
    score: NDArray[np.float32]
    index: NDArray[np.int64]  # the model's own class index, from 0

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Detections:
        return Detections(self.corners[rows], self.score[rows], self.index[rows])


class HeadError(Exception):
    """The outputs are not what the head needs. The caller adds the model and the image."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix


class Head(Protocol):
    """Reads one image's outputs as detections, in fractions of the model's input."""

    @property
    def name(self) -> HeadName:
        """The kind of head."""

    @property
    def classes(self) -> int | None:
        """How many classes the model has, if the shape of its output tells."""

    def decode(self, outputs: Outputs) -> Detections:
        """Raises `HeadError`."""

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""


def check_finite(*arrays: NDArray[np.float32]) -> None:
    """Refuse NaN and infinity, which would otherwise pass for an image without objects."""
    if not all(np.isfinite(array).all() for array in arrays):
        fix = "check the conversion of the model, the normalisation and the delegate"
        raise HeadError("gave NaN or infinity", fix)


def class_indices(values: NDArray[np.float32]) -> NDArray[np.int64]:
    """Truncate class values to indices."""
    return values.clip(-(2**24), 2**24).astype(np.int64)


def select(found: Detections, min_score: float | None, limit: int | None) -> Detections:
    """Keep scores above `min_score`, and the best `limit` of those, in their order."""
    if min_score is not None:
        found = found[found.score > min_score]
    if limit is not None:
        found = found[np.sort(np.argsort(-found.score, kind="stable")[:limit])]
    return found
