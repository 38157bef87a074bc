"""Telling YOLO's poses from its polygons, where no `kpt_shape` says which the rows are.

Both are a class and many fractions. A pose starts with a box that lies in the image and holds the
points that follow. A small polygon passes that test too, with its first two corners for a box, so
the rows must also show something that an outline does not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from snellen.core.errors import Notice, counted
from snellen.datasets.rows import TextRows
from snellen.metrics.arrays import Floats

_ROWS_TRIED = 500
_MARGIN = 0.1  # of the image, by which an unclipped box may leave it
_REACH = 0.65  # of a box's side, from its centre; a point may lie a little outside its box
_MOST = 0.8  # of the rows must fit a pose
_MANY = 0.3  # of the rows must be unlike an outline
_ENOUGH = 5  # rows; among fewer, a concave outline may start in its middle by chance


class Pose(NamedTuple):
    """What follows the box in each row."""

    points: int
    cells: int  # of each point: x and y, and perhaps a visibility or a confidence
    extra: int  # cells after the points, such as a score


def guess_pose(rows: TextRows, extras: Sequence[int]) -> Pose | None:
    """The skeleton that the rows plainly have, if they end with one of these numbers of cells."""
    longer = np.flatnonzero(rows.length > 6)
    if 2 * len(longer) <= len(rows.length) or np.ptp(rows.length[longer]):
        return None
    starts = rows.start[longer[:: len(longer) // _ROWS_TRIED + 1]]
    table = rows.numbers[starts[:, None] + np.arange(1, rows.length[longer[0]])]
    box, rest = table[:, :4], table[:, 4:]
    fits = {}
    for extra in extras:
        for cells in (3, 2):
            count, spare = divmod(rest.shape[1] - extra, cells)
            if count > 0 and not spare:
                points = rest[:, : count * cells].reshape(len(box), count, cells)
                fits[Pose(count, cells, extra)] = _fit(box, points)
    return max(fits, key=fits.__getitem__) if any(fits.values()) else None


def _fit(box: Floats, points: Floats) -> float:
    """The share of the points that lie in their boxes, or 0 if the rows may be anything else."""
    centre, size, xy = box[:, :2], box[:, 2:], points[..., :2]
    labelled = np.asarray((xy > 0).any(axis=2))  # an absent point is written as zeros, or as -1
    held = labelled & (np.abs(xy - centre[:, None]) <= _REACH * size[:, None]).all(axis=2)
    fits = (np.abs(centre - 0.5) + size / 2 <= 0.5 + _MARGIN).all(axis=1)
    fits &= held.sum(axis=1) >= 0.75 * labelled.sum(axis=1)

    # An outline has no flags and no absent points. Its second corner lies among the others, and
    # its first does not lie in their middle, a long step from the second.
    low = xy.min(axis=1, where=held[..., None], initial=2)
    high = xy.max(axis=1, where=held[..., None], initial=-1)
    unlike = ~labelled.all(axis=1)
    unlike |= np.isin(points[..., 2:], (0, 1, 2)).all(axis=(1, 2)) & (points.shape[2] == 3)
    unlike |= (np.abs(size - centre) > size).any(axis=1)
    if len(box) >= _ENOUGH:
        near = (high - low) / 4
        is_central = (np.abs((low + high) / 2 - centre) < near).all(axis=1)
        unlike |= is_central & (np.abs(size - centre) > near).any(axis=1)
    if fits.mean() < _MOST or (fits & unlike).mean() < _MANY:
        return 0
    return float(held.sum() / max(labelled.sum(), 1))


def read_as_poses(source: object, pose: Pose) -> Notice:
    """The warning that rows were taken for poses."""
    message = (
        f"{source}: its rows seem to be a box and {counted(pose.points, 'keypoint')} "
        f"(kpt_shape: [{pose.points}, {pose.cells}]), and were read that way. If they are "
        "polygons, repeat the last point of one, since only polygons differ in length."
    )
    return Notice("read_as_poses", message)
