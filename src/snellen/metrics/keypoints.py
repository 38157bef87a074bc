"""Object keypoint similarity (OKS)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Floats

# Nose, then left and right: eyes, ears, shoulders, elbows, wrists, hips, knees, ankles.
# Tenths are divided as the COCO evaluator divides them, so that the last bit agrees.
PERSON_SIGMAS: Floats = (
    np.repeat([0.26, 0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)[1:] / 10
)


def oks(
    predicted: Floats,
    true: Floats,
    area: Floats,
    sigmas: Floats = PERSON_SIGMAS,
    box: Floats | None = None,
) -> NDArray[np.float64]:
    """The mean of ``exp(-d² / (8 sigma² area))`` over the labelled points, those with v > 0.

    Points are (..., keypoints, 3), as x, y, v; `area` is the true object's; leading axes
    broadcast. A predicted v plays no part. An object without labelled points gives 0, or with
    its `box` (x, y, width, height) COCO's stand-in: every point counts, by its distance from
    that box grown by its own size on each side.
    """
    labelled = true[..., 2] > 0
    offset = predicted[..., :2] - true[..., :2]
    if box is not None:
        start, size = box[..., None, :2], box[..., None, 2:]
        points = predicted[..., :2]
        outside = np.maximum(start - size - points, 0) + np.maximum(points - (start + size * 2), 0)
        bare = np.asarray(~labelled.any(axis=-1, keepdims=True))
        offset = np.where(bare[..., None], outside, offset)
        labelled = labelled | bare
    with np.errstate(over="ignore"):
        spread = (offset**2).sum(axis=-1) / (sigmas * 2) ** 2 / (area[..., None] + np.spacing(1))
    total = (np.exp(-spread / 2) * labelled).sum(axis=-1)
    return np.asarray(total / np.maximum(labelled.sum(axis=-1), 1), np.float64)
