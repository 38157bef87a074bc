"""Boxes as TFLite's tools hold them: by image name, as float32 fractions of the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True, eq=False)
class TfliteBoxes:
    """The content of a ground-truth proto, or the detections of a run. Images may have none."""

    names: Sequence[str]  # (images,), distinct file names
    ids: Sequence[int | None]  # (images,), COCO ids where they are known
    image: NDArray[np.int32]  # (boxes,), ascending, indexes `names`
    class_id: NDArray[np.int64]  # (boxes,), a COCO category id: the offset is already added
    corners: NDArray[np.float32]  # (boxes, 4): left, top, right, bottom; finite
    score: NDArray[np.float32]  # (boxes,), finite; 1 for ground truth
