"""The protocols, as the images, triplets and predictions that each one keeps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.records import (
    MATCH,
    BoxPairs,
    Guesses,
    Overlap,
    TrueTriplets,
    among_best,
    keyed,
    overlaps,
    pixel_iou,
    wide_iou,
)
from snellen.metrics.arrays import Flags, Floats, Integers
from snellen.metrics.greedy import suppress_in_turn
from snellen.metrics.grouping import pairs_with_equal_keys, place_in_run, stable_order

BoxesT = TypeVar("BoxesT", Guesses, BoxPairs)


@dataclass(frozen=True, slots=True)
class HicoProtocol:
    """One evaluator's rules."""

    name: str
    overlap: Overlap
    no_interaction: bool = True  # whether those 80 classes count
    empty_images: bool = False  # whether predictions count on images without a true triplet
    limit: int | None = None  # predictions kept in each image
    shift: tuple[int, ...] = (0, 0, 0, 0)  # added to predicted boxes, which are 1-based after it
    known_objects: bool = False
    eleven_points: str = "11-point"  # the key of `GRIDS` that has the evaluator's rounding

    def for_matlab_cache(self) -> HicoProtocol:
        """The same rules for boxes whose x2 and y2 count from 0, as x1 and y1 do."""
        return replace(self, shift=self.shift[:2] * 2)

    def grid(self, ap: str) -> str:
        """The key of `GRIDS` for a choice of ``--ap``."""
        return self.eleven_points if ap == "11-point" else ap

    def shifted(self, rows: BoxesT) -> BoxesT:
        """Predicted pairs in the truth's pixels."""
        if not any(self.shift):
            return rows
        return replace(rows, human=rows.human + self.shift, thing=rows.thing + self.shift)

    def truths(self, triplets: TrueTriplets) -> TrueTriplets:
        """The true triplets that count."""
        return triplets.take(self._has_class(triplets.label))

    def images(self, triplets: TrueTriplets, count: int) -> Flags:
        """Which of `count` images are scored."""
        return np.isin(np.arange(count), self.truths(triplets).image) | self.empty_images

    def guesses(self, ranked: Guesses, truths: TrueTriplets, nms: float | None) -> Guesses:
        """The predictions that count against these `truths`, with pair NMS at this threshold."""
        keep = self._has_class(ranked.label)
        if self.limit is not None:  # a prediction of no class takes up a place all the same
            keep &= among_best(ranked.image, self.limit)
        if not self.empty_images:
            keep &= np.isin(ranked.image, truths.image)
        if self.known_objects:
            present = keyed(truths.image, classes.OBJECT_OF[truths.label])
            keep &= np.isin(keyed(ranked.image, classes.OBJECT_OF[ranked.label]), present)
        kept = ranked.take(keep)
        if nms is not None:
            kept = kept.take(survives_pair_nms(kept, nms))
        return self.shifted(kept)

    def _has_class(self, labels: Integers) -> Flags:
        real = classes.VERB_OF[labels] != classes.NO_INTERACTION
        return np.asarray((labels >= 0) & (real | self.no_interaction))


def _above_half(a: Floats, b: Floats) -> Floats:
    """IoU for an evaluator under which exactly one half is no match."""
    overlap = pixel_iou(a, b)
    return np.where(overlap > MATCH, overlap, 0)


_OFFICIAL = HicoProtocol("official", pixel_iou, empty_images=True, shift=(1, 1, 1, 1))
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        HicoProtocol("qpic", wide_iou, limit=100),
        HicoProtocol("diag-hoi", wide_iou, no_interaction=False),
        _OFFICIAL,
        replace(_OFFICIAL, name="known-object", known_objects=True),
        # UPT takes 1 from the true x1 and y1, and measures widths as x2 - x1. Adding 1 to the
        # predicted x1 and y1, and counting both ends, gives the same overlaps.
        HicoProtocol("upt", _above_half, shift=(1, 1, 0, 0), eleven_points="11-point-upt"),
    )
}


def survives_pair_nms(ranked: Guesses, threshold: float) -> Flags:
    """CDN's suppression, within an image and a class, on human IoU times root of object IoU."""
    order = stable_order(ranked.image, ranked.label)
    keys = keyed(ranked.image, ranked.label)[order]
    better, worse = [order[:0]], [order[:0]]
    for left, right in pairs_with_equal_keys(keys, keys):
        first, second = order[left[left < right]], order[right[left < right]]
        human = overlaps(pixel_iou, ranked.human, first, ranked.human, second)
        thing = overlaps(pixel_iou, ranked.thing, first, ranked.thing, second)
        repeats = human * np.sqrt(thing) > threshold
        better.append(first[repeats])
        worse.append(second[repeats])
    turns = np.empty(len(order), np.intp)
    turns[order] = place_in_run(keys)
    return suppress_in_turn(np.concatenate(better), np.concatenate(worse), turns)
