"""Polygons and lists of runs, checked and turned into RLE strings by pycocotools' codec."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults
from snellen.core.workers import on_every_core, slices
from snellen.datasets.coco_entries import Segmentation, float_column
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_OUTLINE_PIXELS, MAX_PIXELS
from snellen.metrics.arrays import Floats, Index

POLYGONS_A_TASK = 1000
_PARTS_A_MERGE = 16
_FEWEST_NUMBERS = 6  # fewer than three corners enclose nothing
_FARTHEST = 1e8  # the codec holds five times each coordinate in 32 bits


def drawn_if_sound(shapes: list[Any], sizes: Floats) -> list[Segmentation | str | None]:
    """Replace polygons by RLE strings. If one has a fault, all stay for `with_masks` to name it."""
    with np.errstate(all="ignore"):
        sized = (sizes >= 1).all(axis=1) & (sizes.prod(axis=1) <= MAX_PIXELS)
    rows = [
        row for row in np.flatnonzero(sized).tolist() if type(shapes[row]) is list and shapes[row]
    ]
    size, faults = sizes[rows].astype(np.int64), Faults()
    masks = encode_polygons([shapes[row] for row in rows], size, Blame("", str, faults))
    if not faults:
        for row, counts in zip(rows, masks, strict=True):
            shapes[row] = counts
    return shapes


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
        spans = zip(first[:-1][rows].tolist(), last[rows].tolist(), strict=True)
        parts = [[flat[at[n] : at[n + 1]] for n in range(start, stop)] for start, stop in spans]
        return _unions(parts, sizes[rows].tolist())

    at = bounds.tolist()
    return list(chain.from_iterable(on_every_core(draw, slices(len(shapes), POLYGONS_A_TASK))))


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


def _unions(shapes: list[list[NDArray[np.float64]]], sizes: list[list[int]]) -> list[str]:
    """Neighbours of one size, as the objects of an image are, go to the codec in one call."""
    from pycocotools import mask as codec

    masks = []
    for (height, width), group in groupby(zip(shapes, sizes, strict=True), itemgetter(1)):
        alike = [shape for shape, _ in group]
        polygons = list(chain.from_iterable(alike))
        drawn = iter(codec.frPyObjects(polygons, height, width) if polygons else ())
        for shape in alike:
            parts = list(islice(drawn, len(shape)))
            # The codec adds parts one by one to a growing whole, which takes quadratic time.
            while len(parts) > 1:
                parts = [codec.merge(parts[at]) for at in slices(len(parts), _PARTS_A_MERGE)]
            blank = not parts
            masks.append(
                encode_runs([height * width], height, width)
                if blank
                else parts[0]["counts"].decode()
            )
    return masks
