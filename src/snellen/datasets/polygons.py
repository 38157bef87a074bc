"""COCO's polygons and plain lists of runs, encoded as run-length strings by pycocotools' codec."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.workers import on_every_core, slices
from snellen.datasets.coco_entries import float_column
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_OUTLINE_PIXELS
from snellen.metrics.arrays import Index

_MASKS_A_TASK = 2000
_FEWEST_NUMBERS = 6  # fewer than three corners enclose nothing
_FARTHEST = 1e8  # the codec holds five times each coordinate in 32 bits


def encode_runs(runs: list[int], height: int, width: int) -> str:
    """Encode a list of runs. Bad runs give a string that is not valid."""
    from pycocotools import mask as codec

    if min(runs) < 0 or sum(runs) != height * width:
        return "~"
    return _text(codec.frPyObjects({"size": [height, width], "counts": runs}, height, width))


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

    bad = (np.bincount(owner, lengths % 2, len(shapes)) > 0) | np.isnan(outline)
    fix = "give x, y for each corner, in pixels of the image"
    blame.add(bad, "has a polygon that is not a list of points", fix, "bad_mask")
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

    return list(chain.from_iterable(on_every_core(draw, slices(len(shapes), _MASKS_A_TASK))))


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
    return _text(parts[0] if len(parts) == 1 else codec.merge(parts))


def _text(encoded: dict[str, Any]) -> str:
    return str(encoded["counts"].decode())
