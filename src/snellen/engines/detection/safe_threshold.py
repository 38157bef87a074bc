"""Choosing the score threshold that meets a precision or a recall, with room for chance.

A threshold meets a target only if the low end of the 95% interval does. Images are the
independent units. Resampling them for every possible threshold would take too long, so the
interval uses the variance that resampling converges to, which running sums give for all at once.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from snellen.core.evidence import Columns, Evidence, Metrics, take
from snellen.core.views import Block, Cell, Column, Table
from snellen.engines.detection.operating_point import (
    METRICS,
    OperatingPoint,
    at_threshold,
    judged,
    round_threshold,
)
from snellen.engines.detection.summary import required_objects
from snellen.metrics.arrays import Doubles, Integers
from snellen.metrics.grouping import is_first, place_in_run, stable_order

_TAIL = 0.025
_FEW_IMAGES = 10
_SLACK = 1.1  # on the standard error, so that a gate's resampled interval clears the target too


@dataclass(frozen=True, slots=True)
class Floors:
    """The least precision and recall that will do. One of them may be None."""

    precision: float | None
    recall: float | None

    def __str__(self) -> str:
        given = {"precision": self.precision, "recall": self.recall}
        return " and ".join(f"{name} {value:g}" for name, value in given.items() if value)


@dataclass(frozen=True, slots=True)
class SafePoint:
    """A threshold that meets the floors, with the low ends of its intervals."""

    point: OperatingPoint
    least_precision: float
    least_recall: float


def choose_thresholds(evidence: Evidence, floors: Floors) -> tuple[Metrics, list[Block]]:
    """The threshold for all classes together, with its precision and recall, and each class's."""
    found, (labels, samples) = judged(evidence), required_objects(evidence)
    names = evidence.constants["class_names"]
    overall = safe_point(found, samples, floors)
    by_class = {
        names[label]: safe_point(
            take(found, found["label"] == label), samples[labels == label], floors
        )
        for label in np.unique(labels).tolist()
    }
    metrics: Metrics = overall.point.metrics if overall else dict.fromkeys(METRICS)
    keyed = {"threshold": overall} | {f"threshold.{name}": one for name, one in by_class.items()}
    metrics |= {key: one.point.threshold if one else None for key, one in keyed.items()}
    return metrics, list(_blocks(floors, overall, by_class))


def safe_point(detections: Columns, owners: Integers, floors: Floors) -> SafePoint | None:
    """Of the thresholds that meet the floors, the one that gives most of the other measure.

    `detections` are `judged` ones, and `owners` has the image of each object to be found.
    """
    if not detections["right"].any():
        return None
    ranked = take(detections, np.argsort(-detections["score"], kind="stable"))
    scores = ranked["score"]
    ends = np.flatnonzero(np.roll(is_first(scores), -1))  # no threshold splits a tie
    precision, recall = (low[ends] for low in _low_ends(ranked, owners))
    meets = (precision >= (floors.precision or 0)) & (recall >= (floors.recall or 0))
    if not meets.any():
        return None
    right = np.cumsum(ranked["right"])[ends]
    if floors.precision and floors.recall:
        merit = right / (ends + 1 + len(owners))  # half of F1
    else:
        merit = right if floors.precision else right / (ends + 1)
    best = int(np.argmax(np.where(meets, merit, -1)))
    last = float(scores[ends[best]])
    below = float(scores[ends[best] + 1]) if ends[best] + 1 < len(scores) else last - 1e-4
    threshold = round_threshold((last + below) / 2, below, last)
    point = at_threshold(detections, len(owners), threshold)
    return SafePoint(point, float(precision[best]), float(recall[best]))


def _low_ends(ranked: Columns, owners: Integers) -> tuple[Doubles, Doubles]:
    """The low ends for precision and for recall, after each detection in ranked order.

    With h hits of d trials in each image, a share p has the variance sum((h - p d)²) / sum(d)².
    That needs the running sums of h², h d and d². When an image's third detection comes, its d²
    goes from 4 to 9: it adds twice the number before it, plus one.
    """
    image, hit = ranked["sample"], ranked["right"].astype(np.float64)
    order = stable_order(image)
    earlier, earlier_hits = np.zeros((2, len(hit)))
    earlier[order] = place = place_in_run(image[order])
    before = np.cumsum(hit[order]) - hit[order]
    earlier_hits[order] = before - before[np.arange(len(hit)) - place]
    objects = np.bincount(owners, minlength=image.max() + 1).astype(np.float64)
    hits, hh = np.cumsum(hit), np.cumsum(hit * (2 * earlier_hits + 1))
    hd, dd = np.cumsum(earlier_hits + hit * (earlier + 1)), np.cumsum(2 * earlier + 1)
    precision = _low_end(hits, np.arange(1.0, len(hit) + 1), hh, hd, dd, np.cumsum(earlier == 0))
    fixed = np.ones(len(hit))
    sums = (hh, np.cumsum(hit * objects[image]), fixed * (objects @ objects))
    images = np.full(len(hit), np.count_nonzero(objects))
    return precision, _low_end(hits, fixed * len(owners), *sums, images)


def _low_end(
    hits: Doubles, trials: Doubles, hh: Doubles, hd: Doubles, dd: Doubles, images: Integers
) -> Doubles:
    """The low end of Wilson's interval, widened for few images as a resampled one is."""
    from scipy.special import stdtrit

    p, freedom = hits / trials, np.maximum(images - 1, 1)
    variance = (hh - 2 * p * hd + p**2 * dd) / trials**2 * images / freedom
    # The variance as that of `size` independent trials, which are never more than there are.
    size = np.minimum(p * (1 - p) / np.maximum(variance, 1e-300), trials)
    t = _SLACK * stdtrit(np.arange(freedom.max() + 1).clip(1), 1 - _TAIL)[freedom]
    ratio = t**2 / np.where(size > 0, size, trials)
    low = (p + ratio / 2 - np.sqrt(ratio * p * (1 - p) + ratio**2 / 4)) / (1 + ratio)
    unseen = p * _TAIL ** (1 / images)  # so few images may all have been easy ones
    thin = (images < _FEW_IMAGES) | (p == 1) | (variance < 1e-12)
    return np.where(images > 1, np.where(thin, np.minimum(low, unseen), low), 0).clip(0)


def _blocks(
    floors: Floors, overall: SafePoint | None, by_class: dict[str, SafePoint | None]
) -> Iterator[Block]:
    def row(name: str, found: SafePoint | None) -> list[Cell]:
        if found is None:
            return [name, *[None] * 6]
        point, metrics = found.point, found.point.metrics
        precision = metrics["precision"], found.least_precision
        recall = metrics["recall"], found.least_recall
        return [name, f"{point.threshold:.8g}", point.kept, *precision, *recall]

    titles = ("Class", "Threshold", "Kept", "Precision", "At least", "Recall", "At least")
    columns = [Column(title, 4) for title in titles]
    met = sum(found is not None for found in by_class.values())
    if overall is None:
        yield f"No threshold gives {floors} over all classes, at the low end of the 95% interval."
    else:
        note = (
            "At least: the low end of the 95% interval. "
            f"{met:,} of {len(by_class):,} classes can meet the target by themselves."
        )
        yield Table(f"Threshold for {floors}", columns, [row("All", overall)], note)
    rows = [row(name, found) for name, found in by_class.items()]
    note = "A class without a threshold misses the target, or has too few images to show otherwise."
    yield Table(f"Threshold for {floors}, by class", columns, rows, note, long=True)
