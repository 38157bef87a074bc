"""A sample of images on which a guess at a file's meaning is quick to try."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.detection.guesses import Guess
from snellen.core.errors import InputError
from snellen.datasets.predictions import with_sizes
from snellen.datasets.records import Instances, Predictions
from snellen.engines.detection.task import Truth, labels_of
from snellen.metrics.arrays import Floats, Index, Integers
from snellen.metrics.grouping import order_by_falling, place_in_run, spans, stable_order
from snellen.metrics.overlap import corners_of, iou


@dataclass(frozen=True, slots=True, eq=False)
class TrialImages:
    """The best detections of some images, each paired with every object of its image."""

    found: Instances
    sides: Floats  # (detections, 2): the image's width and height
    start: Index  # (detections,), where each one's pairs begin
    detection: Index  # (pairs,)
    corners: Floats  # (pairs, 4), of the object
    category: Integers  # (pairs,), of the object

    @classmethod
    def of(cls, truth: Truth, predictions: Predictions, pairs: int, best: int) -> TrialImages:
        """Take evenly spread images, and in each as many detections as it has objects."""
        images, found, objects = predictions.images, predictions.found, truth.dataset.objects
        counts = np.bincount(objects.image, minlength=len(images.ids))
        taken = np.minimum(np.minimum(counts, best), np.bincount(found.image, None, len(counts)))
        eligible = np.flatnonzero(images.scored & (taken > 0))
        step = min(int((taken * counts)[eligible].sum()) // pairs, len(eligible) // 10) + 1
        chosen = np.zeros(len(counts), np.bool_)
        chosen[eligible[::step]] = True
        rows = np.flatnonzero(chosen[found.image])
        assert found.score is not None
        rows = rows[order_by_falling(found.image[rows], found.score[rows])]
        found = found.take(rows[place_in_run(found.image[rows]) < taken[found.image[rows]]])
        with suppress(InputError):
            images = with_sizes(truth.dataset, images, found.image)
        sides = np.maximum(images.sizes[:, ::-1], 1.0)
        each = counts[found.image]
        paired = objects.take(
            stable_order(objects.image)[spans((np.cumsum(counts) - counts)[found.image], each)]
        )
        in_fractions = truth.dataset.is_proto
        corners = (
            paired.box * np.tile(sides[paired.image], 2) if in_fractions else corners_of(paired.box)
        )
        detection = np.repeat(np.arange(len(found)), each)
        return cls(
            found, sides[found.image], np.cumsum(each) - each, detection, corners, paired.category
        )

    def fit(self, corners: Floats) -> Floats:
        """As AP would rate these boxes if their classes were right: from 0 to 1."""
        overlaps = iou(corners[..., self.detection, :], self.corners)
        best = np.maximum.reduceat(overlaps, self.start, axis=-1)
        return np.asarray(np.clip((best - 0.45) / 0.5, 0, 1).mean(axis=-1))

    def fit_of(self, guess: Guess) -> float:
        return float(self.fit(guess.corners(self.found.box, self.sides)))

    def confusion(self, guess: Guess, ids: list[int]) -> tuple[Integers, NDArray[np.intp]]:
        """The file's class ids, and how often each lies on an object of each of the truth's."""
        overlaps = iou(guess.corners(self.found.box, self.sides)[self.detection], self.corners)
        best = order_by_falling(self.detection, overlaps)[self.start]
        hit = overlaps[best] >= 0.5
        given, row = np.unique(self.found.category[hit], return_inverse=True)
        cells = row * len(ids) + labels_of(self.category[best[hit]], ids)
        return given, np.bincount(cells, None, len(given) * len(ids)).reshape(len(given), len(ids))
