"""How well detections and objects agree: box IoU, mask IoU or OKS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snellen.core.workers import on_every_core
from snellen.datasets.records import Instances
from snellen.engines.detection.protocol import Protocol
from snellen.metrics import overlap, rle
from snellen.metrics.arrays import Floats, Index, Integers
from snellen.metrics.grouping import is_first, order_by_falling, pairs_with_equal_keys
from snellen.metrics.keypoints import oks

_PAIRS_A_BATCH = {"bbox": 1 << 15, "segm": 1 << 14, "keypoints": 1 << 12}
_PAIRS_HELD = 1 << 21


class Overlaps(NamedTuple):
    """Detections and the objects that they overlap, ordered by detection and then by object."""

    detection: Index
    object: Index
    overlap: NDArray[np.floating[Any]]

    def take(self, rows: NDArray[Any]) -> Overlaps:
        """Pick pairs."""
        return Overlaps(*(column[rows] for column in self))

    def by_preference(self, *, last_wins: bool = False) -> Overlaps:
        """Order each detection's pairs by falling overlap; of equals, the first object first."""
        rows = np.arange(len(self.detection))[:: -1 if last_wins else 1]
        return self.take(rows[order_by_falling(self.detection[rows], self.overlap[rows])])

    def best(self) -> Overlaps:
        """Keep each detection's pair of highest overlap; of equals, the first."""
        ordered = self.by_preference()
        return ordered.take(is_first(ordered.detection))


@dataclass(frozen=True, slots=True, eq=False)
class Similarity:
    """Compares detections, taken in `order`, with objects, and keeps what reaches `floor`."""

    protocol: Protocol
    detections: Instances
    order: Index
    objects: Instances
    floor: float

    def pairs(self, detection_keys: Integers, object_keys: Integers) -> Iterator[Overlaps]:
        """Compare all whose keys are equal, and yield the pairs in batches of bounded size.

        A pair's detection is a place in `order`, as are `detection_keys`. Object keys ascend.
        """
        size = _PAIRS_A_BATCH[self.protocol.iou_type]
        batches = pairs_with_equal_keys(detection_keys, object_keys, batch=size)
        while parts := self._all_kept(islice(batches, _PAIRS_HELD // size)):
            yield Overlaps(*map(np.concatenate, zip(*parts, strict=True)))

    def _all_kept(self, batches: Iterator[tuple[Index, Index]]) -> list[Overlaps]:
        """Boxes, or a few batches of anything, are not worth another core."""
        if self.protocol.iou_type == "bbox":
            return list(map(self._kept, batches))
        held = list(batches)
        return on_every_core(self._kept, held) if len(held) > 2 else list(map(self._kept, held))

    def _kept(self, batch: tuple[Index, Index]) -> Overlaps:
        places, objects = batch
        if self.protocol.iou_type == "bbox" and not self.protocol.single and self.floor > 0:
            near = np.flatnonzero(self._share_columns(self.order[places], objects))
            places, objects = places[near], objects[near]
        measure = {"bbox": self._boxes, "segm": self._masks, "keypoints": self._keypoints}
        values = measure[self.protocol.iou_type](self.order[places], objects)
        return Overlaps(places, objects, values).take(np.flatnonzero(values >= self.floor))

    def _share_columns(self, rows: Index, objects: Index) -> NDArray[np.bool_]:
        """Most boxes of an image lie beside each other, which one axis shows at little cost."""
        ours, theirs, pad = self.detections.box, self.objects.box, self.protocol.pad
        left, other = ours[:, 0][rows], theirs[:, 0][objects]
        right = np.minimum(left + ours[:, 2][rows], other + theirs[:, 2][objects])
        return np.asarray(right - np.maximum(left, other) > -pad)

    def _boxes(self, rows: Index, objects: Index) -> Floats:
        ours, theirs = self.detections.box.take(rows, 0), self.objects.box.take(objects, 0)
        if self.protocol.single:
            with np.errstate(over="ignore", invalid="ignore"):  # float32 is narrow
                return overlap.iou(ours, theirs)
        corners = overlap.corners_of(ours), overlap.corners_of(theirs)
        if self.protocol.pad:
            return overlap.iou(*corners, self.protocol.pad)
        shared = overlap.intersection(*corners)
        areas = ours[:, 2] * ours[:, 3], theirs[:, 2] * theirs[:, 3]
        return overlap.over_union(shared, *areas, self._crowd(objects))

    def _masks(self, rows: Index, objects: Index) -> Floats:
        ours, theirs = self.detections, self.objects
        assert ours.mask is not None and ours.mask_extent is not None
        assert theirs.mask is not None and theirs.mask_extent is not None
        own, start, stop = ours.mask_extent.take(rows, 0).astype(float).T
        other, other_start, other_stop = theirs.mask_extent.take(objects, 0).astype(float).T
        span = np.minimum(stop, other_stop) - np.maximum(start, other_start)
        at_most = np.clip(span, 0, np.minimum(own, other))
        crowd = self._crowd(objects)
        near = np.flatnonzero(overlap.over_union(at_most, own, other, crowd) >= self.floor)
        shared = np.zeros(len(rows))
        shared[near] = rle.intersections(ours.mask.take(rows[near]), theirs.mask, objects[near])
        return overlap.over_union(shared, own, other, crowd)

    def _keypoints(self, rows: Index, objects: Index) -> Floats:
        ours, theirs = self.detections.keypoints, self.objects.keypoints
        assert ours is not None and theirs is not None and self.objects.area is not None
        if not len(rows):
            return np.zeros(0)
        area, box = self.objects.area[objects], self.objects.box[objects]
        return oks(ours[rows], theirs[objects], area, self.protocol.sigmas, box)

    def _crowd(self, objects: Index) -> NDArray[np.bool_] | None:
        return None if self.objects.crowd is None else self.objects.crowd[objects]
