"""Models that end in TFLite's detection post-processing: boxes, classes, scores and a count."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.runners.backends.litert import Tensor
from snellen.runners.detection.heads import (
    HeadError,
    ImageDetections,
    Outputs,
    check_finite,
    class_indices,
    select,
)
from snellen.runners.detection.options import DetectorOptions, HeadName

_NAME_THEM = "name each output in order, as in --outputs scores,boxes,count,classes"
_SCORES = re.compile(r"score|conf|prob", re.IGNORECASE)
_CLASSES = re.compile(r"class|categor|label", re.IGNORECASE)
# The names that converters give to the scores and the classes.
_CONVENTIONS = (
    ("TFLite_Detection_PostProcess:2", "TFLite_Detection_PostProcess:1"),
    ("StatefulPartitionedCall:1", "StatefulPartitionedCall:2"),
)


@dataclass(frozen=True, slots=True)
class Ssd:
    """`roles` has boxes, classes and scores, and perhaps count, in the order of the outputs."""

    roles: tuple[str, ...]
    quantised: frozenset[str]  # roles whose whole numbers dequantise only to near one
    unit: tuple[int, int]  # the width and height of the input, in the units of the boxes
    min_score: float | None
    max_detections: int | None
    name: HeadName = "ssd"
    classes: None = None

    def decode(self, outputs: Outputs) -> ImageDetections:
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
        corners = np.divide(boxes[:rows, [1, 0, 3, 2]], self.unit * 2, dtype=np.float32)
        found = ImageDetections(corners, scores, class_indices(classes))
        return select(found, self.min_score, self.max_detections)

    def describe(self) -> dict[str, object]:
        """How the outputs are read, as JSON values."""
        return {
            "name": self.name,
            "outputs": self.roles,
            "pixel_boxes": self.unit != (1, 1),
            "min_score": self.min_score,
            "max_detections": self.max_detections,
        }


def recognise_ssd(
    tensors: Sequence[Tensor], sample: Outputs, size: tuple[int, int], how: DetectorOptions
) -> Ssd | None:
    """Find each output's role, whatever their order. `sample` is the result of one run."""
    shapes = _roles_by_shape(sample)
    if how.outputs is not None:
        roles = _checked(how.outputs, sample)
    elif shapes is None:
        return None
    else:
        first, second = (at for at, role in enumerate(shapes) if role is None)
        scores = _find_scores(first, second, tensors, sample, shapes)
        roles = tuple(
            role or ("scores" if at == scores else "classes") for at, role in enumerate(shapes)
        )
    if how.nms_iou is not None:
        raise HeadError("suppresses overlaps by itself", "leave out --nms-iou")
    quantised = frozenset(role for role, one in zip(roles, tensors, strict=True) if _step(one))
    unit = size if how.pixel_boxes else (1, 1)
    return Ssd(roles, quantised & {"classes", "count"}, unit, how.min_score, how.max_detections)


def _roles_by_shape(sample: Outputs) -> list[str | None] | None:
    """Mark the boxes and the count. The scores and the classes, which look alike, stay None."""
    boxes = [one for one in sample if one.ndim == 3 and one.shape[::2] == (1, 4)]
    if len(boxes) != 1:
        return None
    alike = [at for at, one in enumerate(sample) if one.shape == boxes[0].shape[:2]]
    roles = [
        None if at in alike else "boxes" if one is boxes[0] else "count" if one.size == 1 else ""
        for at, one in enumerate(sample)
    ]
    return roles if len(alike) == 2 and "" not in roles and len(roles) <= 4 else None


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
    wanted = {"boxes": 4 * rows, "classes": rows, "scores": rows}
    distinct = len(sizes) + roles.count("skip") == len(roles) == len(sample)
    if not distinct or sizes not in (wanted, wanted | {"count": 1}):
        fix = "name every output, in order, as boxes, classes, scores, count or skip"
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
