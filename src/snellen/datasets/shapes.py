"""Checks on boxes, masks and keypoints, and what follows from one where another is absent."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import shown
from snellen.core.workers import on_every_core, slices
from snellen.datasets.coco_entries import object_column
from snellen.datasets.polygons import encode_polygons, encode_runs
from snellen.datasets.records import Instances
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_PIXELS
from snellen.metrics import rle
from snellen.metrics.packed import PackedStrings

MAX_COORDINATE = 1e15
_MASKS_A_TASK = 50_000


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


def with_keypoints(instances: Instances, count: int | None, blame: Blame) -> Instances:
    """Stack flat lists into (n, keypoints, 3), and give a row without a box the one around them.

    Without `count`, the first list sets it.
    """
    lists = np.full(len(instances), None) if instances.keypoints is None else instances.keypoints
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
    low, high = matrix[..., :2].min(1, initial=np.inf), matrix[..., :2].max(1, initial=-np.inf)
    around = np.hstack([low, high - low]) if count else 0
    box = np.where(np.isnan(instances.box), around, instances.box)
    return replace(instances, box=box, keypoints=matrix)


def with_masks(
    instances: Instances, sizes: NDArray[np.int64], blame: Blame, *, required: bool = True
) -> Instances:
    """Turn every mask into a valid string, and give a row without a box its mask's box and area.

    `sizes` is the height and width of each image, or zeros where they are not known.
    Unless masks are `required`, a row without one gets a blank mask of size 0.
    """
    image_size = np.vstack([sizes, [0, 0]]).take(instances.image, 0)  # image -1 has no size
    found = instances
    if found.mask_size is not None and found.mask_extent is not None:  # see `measured`
        usable = ~_bad_sizes(found.mask_size, image_size, np.ones(len(found), np.bool_), blame)
    else:
        found, usable = _encoded(found, image_size, blame, required)
    assert found.mask is not None and found.mask_size is not None and found.mask_extent is not None
    box = found.box
    area = np.full(len(found), np.nan) if found.area is None else found.area.copy()
    if len(rows := np.flatnonzero(np.isnan(box[:, 0]) & usable)):
        box = box.copy()
        box[rows] = rle.boxes(found.mask[rows], found.mask_size[rows])
        area[rows] = np.where(np.isnan(area[rows]), found.mask_extent[rows, 0], area[rows])
    return replace(found, box=box, area=area)


def with_mask_areas(
    objects: Instances, sizes: NDArray[np.int64], blame: Blame, *, required: bool = True
) -> Instances:
    """As `with_masks`, for a truth. Where masks are scored, they give any area that is missing."""
    checked = with_masks(objects, sizes, blame, required=required)
    assert checked.area is not None and checked.mask_extent is not None
    area = np.where(np.isnan(checked.area) & required, checked.mask_extent[:, 0], checked.area)
    return replace(checked, area=area)


def measured(found: Instances) -> Instances:
    """Measure packed masks while they are fresh in the processor's cache.

    If any is damaged, all become plain strings, among which `with_masks` will name it.
    """
    if not isinstance(found.mask, PackedStrings) or found.mask_size is None:
        return found
    valid, extent = _measure(found.mask, found.mask_size)
    if valid.all() and found.mask_size.all():
        return replace(found, mask_extent=extent)
    return replace(found, mask=np.asarray(found.mask))


def _encoded(
    instances: Instances, image_size: NDArray[np.int64], blame: Blame, required: bool
) -> tuple[Instances, NDArray[np.bool_]]:
    """Bring masks of all forms to measured strings, and mark the rows that have a sound one."""
    masks = np.full(len(instances), None) if instances.mask is None else np.array(instances.mask)
    size = image_size if instances.mask_size is None else instances.mask_size
    other = ~np.fromiter(map(isinstance, masks, repeat(str)), np.bool_, len(masks))
    absent = np.zeros(len(masks), np.bool_)
    absent[other] = [not mask for mask in masks[other]]
    fix = "give every record a mask, or choose another --iou-type"
    blame.add(absent & required, "has no segmentation", fix, "missing_segmentation")
    size = np.where(size[:, :1] | size[:, 1:] != 0, size, image_size)
    skipped = absent | _bad_sizes(size, image_size, ~absent, blame)
    drawn = other & ~skipped
    for row in np.flatnonzero(drawn).tolist():
        if isinstance(masks[row][0], int):
            masks[row], drawn[row] = encode_runs(masks[row], *size[row].tolist()), False
    polygons = encode_polygons(masks[drawn].tolist(), size[drawn], blame.within(drawn))
    masks[drawn], masks[skipped], size[skipped] = object_column(polygons), "0", 0

    tasks = slices(len(masks), _MASKS_A_TASK)
    parts = on_every_core(lambda rows: _measure(masks[rows], size[rows]), tasks)
    valid, extent = map(np.concatenate, zip(*parts, strict=True))
    fix = "write it again with pycocotools.mask.encode, and store counts.decode('ascii')"
    problem = "has a damaged RLE: its runs do not add up to its height times its width"
    blame.add(~valid, problem, fix, "bad_mask")
    return replace(instances, mask=masks, mask_size=size, mask_extent=extent), valid & ~skipped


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
    masks: rle.Strings, size: NDArray[np.int64]
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    found = rle.measure(masks, size[:, 0] * size[:, 1])
    return found.valid, np.stack([found.area, found.start, found.stop], axis=1)
