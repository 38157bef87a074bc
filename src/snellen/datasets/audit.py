"""Is the truth right? What the labels alone show, each finding with a count, examples and a fix."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Notice, counted, some
from snellen.datasets.records import Dataset, Instances
from snellen.metrics import overlap, rle
from snellen.metrics.arrays import Flags, Floats
from snellen.metrics.grouping import order_by_falling

SizeRanges: TypeAlias = Callable[[Floats], NDArray[Any]]  # from areas to the ranges they lie in

_SAME_SHAPE = 0.95  # IoU
_NEIGHBOURS = 100  # in a pile of boxes with almost one left edge, how many each is compared with
_FRACTION = 1.5  # no number of a box in fractions is larger, even if it is not clipped
_FAR = 2  # times larger or smaller
_SLACK = 16  # pixels, which drawing a small polygon may add or take
_VISIBLE = 0.001  # of the objects; so many wrong ones can move the third decimal


def audit(dataset: Dataset) -> list[Notice]:
    """Everything that looks wrong."""
    return [_notice(dataset, *finding) for finding in _findings(dataset, None) if finding[1].any()]


def moving_findings(dataset: Dataset, ranges: SizeRanges) -> list[Notice]:
    """The findings that can move a score. A wrong area does so through `ranges`, or through OKS."""
    least = max(_VISIBLE * len(dataset.objects), 1)
    return [_notice(dataset, *one) for one in _findings(dataset, ranges) if one[1].sum() >= least]


def _findings(dataset: Dataset, ranges: SizeRanges | None) -> Iterator[tuple[str, Flags, str]]:
    """Each finding's code, its objects, and what follows their count in the message."""
    objects = dataset.objects
    if objects.crowd is None:  # a proto, which TFLite's tools have already filtered
        return
    has_mask = np.zeros(len(objects), np.bool_)
    box_area = overlap.area(overlap.corners_of(objects.box))
    own_area = box_area
    if objects.mask_size is not None and objects.mask_extent is not None:
        has_mask = objects.mask_size[:, 0] > 0
        own_area = np.where(has_mask, objects.mask_extent[:, 0], box_area)
    counts = ~(objects.crowd | dataset.unlabelled) | (ranges is None)

    yield (
        "duplicate_objects",
        _duplicates(objects, has_mask) & counts,
        "with almost the same shape as another of their class in their image{}. One detection can "
        "find only one of the two, so the other counts as missed. Delete the copies.",
    )
    corners = overlap.corners_of(objects.box)
    frame = np.hstack([np.zeros((len(objects), 2)), dataset.sizes[objects.image][:, ::-1]])
    yield (
        "outside_image",
        (frame[:, 2] > 0) & (2 * overlap.intersection(corners, frame) < box_area) & counts,
        "mostly outside their image{}, where no model finds them. Check the images' widths and "
        "heights, and that boxes are x, y, width, height; then clip or delete them.",
    )
    in_fractions = 0 < objects.box.max(initial=0) < _FRACTION and (objects.box % 1).any()
    yield (
        "boxes_in_fractions",
        counts & in_fractions & ~(has_mask & (ranges is not None)),
        "whose boxes seem to be fractions of the image{}. They are taken as pixels, so each object "
        "counts as small, and VOC's added pixel makes any two boxes overlap. Multiply x by the "
        "image's width and y by its height, in the predictions too if they are fractions.",
    )
    no_box = (box_area == 0) & (objects.keypoints is None) & ~(has_mask & (ranges is not None))
    empty = no_box | (has_mask & (own_area == 0))
    yield (
        "empty_shape",
        empty & counts,
        "with an empty shape{}: a box with a side of 0 or less, a polygon of under three points or "
        "a mask with no pixels. Nothing can match them. Draw them again, or delete them.",
    )
    yield (
        "area_mismatch",
        _wrong_areas(objects, own_area, box_area, has_mask, ranges) & ~empty & counts,
        "whose area field is 0 or far from their shape's area{}. That field sets the size ranges "
        "and OKS. Compute it from the mask, or leave it out.",
    )
    yield (
        "mostly_crowds",
        objects.crowd & (2 * np.count_nonzero(objects.crowd) > len(objects)),
        "marked as crowds{}. A crowd need not be found, so they are not counted. CVAT marks every "
        "brush mask so: set iscrowd to 0 on single objects, or score CVAT's own XML.",
    )


def _notice(dataset: Dataset, code: str, marked: Flags, words: str) -> Notice:
    objects, rows = dataset.objects, np.flatnonzero(marked)[:4].tolist()
    assert objects.id is not None
    examples = [
        f"one in image {image}"
        if key is None
        else f"{key}"
        if dataset.ids_are_names
        else f"id {key} in image {image}"
        for row in rows
        for key, image in [(objects.id[row], dataset.image_ids[objects.image[row]])]
    ]
    count = f"{marked.sum():,} of {counted(len(objects), 'object')}"
    return Notice(code, f"{dataset.source} has {count} {words.format(f' ({some(examples, 3)})')}")


def _duplicates(objects: Instances, has_mask: Flags) -> Flags:
    """Mark the later of two objects of a class that almost coincide.

    Such boxes have almost the same left edge. So in order of that edge, each box is compared with
    its next neighbours only, until their edges are too far apart.
    """
    classes, label = np.unique(objects.category, return_inverse=True)
    order = order_by_falling(objects.image * np.int64(len(classes)) + label, -objects.box[:, 0])
    image, category, box = objects.image[order], objects.category[order], objects.box[order]
    marked, rows = np.zeros(len(order), np.bool_), np.arange(len(order))
    for step in range(1, _NEIGHBOURS):
        rows = rows[rows + step < len(order)]
        near = box[rows + step, 0] - box[rows, 0] <= (1 - _SAME_SHAPE) * box[rows, 2]
        rows = rows[
            near & (image[rows] == image[rows + step]) & (category[rows] == category[rows + step])
        ]
        if not len(rows):
            break
        alike = (
            overlap.iou(overlap.corners_of(box[rows]), overlap.corners_of(box[rows + step]))
            >= _SAME_SHAPE
        )
        first, second = order[rows[alike]], order[rows[alike] + step]
        same = np.ones(len(first), np.bool_)
        if objects.mask is not None and objects.mask_extent is not None:
            drawn = has_mask[first] & has_mask[second]
            shared = rle.intersections(objects.mask[first[drawn]], objects.mask[second[drawn]])
            areas = objects.mask_extent[first[drawn], 0] + objects.mask_extent[second[drawn], 0]
            same[drawn] = shared >= (2 * _SAME_SHAPE - 1) * (areas - shared)
        marked[np.maximum(first, second)[same]] = True
    return marked


def _wrong_areas(
    objects: Instances, own: Floats, of_box: Floats, has_mask: Flags, ranges: SizeRanges | None
) -> Flags:
    """A mask may fill little of its box, so without masks only an area near 0 is too small."""
    stated = objects.sizes()
    # Unless masks are what is scored, the box's area is as good as the mask's.
    largest = own if ranges and objects.mask is not None else np.maximum(own, of_box)
    too_small = np.where(
        has_mask, stated < own / _FAR - _SLACK, (stated <= 1) & (of_box > 2 * _SLACK)
    )
    wrong = (stated == 0) | too_small | (stated > _FAR * largest + _SLACK)
    if ranges and objects.keypoints is None:
        flags = ranges(stated)  # an area in no range at all has a warning of its own
        wrong &= (flags != ranges(own)) & (flags != 0)
    return np.asarray(wrong)
