"""What every kind of detection head gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.runners.detection.options import HeadName

Outputs: TypeAlias = Sequence[NDArray[np.float32]]


@dataclass(frozen=True, slots=True, eq=False)
class ImageDetections:
    """One image's detections."""

    corners: NDArray[np.float32]  # (detections, 4): left, top, right, bottom, as fractions
    score: NDArray[np.float32]
    index: NDArray[np.int64]  # the model's own class index, from 0

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> ImageDetections:
        return ImageDetections(self.corners[rows], self.score[rows], self.index[rows])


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

    def decode(self, outputs: Outputs) -> ImageDetections:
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


def select(found: ImageDetections, min_score: float | None, limit: int | None) -> ImageDetections:
    """Keep scores above `min_score`, and the best `limit` of those, in their order."""
    if min_score is not None:
        found = found[found.score > min_score]
    if limit is not None:
        found = found[np.sort(np.argsort(-found.score, kind="stable")[:limit])]
    return found
