"""The heads of Ultralytics' exports: one table with a row for each candidate box."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.nms import suppress
from snellen.runners.backends.base import Outputs
from snellen.runners.detection.heads import (
    MOST_QUERIES,
    HeadError,
    ImageDetections,
    Probe,
    check_finite,
    chosen_rows,
    class_indices,
    from_centres,
    sigmoid,
)
from snellen.runners.detection.options import HeadName

MIN_SCORE = 0.01
NMS_IOU = 0.7
MAX_DETECTIONS = 100
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_BEFORE_CLASSES: dict[HeadName, int] = {"yolov8": 4, "yolov5": 5}  # a box; in v5, objectness
_FINISHED_ROW = 6  # a box, a score and a class
_LARGEST_FRACTION = 4  # boxes that reach past this are in pixels
_QUERIES = 300  # of RT-DETR, and the rows of a YOLO that suppresses overlaps by itself
_KEYPOINT_VALUES = (17 * 3, 17 * 2, 21 * 3, 21 * 2)  # for a body or a hand, with or without v
TASKS = {"pose": "a pose (keypoint)", "obb": "an oriented-box (OBB)", "classify": "a classifier's"}
_LARGEST_SCORE = 1.05  # quantisation can overshoot 1
_ROUNDING = 0.1  # how far a class may lie from a whole number without being a score
_PROTOTYPES = 32  # the usual number


@dataclass(frozen=True, slots=True)
class Yolo:
    """A row is a box, then either a score for each class or one score and a class.

    In a segmentation model the weights of the mask prototypes follow.
    """

    name: HeadName
    output: int  # which of the outputs
    transposed: bool  # whether that is [1, candidates, features]
    first_class: int  # the column; in yolov5, objectness stands before it
    classes: int | None  # None where a row has one score and a class
    min_score: float
    nms_iou: float | None
    max_detections: int
    step: float  # of the output's quantisation, or 0
    channels_last: bool = False  # of the mask prototypes
    is_assumed: bool = False  # its rows could as well be RT-DETR's queries

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> ImageDetections:
        """Give each candidate its best class, then keep the best that overlap no better one."""
        table = outputs[self.output][0]
        features = table.T if self.transposed else table
        score = self._scores(features)
        rows = np.flatnonzero(score > self.min_score)
        has_corners = self.classes is None and self.name != "rt-detr"
        in_pixels = features[: 4 if has_corners else 2].max(initial=0) > _LARGEST_FRACTION
        boxes = features[:4, rows].T / np.array(size * 2 if in_pixels else 1, np.float32)
        if has_corners and _are_centres(boxes):
            fix = "if its boxes are centres and sizes, give --head rt-detr"
            raise HeadError("gave boxes that end before they start", fix)
        if self.classes is None:
            if not _are_whole(features[5, rows], self.step):
                fix = "if its last two values are scores, give --head rt-detr or --head yolov8"
                raise HeadError("gave classes that are not whole numbers", fix)
            index = class_indices(np.rint(features[5, rows]))
        else:
            index = features[self.first_class :][: self.classes, rows].argmax(axis=0)
        found = ImageDetections(boxes if has_corners else from_centres(boxes), score[rows], index)
        if self.nms_iou is None:
            kept = chosen_rows(found.score, None, self.max_detections)
        else:
            limit = self.max_detections
            kept = suppress(found.corners, found.score, index, iou=self.nms_iou, limit=limit)
        if self.name != "yolo-seg":
            return found[kept]
        prototypes = np.moveaxis(outputs[1 - self.output][0], -1 if self.channels_last else 0, 0)
        weights = features[-len(prototypes) :, rows[kept]].T
        check_finite(weights, prototypes)
        return replace(found[kept], masks=sigmoid(np.tensordot(weights, prototypes, 1)))

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""
        shown = ("name", "classes", "min_score", "nms_iou", "max_detections")
        return {name: getattr(self, name) for name in shown}

    def _scores(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.classes is None:
            check_finite(features)
            return np.asarray(features[4])
        score: NDArray[np.float32] = features[self.first_class :][: self.classes].max(axis=0)
        if self.first_class == _BEFORE_CLASSES["yolov5"]:
            score = score * features[4]
        check_finite(features[:4], score)
        if features[2:4].min() < -_ROUNDING - self.step:  # logarithms of sizes, in units of a cell
            fix = "export it with decode_in_inference set, and give --head yolov5"
            raise HeadError("gave boxes of negative size, as a raw YOLOX head does", fix)
        if score.max() > _LARGEST_SCORE or score.min() < 1 - _LARGEST_SCORE:
            fix = (
                "export the model with its last sigmoid, or name its kind with --head; "
                "pose and oriented-box models are not supported"
            )
            raise HeadError(f"gave scores from {score.min():g} to {score.max():g}", fix)
        return score


def recognise_yolo(probe: Probe) -> Yolo | None:
    """Tell the kind of head from its shape.

    If `--head` names a head without masks, a segmentation model gives only its boxes.
    """
    how, sample = probe.how, probe.sample
    ranks = [one.ndim for one in sample]
    if sorted(ranks) not in ([3], [3, 4]) or (how.head == "yolo-seg" and len(ranks) == 1):
        return None
    output = ranks.index(3)
    masks, channels_last = _prototypes(probe, 1 - output) if len(sample) == 2 else (0, False)
    batch, *sides = sample[output].shape
    layouts = [(False, sides[0] - masks, sides[1]), (True, sides[1] - masks, sides[0])]
    layouts.sort(key=lambda layout: layout[1])  # candidates usually outnumber features
    if batch != 1:
        return None
    if not masks and (rt_detr := _rt_detr(probe, sample[output][0])):
        return rt_detr
    asked = None if how.head == "yolo-seg" else how.head
    if asked is None and not masks:
        _refuse_other_tasks(probe, layouts)
    found = _identify(layouts, probe.size, probe.class_counts, asked)
    if found is None:
        return None
    name, transposed, features = found
    by_rows = name == "yolov8" and transposed and not masks
    first = _BEFORE_CLASSES.get(name)
    if first is None:
        probe.refuse_nms_iou()
    return Yolo(
        "yolo-seg" if masks and asked is None else name,
        output,
        transposed,
        first or 4,
        first and features - first,
        MIN_SCORE if how.min_score is None else how.min_score,
        NMS_IOU if first and how.nms_iou is None else how.nms_iou,
        how.max_detections or MAX_DETECTIONS,
        probe.tensors[output].scale,
        channels_last,
        by_rows and _may_be_queries(probe, sample[output][0]),
    )


def _rt_detr(probe: Probe, table: NDArray[np.float32]) -> Yolo | None:
    """RT-DETR's rows have fractional centres, and need no suppression."""
    how, family, (rows, columns) = probe.how, probe.card.family, table.shape
    step = probe.tensors[0].scale
    finished = columns == _FINISHED_ROW and _are_whole(table[:, 5], step, 0)
    if how.head is None and not family:
        if columns == _FINISHED_ROW and (finished or rows == _QUERIES):  # as yolo-nms has too
            filled, scoring = table[:, 4:].any(axis=1), table[:, 4] > MIN_SCORE
            shaped = _are_centres(table[filled, :4]) or _are_centres(table[scoring, :4], 0.1)
        else:
            shaped = rows == _QUERIES and 4 < columns < rows
        on_grid = any(rows in one for one in _anchors(probe.size).values())
        if not shaped or on_grid or table[:, :4].max() > _LARGEST_FRACTION:
            return None
    elif (how.head or family) != "rt-detr" or columns <= 4:
        return None
    probe.refuse_nms_iou()
    if not finished and columns > _FINISHED_ROW:
        _refuse_other_tasks(probe, [(True, columns, rows)])
    least = MIN_SCORE if how.min_score is None else how.min_score
    classes = None if finished else columns - 4
    limit = how.max_detections or MAX_DETECTIONS
    return Yolo("rt-detr", 0, True, 4, classes, least, None, limit, step)


