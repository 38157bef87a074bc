"""Checks on boxes, masks and keypoints, and what follows from one where another is absent."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import shown
from snellen.core.workers import on_every_core, slices
from snellen.datasets.polygons import encode_polygons, encode_runs
from snellen.datasets.records import Instances
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_PIXELS
from snellen.metrics import rle
from snellen.metrics.arrays import Floats

MAX_COORDINATE = 1e15
_MASKS_A_TASK = 20_000


def check_numbers(instances: Instances, blame: Blame) -> None:
    """Refuse infinite scores and boxes, and NaN other than that of a box that is absent."""
    score, box = instances.score, instances.box
    if score is not None:
        fix = "drop these detections, or find where the model gives NaN"
        blame.add(
            ~np.isfinite(score), lambda row: f"score is {shown(score[row])}", fix, "bad_score"
        )
    if not -MAX_COORDINATE < box.min(initial=0) <= box.max(initial=0) < MAX_COORDINATE:
        bad = np.asarray(~(np.abs(box) < MAX_COORDINATE).all(axis=1) & ~np.isnan(box).all(axis=1))
        fix = "make it four finite numbers of pixels, [x, y, width, height]"
        blame.add(bad, lambda row: f"bbox is {shown(box[row])}", fix, "bad_box")


def keypoint_matrix(lists: NDArray[np.object_], count: int | None, blame: Blame) -> Floats:
    """Stack flat lists into (n, keypoints, 3). Without `count`, the first list sets it."""
    lengths = np.array([len(one or ()) for one in lists], np.intp)
    count = count or int(lengths.max(initial=0, where=np.cumsum(lengths > 0) == 1)) // 3
    fix = "give x, y, v for every keypoint, or choose another --iou-type"
    blame.add(lengths == 0, "has no keypoints", fix, "missing_keypoints")
    fix = f"give {3 * count} numbers: x, y, v for each of {count} keypoints"
    bad = (lengths > 0) & (lengths != 3 * count)
    blame.add(bad, lambda row: f"keypoints has {lengths[row]} numbers", fix, "bad_keypoints")
    whole = (lengths > 0) & ~bad
    matrix = np.zeros((len(lists), count, 3))
    numbers = np.fromiter(chain.from_iterable(lists[whole]), np.float64)
    matrix[whole] = numbers.reshape(np.count_nonzero(whole), count, 3)
    fix = "make them finite numbers"
    bad = np.asarray(~np.isfinite(matrix).all(axis=(1, 2)))
    blame.add(bad, "keypoints has NaN", fix, "bad_keypoints")
    return matrix


def keypoint_boxes(keypoints: Floats) -> Floats:
    """The box around all points, labelled or not."""
    if not keypoints.size:
        return np.zeros((len(keypoints), 4))
    low, high = keypoints[..., :2].min(axis=1), keypoints[..., :2].max(axis=1)
    return np.hstack([low, high - low])


def with_checked_masks(
    instances: Instances, image_size: NDArray[np.int64], blame: Blame
) -> Instances:
    """Turn every mask into a valid string, and give a row without a box its mask's box and area.

    `image_size` is the height and width of each row's image, or zeros where they are not known.
    """
    assert instances.mask is not None and instances.mask_size is not None
    masks, size = instances.mask.copy(), instances.mask_size
    other = ~np.fromiter(map(isinstance, masks, repeat(str)), np.bool_, len(masks))
    absent = np.zeros(len(masks), np.bool_)
    absent[other] = [not mask for mask in masks[other]]
    fix = "give every record a mask, or choose another --iou-type"
    blame.add(absent, "has no segmentation", fix, "missing_segmentation")
    size = np.where(size[:, :1] | size[:, 1:] != 0, size, image_size)
    skipped = absent | _bad_sizes(size, image_size, ~absent, blame)
    drawn = other & ~skipped
    for row in np.flatnonzero(drawn).tolist():
        if isinstance(masks[row][0], int):
            masks[row], drawn[row] = encode_runs(masks[row], *size[row].tolist()), False
    masks[drawn] = encode_polygons(masks[drawn].tolist(), size[drawn], blame.within(drawn))
    masks[skipped], size[skipped] = "0", 0

    valid, extent = _measure(masks, size)
    fix = "write it again with pycocotools.mask.encode, and store counts.decode('ascii')"
    problem = "has a damaged RLE: its runs do not add up to its height times its width"
    blame.add(~valid, problem, fix, "bad_mask")

    unboxed = np.flatnonzero(np.isnan(instances.box[:, 0]) & valid & ~skipped)
    box = instances.box.copy()
    box[unboxed] = rle.boxes(masks[unboxed], size[unboxed, 0])
    area = np.full(len(masks), np.nan) if instances.area is None else instances.area.copy()
    area[unboxed] = np.where(np.isnan(area[unboxed]), extent[unboxed, 0], area[unboxed])
    return replace(instances, box=box, area=area, mask=masks, mask_size=size, mask_extent=extent)


def _bad_sizes(
    size: NDArray[np.int64], image_size: NDArray[np.int64], rows: NDArray[np.bool_], blame: Blame
) -> NDArray[np.bool_]:
    height, width = size.T
    unusable = rows & ((height <= 0) | (width <= 0) | (height * 1.0 * width > MAX_PIXELS))
    fix = f"give its image a width and a height, of at most {MAX_PIXELS:,} pixels in all"
    blame.add(unusable, lambda row: f"its mask has size {size[row].tolist()}", fix, "bad_mask")
    unlike = (
        rows
        & ~unusable
        & (image_size[:, 0] > 0)
        & ((height != image_size[:, 0]) | (width != image_size[:, 1]))
    )
    blame.add(
        unlike,
        lambda row: f"its mask has size {size[row].tolist()}, its image {image_size[row].tolist()}",
        "resize masks to the original image; size is [height, width]",
        "wrong_mask_size",
    )
    return np.asarray(unusable | unlike)


def _measure(
    masks: NDArray[np.object_], size: NDArray[np.int64]
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    pixels = size[:, 0] * size[:, 1]
    tasks = slices(len(masks), _MASKS_A_TASK)
    parts = on_every_core(lambda rows: rle.measure(masks[rows], pixels[rows]), tasks)
    extents = [np.stack([part.area, part.start, part.stop], axis=1) for part in parts]
    return np.concatenate([part.valid for part in parts]), np.concatenate(extents)
