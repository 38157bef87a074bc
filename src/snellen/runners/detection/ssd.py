"""Models that end in their own post-processing, with outputs for boxes, classes and scores.

`ssd` is TensorFlow's form: top, left, bottom and right, as fractions. `boxes` is torchvision's:
left, top, right and bottom, in pixels of the input or, if the user names the head, as fractions.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.runners.backends.base import Outputs, Tensor
from snellen.runners.detection.heads import (
    HeadError,
    ImageDetections,
    Probe,
    check_finite,
    class_indices,
    select,
)
from snellen.runners.detection.options import HeadName

_NAME_THEM = "name each output in order, as in --outputs scores,boxes,count,classes"
_TENSORFLOW = re.compile(r"detection_|TFLite_")  # the names in its Object Detection API
_CONVERTED = "StatefulPartitionedCall"  # the name of any output that its converter wrote
_TORCHVISION = re.compile(r"\blabels\b")  # TensorFlow calls them classes
_LARGEST_FRACTION = 4  # boxes that reach past this are in pixels
_SCORES = re.compile(r"score|conf|prob", re.IGNORECASE)
_CLASSES = re.compile(r"class|categor|label", re.IGNORECASE)
# The names that converters give to the scores and the classes.
_CONVENTIONS = (
    ("TFLite_Detection_PostProcess:2", "TFLite_Detection_PostProcess:1"),
    ("StatefulPartitionedCall:1", "StatefulPartitionedCall:2"),
)


@dataclass(frozen=True, slots=True)
class FinishedRows:
    """`roles` names each output in order: boxes, classes, scores, and perhaps count and masks."""

    roles: tuple[str, ...]
    quantised: frozenset[str]  # roles whose whole numbers dequantise only to near one
    pixel_boxes: bool | None  # None if each image's boxes have to show it
    min_score: float | None
    max_detections: int | None
    name: HeadName
    is_assumed: bool  # the model does not say that its boxes start with the top
    classes: None = None

    def decode(self, outputs: Outputs, size: tuple[int, int]) -> ImageDetections:
        """Read the valid rows. Boxes are neither clipped nor suppressed again."""
        by_role = dict(zip(self.roles, outputs, strict=True))
        boxes = by_role["boxes"].reshape(-1, 4)
        for role in self.quantised:
            by_role[role] = np.rint(by_role[role])
        rows = _valid_rows(by_role.get("count"), len(boxes))
        classes, scores = by_role["classes"].ravel()[:rows], by_role["scores"].ravel()[:rows]
        check_finite(boxes[:rows], classes, scores)
        if not _whole(classes) and _whole(scores):
            raise HeadError("gave whole scores and fractional classes", _NAME_THEM)
        order = [1, 0, 3, 2] if self.name == "ssd" else [0, 1, 2, 3]
        in_pixels = self.pixel_boxes
        if in_pixels is None:
            in_pixels = boxes[:rows].max(initial=0) > _LARGEST_FRACTION
        corners = np.divide(boxes[:rows, order], size * 2 if in_pixels else 1, dtype=np.float32)
        masks = by_role.get("masks")
        masks = None if masks is None else masks.reshape(len(boxes), *masks.shape[-2:])[:rows]
        found = ImageDetections(corners, scores, class_indices(classes), masks)
        if self.name == "boxes":  # an output of fixed length is filled up with empty rows
            found = found[(scores > 0) | (corners[:, 2:] > corners[:, :2]).all(axis=1)]
        return select(found, self.min_score, self.max_detections)

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""
        return {
            "name": self.name,
            "outputs": self.roles,
            "pixel_boxes": self.pixel_boxes,
            "min_score": self.min_score,
            "max_detections": self.max_detections,
        }


def recognise_rows(probe: Probe) -> FinishedRows | None:
    """Find each output's role, whatever their order."""
    how, tensors = probe.how, probe.tensors
    unbatched = sum(one.ndim == 1 for one in probe.sample) >= 2 and any(
        one.shape[1:] == (4,) for one in probe.sample
    )
    sample = [one[None] for one in probe.sample] if unbatched else probe.sample
    shapes = _roles_by_shape(sample)
    if how.outputs is not None:
        roles = _checked(tuple(role.replace("labels", "classes") for role in how.outputs), sample)
    elif shapes is None:
        return None
    else:
        first, second = (at for at, role in enumerate(shapes) if role is None)
        scores = _find_scores(first, second, tensors, sample, shapes)
        roles = tuple(
            role or ("scores" if at == scores else "classes") for at, role in enumerate(shapes)
        )
    probe.refuse_nms_iou()
    quantised = frozenset(role for role, one in zip(roles, tensors, strict=True) if _step(one))
    reach = float(sample[roles.index("boxes")].max(initial=0))
    name, is_assumed = (
        (how.head, False) if how.head else _form(probe, reach, "count" in roles, not unbatched)
    )
    pixels: bool | None = how.pixel_boxes or name == "boxes"
    if how.head == "boxes" and not how.pixel_boxes and reach <= _LARGEST_FRACTION:
        pixels = None
    limits = how.min_score, how.max_detections
    return FinishedRows(roles, quantised & {"classes", "count"}, pixels, *limits, name, is_assumed)


