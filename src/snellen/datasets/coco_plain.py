"""A shorter way from JSON to columns, for COCO results as detectors usually write them.

Such records hold only numbers and, for masks, an RLE string. With ids read as floats too, they
all have one build, so `float_fields` takes their columns at once. Each function takes some JSON
arrays, and gives None if they hold anything else. The general reader then deals with them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.datasets.coco_entries import NO_BOX, Box, float_fields
from snellen.datasets.records import Instances
from snellen.datasets.shapes import measured
from snellen.metrics.arrays import Doubles
from snellen.metrics.packed import PackedStrings

_ZEROS: Box = (0.0,) * 4
_EXACT = 2**53  # from here on, a float may be a neighbour of the integer that was written
_UNREADABLE = (msgspec.MsgspecError, UnicodeError)


class _PlainBox(msgspec.Struct, gc=False, omit_defaults=True):
    image_id: float
    category_id: float
    score: float
    bbox: Box
    file_name: None = None
    category_name: None = None


class _PlainRle(msgspec.Struct, gc=False):
    size: tuple[float, float]
    counts: str


class _PlainMask(msgspec.Struct, gc=False):
    image_id: float
    category_id: float
    score: float
    segmentation: _PlainRle
    bbox: Box = NO_BOX
    keypoints: None = None
    file_name: None = None
    category_name: None = None


_BOXES = msgspec.json.Decoder(list[_PlainBox])
_MASKS = msgspec.json.Decoder(list[_PlainMask])


def plain_boxes(pieces: Sequence[bytes]) -> Instances | None:
    """Read records with ids, a score and a box."""
    try:
        columns = float_fields(map(_BOXES.decode, pieces), _PlainBox(0.0, 0.0, 0.0, _ZEROS))
        return _instances(*columns)
    except _UNREADABLE:
        return None


def plain_masks(pieces: Sequence[bytes]) -> Instances | None:
    """Read records with ids, a score, an RLE string and perhaps a box."""
    masks: list[PackedStrings] = []

    def numbers(piece: bytes) -> list[object]:
        records = _MASKS.decode(piece)
        masks.append(PackedStrings.of([one.segmentation.counts for one in records]))
        return [(r.segmentation.size, r.image_id, r.category_id, r.score, r.bbox) for r in records]

    try:
        zeros = ((0.0, 0.0), 0.0, 0.0, 0.0, _ZEROS)
        height, width, *columns = float_fields(map(numbers, pieces), zeros)
        found, size = _instances(*columns), _whole(np.stack([height, width], axis=1))
    except _UNREADABLE:
        return None
    return measured(replace(found, mask=PackedStrings.join(masks), mask_size=size))


def _instances(image: Doubles, category: Doubles, score: Doubles, *box: Doubles) -> Instances:
    boxes = np.stack(box, axis=1, dtype=np.float64)
    return Instances(_whole(image), _whole(category), boxes, score.astype(np.float64))


def _whole(numbers: Doubles) -> NDArray[np.int64]:
    numbers = numbers.astype(np.float64)
    if np.abs(numbers).max(initial=0) >= _EXACT or (numbers != np.floor(numbers)).any():
        raise msgspec.ValidationError("not a whole number")
    return numbers.astype(np.int64)
