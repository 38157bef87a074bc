"""What every kind of detection head gives, and what it is recognised from."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from snellen.runners.backends.base import Outputs, Tensor
from snellen.runners.backends.card import ModelCard
from snellen.runners.detection.options import DetectorOptions, HeadName

MOST_QUERIES = 1500  # of a DETR; the smallest SSDs have more anchors than this


@dataclass(frozen=True, slots=True, eq=False)
class ImageDetections:
    """One image's detections."""

    corners: NDArray[np.float32]  # (detections, 4): left, top, right, bottom, as fractions
    score: NDArray[np.float32]
    index: NDArray[np.int64]  # the model's own class index, from 0
    masks: NDArray[np.float32] | None = None  # (detections, h, w): probabilities over the input

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> ImageDetections:
        masks = None if self.masks is None else self.masks[rows]
        return ImageDetections(self.corners[rows], self.score[rows], self.index[rows], masks)


class HeadError(Exception):
    """The outputs are not what the head needs. The caller adds the model and the image."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """What is known of a model after one run on noise."""

    tensors: Sequence[Tensor]  # the outputs
    sample: Outputs  # their values on the noise
    size: tuple[int, int]  # of the input
    channels_last: bool  # likewise
    class_counts: Collection[int]  # those that the labels allow; empty without labels
    card: ModelCard
    from_tensorflow: bool  # its finished boxes are then an SSD's, unless their names say otherwise
    how: DetectorOptions

    def refuse_nms_iou(self) -> None:
        """For a head that has nothing to suppress."""
        if self.how.nms_iou is not None:
            raise HeadError("suppresses overlaps by itself", "leave out --nms-iou")


class Head(Protocol):
    """Reads one image's outputs as detections, in fractions of the model's input."""

    @property
    def name(self) -> HeadName:
        """The kind of head."""

    @property
    def classes(self) -> int | None:
        """How many classes the model has, if the shape of its output tells."""

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> ImageDetections:
        """`size` is the input's width and height. Raises `HeadError`."""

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


def sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Logits as probabilities."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-80, 80))), np.float32)


def from_centres(boxes: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn rows of centre and size into corners."""
    centre, half = boxes[:, :2], boxes[:, 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=1)


def chosen_rows(
    score: NDArray[Any], min_score: float | None, limit: int | None
) -> NDArray[np.intp]:
    """The rows that score above `min_score`, and the best `limit` of those, in their order."""
    rows = np.flatnonzero(score > (-np.inf if min_score is None else min_score))
    return rows if limit is None else rows[np.sort(np.argsort(-score[rows], kind="stable")[:limit])]


def select(found: ImageDetections, min_score: float | None, limit: int | None) -> ImageDetections:
    """Keep the `chosen_rows`."""
    return found[chosen_rows(found.score, min_score, limit)]