def _form(probe: Probe, reach: float, has_count: bool, batched: bool) -> tuple[HeadName, bool]:
    """Tell the two forms apart, and say whether the answer is only likely.

    No value shows whether a box starts with its top or its left, so the model's origin has to.
    `reach` is the largest coordinate on noise.
    """
    names = " ".join(tensor.name for tensor in probe.tensors)
    is_torchvisions, in_pixels = _TORCHVISION.search(names), reach > _LARGEST_FRACTION
    is_converted = (probe.from_tensorflow and batched) or _CONVERTED in names
    is_tensorflows = _TENSORFLOW.search(names) or (is_converted and has_count)
    if probe.how.pixel_boxes:
        return "ssd", False
    if not in_pixels or (probe.from_tensorflow and batched and not is_torchvisions):
        if is_tensorflows and not is_torchvisions:
            return "ssd", False
        return ("ssd", True) if is_converted or reach else ("boxes", False)
    if is_torchvisions or not is_tensorflows:
        return "boxes", False
    fix = "give --head boxes if they are x1, y1, x2, y2, or --pixel-boxes if they start with y1"
    raise HeadError("does not say whether its boxes start with the left or the top", fix)


def _roles_by_shape(sample: Outputs) -> list[str | None] | None:
    """Mark the boxes and the count. The scores and the classes, which look alike, stay None."""
    boxes = [one for one in sample if one.ndim == 3 and one.shape[::2] == (1, 4)]
    if len(boxes) != 1:
        return None
    alike = [at for at, one in enumerate(sample) if one.shape == boxes[0].shape[:2]]
    roles: list[str | None] = [
        None if at in alike else _role(one, boxes[0]) for at, one in enumerate(sample)
    ]
    distinct = len(set(roles)) == len(roles) - 1
    return roles if len(alike) == 2 and "" not in roles and distinct else None


def _role(output: NDArray[np.float32], boxes: NDArray[np.float32]) -> str:
    if output.ndim == 5 and output.shape[:3] == (*boxes.shape[:2], 1):  # as Mask R-CNN has them
        return "masks"
    return "boxes" if output is boxes else "count" if output.size == 1 else ""


def _find_scores(
    first: int, second: int, tensors: Sequence[Tensor], sample: Outputs, roles: list[str | None]
) -> int:
    """Tell the scores from the classes: by their values, else by name, else by position."""
    count = sample[roles.index("count")] if "count" in roles else None
    rows = _valid_rows(count, sample[first].size)
    whole = {at: _whole(sample[at].ravel()[:rows], _step(tensors[at])) for at in (first, second)}
    integers = {at: tensors[at].dtype.kind in "iu" and not tensors[at].scale for at in whole}
    for is_classes in (integers, whole):
        if is_classes[first] != is_classes[second]:
            return first if is_classes[second] else second
    for scores, classes in ((first, second), (second, first)):
        if _named_so(tensors[scores].name, tensors[classes].name):
            return scores
    if roles == ["boxes", None, None, "count"]:
        return second
    if roles == [None, "boxes", "count", None]:  # as TensorFlow 2.6 and later export them
        return first
    raise HeadError(f"does not say whether output {first} or {second} holds the scores", _NAME_THEM)


def _named_so(scores: str, classes: str) -> bool:
    if _SCORES.search(scores) or _SCORES.search(classes):
        return not _SCORES.search(classes)
    if _CLASSES.search(scores) or _CLASSES.search(classes):
        return not _CLASSES.search(scores)
    return (scores.partition(" ")[0], classes.partition(" ")[0]) in _CONVENTIONS


def _checked(roles: tuple[str, ...], sample: Outputs) -> tuple[str, ...]:
    sizes = {role: one.size for role, one in zip(roles, sample, strict=False) if role != "skip"}
    rows = sizes.get("scores", -1)
    masks = [one for role, one in zip(roles, sample, strict=False) if role == "masks"]
    wanted = {"boxes": 4 * rows, "classes": rows, "scores": rows}
    if masks and masks[0].ndim >= 3 and math.prod(masks[0].shape[:-2]) == rows:
        wanted["masks"] = sizes["masks"]
    distinct = len(sizes) + roles.count("skip") == len(roles) == len(sample)
    if not distinct or sizes not in (wanted, wanted | {"count": 1}):
        fix = "name every output, in order, as boxes, classes, scores, count, masks or skip"
        raise HeadError(f"does not have the outputs {','.join(roles)}", fix)
    return roles


def _valid_rows(count: NDArray[np.float32] | None, rows: int) -> int:
    if count is None:
        return rows
    value = float(count.item())
    if not 0 <= value < rows + 1:
        raise HeadError(f"counts {value:g} detections, but has room for {rows}", _NAME_THEM)
    return int(value)


def _step(tensor: Tensor) -> float:
    return tensor.scale if tensor.dtype.kind in "iu" else 0.0


def _whole(values: NDArray[np.float32], step: float = 0.0) -> bool:
    return bool(np.isclose(values, np.rint(values), rtol=0, atol=0.501 * step).all())
