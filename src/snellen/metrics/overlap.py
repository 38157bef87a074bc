"""The overlap of boxes, given as x1, y1, x2, y2 along the last axis. Other axes broadcast.

Arithmetic keeps the boxes' float width. `pad` is 1 where both ends of a box are pixels in it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Floats


def corners_of(boxes: Floats) -> Floats:
    """Turn x, y, width, height into corners."""
    corners = boxes.copy()
    corners[..., 2] += boxes[..., 0]
    corners[..., 3] += boxes[..., 1]
    return corners


def fractions(corners: Floats, sizes: NDArray[np.int64]) -> NDArray[np.float32]:
    """Divide pixels by each row's height and width in float64, then round once."""
    return (corners / sizes[:, [1, 0, 1, 0]]).astype(np.float32)


def area(boxes: Floats, pad: int = 0) -> Floats:
    """Width times height; 0 for a box that is inside out."""
    return _length(boxes[..., 0], boxes[..., 2], pad) * _length(boxes[..., 1], boxes[..., 3], pad)


def intersection(a: Floats, b: Floats, pad: int = 0) -> Floats:
    """The area that two boxes share."""
    width = _length(np.maximum(a[..., 0], b[..., 0]), np.minimum(a[..., 2], b[..., 2]), pad)
    height = _length(np.maximum(a[..., 1], b[..., 1]), np.minimum(a[..., 3], b[..., 3]), pad)
    return width * height


def iou(a: Floats, b: Floats, pad: int = 0) -> Floats:
    """Intersection over union; 0 where the union is empty or a box has NaN."""
    return over_union(intersection(a, b, pad), area(a, pad), area(b, pad))


def over_union(
    shared: Floats, own: Floats, other: Floats, crowd: NDArray[np.bool_] | None = None
) -> Floats:
    """IoU from areas, of any shapes. Against a `crowd`, the union is the `own` area alone."""
    union = own + other - shared
    if crowd is not None:
        union = np.where(crowd, own, union)
    return np.divide(shared, union, out=np.zeros_like(union), where=union > 0)


def _length(start: Floats, end: Floats, pad: int) -> Floats:
    length: Floats = np.maximum(end - start + pad if pad else end - start, 0)
    return length
