"""A low score is often a file read in the wrong convention. This finds the one that fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.evidence import Evidence
from snellen.datasets.predictions import with_sizes
from snellen.datasets.records import BoxFormat, ClassIds, Predictions, Reading
from snellen.engines.detection.matching import match
from snellen.engines.detection.summary import official
from snellen.engines.detection.task import Truth, labels_of, make_task

_NEAR_ZERO = 0.02
_CLEAR_FACTOR = 1.5

# Simplest first, so that of two that fit equally the simpler is named.
_CLASSES: dict[tuple[ClassIds, int], str] = {
    ("truth", 0): "the truth's own class ids",
    ("truth", 1): "class ids that are one too low",
    ("truth", -1): "class ids that are one too high",
    ("coco80", 0): "80 class ids from 0, where the truth has COCO's 91",
    ("coco80", -1): "80 class ids from 1, where the truth has COCO's 91",
    ("index", 0): "class ids counted from 0 without the truth's gaps",
    ("index", -1): "class ids counted from 1 without the truth's gaps",
    ("coco91", 0): "COCO's 91 class ids, where the truth has 80",
}
_BOXES: dict[BoxFormat, str] = {
    "xywh": "boxes as x, y, width, height",
    "xyxy": "corner boxes (x1, y1, x2, y2)",
    "cxcywh": "boxes as centre x, centre y, width, height",
    "yxyx": "corner boxes with y first (y1, x1, y2, x2)",
}


def explain_low_score(
    truth: Truth,
    predictions: Predictions,
    evidence: Evidence,
    trial: NDArray[np.bool_],
    context: Context,
) -> None:
    """Try the usual mistakes on the `trial` samples, and score the best of them in full."""
    metric = truth.protocol.main
    given = official(evidence, truth.protocol, metric) or 0
    scored = np.zeros(len(predictions.images.ids), np.bool_)
    order = predictions.images.order(truth.protocol.single)
    scored[order[evidence.samples["position"][trial]]] = True
    sample = replace(
        predictions,
        images=replace(predictions.images, scored=scored),
        found=predictions.found.take(scored[predictions.found.image]),
    )
    best = max(_readings(truth, predictions), key=lambda one: _score(truth, sample, one))
    mended = given if best == predictions.reading else _score(truth, predictions, best)
    if mended >= max(_CLEAR_FACTOR * given, given + _NEAR_ZERO):
        causes, flags = zip(*_changes(predictions.reading, best), strict=True)
        steps = [f"add {' '.join(filter(None, flags))}"] if any(flags) else []
        steps += [] if all(flags) else ["drop --normalised"]
        context.warn(
            "likely_misread",
            f"{metric} is only {given:.4f}, and {predictions.source} seems to have "
            f"{' and '.join(causes)}. Read that way, it scores {metric} {mended:.4f}. "
            f"If that is what it holds, {' and '.join(steps)}.",
        )
    elif given < _NEAR_ZERO:
        context.warn(
            "near_zero",
            f"{metric} is {given:.4f}, and no usual mistake in boxes or class ids explains it. "
            "See that shapes are in pixels of the original images, not of the model's input, and "
            "that each image id belongs to the image that was run.",
        )


def _readings(truth: Truth, predictions: Predictions) -> Iterator[Reading]:
    current = predictions.reading
    yield current
    formats, normalised = [current.box_format], current.normalised
    if truth.protocol.iou_type == "bbox" and not predictions.boxes_are_certain:
        formats += [name for name in get_args(BoxFormat) if name != current.box_format]
        normalised = bool(np.quantile(predictions.found.box, 0.99) <= 2)
    given = np.unique(predictions.found.category)
    by_effect: dict[bytes, Reading] = {}
    for reading in (Reading(class_ids=ids, class_offset=offset) for ids, offset in _CLASSES):
        if reading.class_ids != "coco91" or len(truth.dataset.categories) == 80:
            labels = labels_of(
                reading.categories(given, truth.dataset.categories),
                sorted(truth.dataset.categories),
            )
            by_effect.setdefault(labels.tobytes(), reading)
    for box_format, reading in product(formats, by_effect.values()):
        yield replace(reading, box_format=box_format, normalised=normalised)


def _score(truth: Truth, predictions: Predictions, reading: Reading) -> float:
    rules, images = truth.protocol, predictions.images
    try:
        if reading.normalised != rules.single:
            images = with_sizes(truth.dataset, images, predictions.found.image)
    except InputError:
        return 0
    task = make_task(truth, replace(predictions, images=images, reading=reading))
    return official(match(task), rules, rules.main) or 0


def _changes(current: Reading, better: Reading) -> Iterator[tuple[str, str]]:
    """Each difference in words, and the options to add for it."""
    if better.box_format != current.box_format:
        yield _BOXES[better.box_format], f"--box-format {better.box_format}"
    if better.normalised and not current.normalised:
        yield "normalised boxes (fractions of the image)", "--normalised"
    if current.normalised and not better.normalised:
        yield "boxes in pixels", ""
    flags = []
    if better.class_ids != current.class_ids:
        flags.append(f"--class-ids {better.class_ids}")
    if better.class_offset != current.class_offset:
        flags.append(f"--class-offset {better.class_offset}")
    if flags:
        yield _CLASSES[better.class_ids, better.class_offset], " ".join(flags)