def _may_be_queries(probe: Probe, table: NDArray[np.float32]) -> bool:
    """Whether only the labels say that this is a YOLO's table, though they fit RT-DETR's too."""
    if probe.how.head or probe.card.family or len(table) in _anchors(probe.size)["yolov8"]:
        return False
    return len(table) <= MOST_QUERIES and bool(table[:, :4].max() <= _LARGEST_FRACTION)


def _are_whole(values: NDArray[np.float32], step: float, slack: float = _ROUNDING) -> bool:
    """A quantised class is only near a whole number."""
    return np.allclose(values, values.round(), rtol=0, atol=0.501 * step + slack)


def _are_centres(boxes: NDArray[np.float32], share: float = 0.25) -> bool:
    """Read as corners, centres and sizes mostly give boxes that end before they start."""
    return bool((boxes[:, 2:] < boxes[:, :2] - 0.02).any(axis=1).sum() > share * len(boxes))


def other_task(task: str, verb: str) -> HeadError:
    """Refuse one of `TASKS`."""
    fix = (
        "give a detection or segmentation model, or score its own predictions with `snellen score`"
    )
    return HeadError(f"{verb} {TASKS[task]} head, which is not supported", fix)


def _refuse_other_tasks(probe: Probe, layouts: list[tuple[bool, int, int]]) -> None:
    """Know a pose or an oriented-box head by how many values its rows have beyond the classes."""
    counts, anchors = probe.class_counts, _anchors(probe.size)
    on_grid = [one for one in layouts if one[2] in anchors["yolov8"] | anchors["yolov5"]]
    _, features, candidates = (on_grid or layouts)[0]
    before = 5 if candidates in anchors["yolov5"] else 4
    classes = (
        {features - before} if on_grid or candidates == _QUERIES else {features - 4, features - 5}
    )
    finished = features == _FINISHED_ROW and not on_grid
    if probe.card.task or probe.how.head or finished or classes & set(counts):
        return
    extra = {features - before - count for count in counts or [1]}
    if candidates == _QUERIES:
        extra.add(features - _FINISHED_ROW)
    if extra & set(_KEYPOINT_VALUES if counts else _KEYPOINT_VALUES[:1]):
        raise other_task("pose", "has the shape of")
    if 1 in extra and counts:
        error = other_task("obb", "has one value more than its labels explain, as has")
        raise HeadError(error.problem, f"if the labels lack a class, add it; else {error.fix}")


