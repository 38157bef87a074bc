"""When almost nothing matches, try the usual mistakes and name the one that explains it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from snellen.benchmarks.hoi.job import HoiJob
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.records import MATCH, Triplets, among_best, overlaps, pixel_iou
from snellen.core.context import Context
from snellen.core.evidence import Evidence
from snellen.datasets.records import BoxFormat, Reading
from snellen.engines.ranked.low_score import better_reading, warn_of_low_score
from snellen.metrics.arrays import Floats
from snellen.metrics.grouping import pairs_with_equal_keys

_IMAGES_TRIED, _GUESSES_TRIED = 200, 500
_SUSPECT_RECALL = 0.25
_BOX_FORMATS: Mapping[BoxFormat, str] = {
    "xywh": "x, y, width, height",
    "cxcywh": "centre x, centre y, width, height",
    "yxyx": "y1, x1, y2, x2",
}


def warn_if_near_zero(job: HoiJob, evidence: Evidence, context: Context) -> None:
    """Warn if hardly any true triplet was found, or far more would be with the boxes reread."""
    predictions, truths = evidence.tables["predictions"], evidence.tables["truths"]
    recall = np.count_nonzero(predictions["type"] == Type.TP) / max(len(truths["label"]), 1)
    if recall >= _SUSPECT_RECALL:
        return
    first = int(evidence.samples["position"][predictions["sample"][:1]].sum())
    true, guesses = job.within(range(first, first + _IMAGES_TRIED)).triplets()
    tried = guesses.take(among_best(guesses.image, _GUESSES_TRIED))
    true = true.take(np.isin(true.image, tried.image) & ~np.isnan(true.thing[:, 0]))
    found = f"Only {recall:.1%} of the true triplets were found"
    cause = _misread(true, tried) if len(tried) else None
    misread = cause and f"{found}: {cause}."
    warn_of_low_score(
        recall, misread, lambda: f"{found}: {_other_cause(true, tried, evidence)}.", context
    )


def _misread(true: Triplets, guesses: Triplets) -> str | None:
    if guesses.human.max() <= 2:
        return "the boxes are fractions of the image's size, and must be in pixels"
    boxes = guesses.human, guesses.thing
    readings = {
        f"the boxes look like {form}, and must be x1, y1, x2, y2": tuple(
            map(Reading(name).corners, boxes)
        )
        for name, form in _BOX_FORMATS.items()
    } | {"the human and the object look swapped": boxes[::-1]}
    given = _located(true, guesses, *boxes)
    best = better_reading(readings, given, lambda cause: _located(true, guesses, *readings[cause]))
    return best[0] if best and best[1] > _SUSPECT_RECALL else None


def _other_cause(true: Triplets, guesses: Triplets, evidence: Evidence) -> str:
    covered = len(np.unique(evidence.tables["predictions"]["sample"]))
    if covered < len(evidence) / 10:
        return f"{covered:,} of the {len(evidence):,} images have a prediction that counts"
    if _located(true, guesses, guesses.human, guesses.thing) > _SUSPECT_RECALL:
        return "the boxes are right and the classes are not, so check the order of the labels"
    return (
        "the boxes do not lie on the true ones. Check that they are scaled back to the original "
        "image's size, and that each record names its own image"
    )


def _located(true: Triplets, guesses: Triplets, human: Floats, thing: Floats) -> float:
    """The share of true triplets whose two boxes some prediction matches, whatever its class."""
    found = np.zeros(len(true), np.bool_)
    for truth, guess in pairs_with_equal_keys(true.image, guesses.image):
        both = overlaps(pixel_iou, true.human, truth, human, guess) >= MATCH
        both &= overlaps(pixel_iou, true.thing, truth, thing, guess) >= MATCH
        found[truth[both]] = True
    return float(found.sum() / max(len(found), 1))
