"""YOLO heads: one tensor with a row for each candidate box."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.nms import suppress
from snellen.runners.detection.heads import (
    HeadError,
    ImageDetections,
    Outputs,
    check_finite,
    class_indices,
    select,
)
from snellen.runners.detection.options import DetectorOptions, HeadName

MIN_SCORE = 0.01
NMS_IOU = 0.7
MAX_DETECTIONS = 100
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_BEFORE_CLASSES: dict[HeadName, int] = {"yolov8": 4, "yolov5": 5}  # a box; in v5, objectness
_FINISHED_ROW = 6  # a box, a score and a class
_LARGEST_FRACTION = 4  # boxes that reach past this are in pixels
_LARGEST_SCORE = 1.05  # quantisation can overshoot 1


@dataclass(frozen=True, slots=True)
class Yolo:
    """`yolov8` and `yolov5` are raw, with centres and sizes. `yolo-nms` has finished corners."""

    name: HeadName
    output: int  # which of the outputs
    transposed: bool  # whether that is [1, candidates, features]
    classes: int | None
    size: tuple[int, int]  # of the input
    min_score: float
    nms_iou: float | None
    max_detections: int

    def decode(self, outputs: Outputs) -> ImageDetections:
        """Give each candidate its best class, then keep the best that overlap no better one."""
        table = outputs[self.output][0]
        features = table.T if self.transposed else table
        if self.classes is None:
            check_finite(features)
            corners = features[:4].T / self._unit(features[:4])
            found = ImageDetections(corners, features[4], class_indices(np.rint(features[5])))
            return select(found, self.min_score, self.max_detections)
        found = self._candidates(features, self.classes)
        iou = self.nms_iou or 0.0
        return found[
            suppress(found.corners, found.score, found.index, iou=iou, limit=self.max_detections)
        ]

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""
        shown = ("name", "classes", "min_score", "nms_iou", "max_detections")
        return {name: getattr(self, name) for name in shown}

    def _candidates(self, features: NDArray[np.float32], classes: int) -> ImageDetections:
        start = _BEFORE_CLASSES[self.name]
        by_class = features[start : start + classes]
        score = by_class.max(axis=0)
        if self.name == "yolov5":
            score = score * features[4]
        check_finite(features[:4], score)
        if score.max() > _LARGEST_SCORE or score.min() < 1 - _LARGEST_SCORE:
            fix = "export the model with its last sigmoid, or name its kind with --head"
            raise HeadError(f"gave scores from {score.min():g} to {score.max():g}", fix)
        kept = np.flatnonzero(score > self.min_score)
        boxes = features[:4, kept].T / self._unit(features[:2])
        centre, half = boxes[:, :2], boxes[:, 2:] / 2
        corners = np.concatenate([centre - half, centre + half], axis=1)
        return ImageDetections(corners, score[kept], by_class[:, kept].argmax(axis=0))

    def _unit(self, coordinates: NDArray[np.float32]) -> NDArray[np.float32]:
        in_pixels = coordinates.max(initial=0) > _LARGEST_FRACTION
        return np.array(self.size * 2 if in_pixels else [1] * 4, np.float32)


def recognise_yolo(
    sample: Outputs, size: tuple[int, int], class_counts: Collection[int], how: DetectorOptions
) -> Yolo | None:
    """Tell the kind of head from its shape. `class_counts` are those that the labels allow.

    A segmentation model's second output, and its mask coefficients, are passed over.
    """
    ranks = [one.ndim for one in sample]
    if sorted(ranks) not in ([3], [3, 4]):
        return None
    output = ranks.index(3)
    masks = _mask_coefficients(sample[1 - output].shape, size) if len(sample) == 2 else 0
    batch, *sides = sample[output].shape
    layouts = [(False, sides[0] - masks, sides[1]), (True, sides[1] - masks, sides[0])]
    layouts.sort(key=lambda layout: layout[1])  # candidates usually outnumber features
    found = _identify(layouts, size, class_counts, how.head) if batch == 1 else None
    if found is None:
        return None
    name, transposed, features = found
    raw = name in _BEFORE_CLASSES
    if not raw and how.nms_iou is not None:
        raise HeadError("suppresses overlaps by itself", "leave out --nms-iou")
    return Yolo(
        name,
        output,
        transposed,
        features - _BEFORE_CLASSES[name] if raw else None,
        size,
        MIN_SCORE if how.min_score is None else how.min_score,
        NMS_IOU if raw and how.nms_iou is None else how.nms_iou,
        how.max_detections or MAX_DETECTIONS,
    )


def _identify(
    layouts: list[tuple[bool, int, int]],
    size: tuple[int, int],
    class_counts: Collection[int],
    asked: HeadName | None,
) -> tuple[HeadName, bool, int] | None:
    """Apply ever weaker signs to each layout (transposed, features, candidates), until one fits."""
    cells = {sum(-(-size[0] // by) * -(-size[1] // by) for by in one) for one in _STRIDES}
    anchored = {"yolov8": cells, "yolov5": {3 * count for count in cells}}
    raw = [
        (name, transposed, features, candidates)
        for transposed, features, candidates in layouts
        for name, before in _BEFORE_CLASSES.items()
        if features > before and asked in (None, name)
    ]
    finished: list[tuple[HeadName, bool, int, int]] = [
        ("yolo-nms", *layout)
        for layout in layouts
        if layout[:2] == (True, _FINISHED_ROW) and asked in (None, "yolo-nms")
    ]
    on_grid = [one for one in raw if one[3] in anchored[one[0]]]
    labelled = [one for one in raw if one[2] - _BEFORE_CLASSES[one[0]] in class_counts]
    both = [one for one in on_grid if one in labelled]
    for fitting in (both, on_grid, finished, labelled, raw if asked else []):
        if len({one[0] for one in fitting}) > 1:
            raise HeadError("could have a yolov8 head or a yolov5 head", "say which with --head")
        if fitting:
            return fitting[0][:3]
    return None


def _mask_coefficients(prototypes: tuple[int, ...], size: tuple[int, int]) -> int:
    """The channels of the mask prototypes, which are a quarter of the input's size."""
    channels_last = prototypes[1:3] == (size[1] // 4, size[0] // 4)
    return prototypes[3] if channels_last else prototypes[1]
