"""Checks on boxes, masks and keypoints, and what follows from one where another is absent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise, repeat

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import shown
from snellen.core.workers import on_every_core, slices
from snellen.datasets.coco_entries import float_column
from snellen.datasets.records import Instances
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_OUTLINE_PIXELS, MAX_PIXELS
from snellen.metrics import rle
from snellen.metrics.arrays import Index

MAX_COORDINATE = 1e15
_MASKS_A_TASK = 20_000
_POLYGONS_A_TASK = 2000
_PARTS_A_MERGE = 16
_FEWEST_NUMBERS = 6  # fewer than three corners enclose nothing
_FARTHEST = 1e8  # the codec holds five times each coordinate in 32 bits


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
    image_size = np.vstack([sizes, [0, 0]])[instances.image]  # an unknown image, -1, has no size
    masks = np.full(len(instances), None) if instances.mask is None else instances.mask.copy()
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
    masks[drawn] = encode_polygons(masks[drawn].tolist(), size[drawn], blame.within(drawn))
    masks[skipped], size[skipped] = "0", 0

    valid, extent = _measure(masks, size)
    fix = "write it again with pycocotools.mask.encode, and store counts.decode('ascii')"
    problem = "has a damaged RLE: its runs do not add up to its height times its width"
    blame.add(~valid, problem, fix, "bad_mask")

    unboxed = np.flatnonzero(np.isnan(instances.box[:, 0]) & valid & ~skipped)
    box = instances.box.copy()
    box[unboxed] = rle.boxes(masks[unboxed], size[unboxed])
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
    unlike = rows & ~unusable & (image_size[:, 0] > 0) & (size != image_size).any(axis=1)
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


def encode_runs(runs: list[int], height: int, width: int) -> str:
    """Encode a list of runs. Bad runs give a string that is not valid."""
    from pycocotools import mask as codec

    if min(runs) < 0 or sum(runs) != height * width:
        return "~"
    return str(
        codec.frPyObjects({"size": [height, width], "counts": runs}, height, width)["counts"],
        "ascii",
    )


def encode_polygons(
    shapes: Sequence[list[list[float]]], sizes: NDArray[np.int64], blame: Blame
) -> list[str]:
    """Encode the union of each shape's polygons. A shape that is blamed comes out blank.

    The corners go into one array first. It is checked at once, and forks share it uncopied.
    """
    shapes = [shape if len(shape) < 3 else _points_joined(shape) for shape in shapes]
    polygons = list(chain.from_iterable(shapes))
    owner = np.repeat(np.arange(len(shapes)), list(map(len, shapes)))
    lengths = np.fromiter(map(len, polygons), np.intp, len(polygons))
    usable = (lengths >= _FEWEST_NUMBERS) & (lengths % 2 == 0)
    numbers: list[float] = []
    for place in np.flatnonzero(usable).tolist():
        numbers += polygons[place]
    flat, bounds = float_column(numbers), np.append(0, np.cumsum(lengths[usable]))
    outline = np.bincount(owner[usable], _outlines(flat.reshape(-1, 2), bounds // 2), len(shapes))
    reach = np.zeros(len(shapes))  # of the farthest corner; NaN if one is not a number
    with np.errstate(invalid="ignore"):
        np.maximum.at(reach, owner[usable], np.maximum.reduceat(np.abs(flat), bounds[:-1]))

    bad = (np.bincount(owner, lengths % 2, len(shapes)) > 0) | np.isnan(reach)
    fix = "give x, y for each corner, in pixels of the image"
    blame.add(bad, "has a polygon that is not a list of points", fix, "bad_mask")
    far = ~bad & (reach >= _FARTHEST)
    blame.add(
        far,
        lambda row: f"has a polygon with a corner at {reach[row]:g}, far outside any image",
        fix,
        "bad_mask",
    )
    bad |= far
    vast = ~bad & (outline > MAX_OUTLINE_PIXELS)
    problem = f"has polygons whose outline is over {MAX_OUTLINE_PIXELS:,} pixels long"
    blame.add(vast, problem, f"{fix}, or give the mask as RLE", "bad_mask")

    first = np.searchsorted(owner[usable], np.arange(len(shapes) + 1))
    last = np.where(bad | vast, first[:-1], first[1:])

    def draw(rows: slice) -> list[str]:
        each = zip(
            first[:-1][rows].tolist(), last[rows].tolist(), sizes[rows].tolist(), strict=True
        )
        return [
            _union(flat, bounds[start : stop + 1].tolist(), *size) for start, stop, size in each
        ]

    return list(chain.from_iterable(on_every_core(draw, slices(len(shapes), _POLYGONS_A_TASK))))


def _points_joined(shape: list[list[float]]) -> list[list[float]]:
    """Read ``[[x, y], ...]`` as one polygon, not as many that enclose nothing."""
    return [list(chain.from_iterable(shape))] if all(len(part) == 2 for part in shape) else shape


def _outlines(corners: NDArray[np.float64], bounds: Index) -> NDArray[np.float64]:
    """How many pixels the codec walks around each polygon; NaN if a corner is out of reach."""
    x, y = np.where(np.abs(corners) < _FARTHEST, corners, np.nan).T
    following = np.arange(1, len(corners) + 1)
    following[bounds[1:] - 1] = bounds[:-1]
    steps = np.maximum(np.abs(x[following] - x), np.abs(y[following] - y))
    return np.add.reduceat(steps, bounds[:-1])


def _union(flat: NDArray[np.float64], bounds: list[int], height: int, width: int) -> str:
    from pycocotools import mask as codec

    polygons = [flat[start:stop] for start, stop in pairwise(bounds)]
    if not polygons:
        return encode_runs([height * width], height, width)
    parts = codec.frPyObjects(polygons, height, width)
    while len(parts) > 1:  # the codec adds parts one by one to a growing whole, in quadratic time
        parts = [codec.merge(parts[at]) for at in slices(len(parts), _PARTS_A_MERGE)]
    return str(parts[0]["counts"], "ascii")