def _anchors(size: tuple[int, int]) -> dict[str, set[int]]:
    """How many candidates each raw head may have, on an input of this size."""
    cells = {sum(-(-size[0] // by) * -(-size[1] // by) for by in one) for one in _STRIDES}
    return {"yolov8": cells, "yolov5": {3 * count for count in cells}}


def _identify(
    layouts: list[tuple[bool, int, int]],
    size: tuple[int, int],
    class_counts: Collection[int],
    asked: HeadName | None,
) -> tuple[HeadName, bool, int] | None:
    """Apply ever weaker signs to each layout (transposed, features, candidates), until one fits."""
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
    on_grid = [one for one in raw if one[3] in _anchors(size)[one[0]]]
    labelled = [one for one in raw if one[2] - _BEFORE_CLASSES[one[0]] in class_counts]
    both = [one for one in on_grid if one in labelled]
    for fitting in (both, on_grid, finished, labelled, raw if asked else []):
        if len({one[0] for one in fitting}) > 1:
            raise HeadError("could have a yolov8 head or a yolov5 head", "say which with --head")
        if fitting:
            return fitting[0][:3]
    return None


def _prototypes(probe: Probe, output: int) -> tuple[int, bool]:
    """How many mask prototypes there are, and whether they lie along the last axis.

    Ever weaker signs decide. On a 128x128 input they are 32x32x32, and only the last one can.
    """
    (width, height), sides = probe.size, probe.sample[output].shape[1:]

    def signs(last: bool) -> tuple[bool, ...]:
        count, down, across = (sides[2], *sides[:2]) if last else sides
        is_quarter = (across, down) == (width // 4, height // 4)
        in_proportion = abs(across * height - down * width) < max(width, height)
        return is_quarter, in_proportion, count == _PROTOTYPES, last == probe.channels_last

    last = signs(True) > signs(False)
    return sides[2 if last else 0], last
