"""The four protocols, as the images, triplets and predictions that each one keeps."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.records import (
    Guesses,
    Overlap,
    TrueTriplets,
    among_best,
    keyed,
    overlaps,
    pixel_iou,
    wide_iou,
)
from snellen.metrics.arrays import Flags, Integers
from snellen.metrics.greedy import suppress_in_turn
from snellen.metrics.grouping import pairs_with_equal_keys, place_in_run, stable_order


@dataclass(frozen=True, slots=True)
class HicoProtocol:
    """One evaluator's rules."""

    name: str
    overlap: Overlap
    no_interaction: bool = True  # whether those 80 classes count
    empty_images: bool = False  # whether predictions count on images without a true triplet
    limit: int | None = None  # predictions kept in each image
    shift: int = 0  # added to predicted boxes, where the evaluator takes them as 0-based
    known_objects: bool = False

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
        if self.shift:
            kept = replace(kept, human=kept.human + self.shift, thing=kept.thing + self.shift)
        return kept

    def _has_class(self, labels: Integers) -> Flags:
        real = classes.VERB_OF[labels] != classes.NO_INTERACTION
        return np.asarray((labels >= 0) & (real | self.no_interaction))


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        HicoProtocol("qpic", wide_iou, limit=100),
        HicoProtocol("diag-hoi", wide_iou, no_interaction=False),
        HicoProtocol("official", pixel_iou, empty_images=True, shift=1),
        HicoProtocol("known-object", pixel_iou, empty_images=True, shift=1, known_objects=True),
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
