"""From a truth and predictions to the engine's task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.coco import tflite
from snellen.benchmarks.coco.protocols import protocol_of
from snellen.benchmarks.coco.truth import Truth
from snellen.core.evidence import text_column
from snellen.datasets.records import Predictions
from snellen.engines.detection.matching import Task, renumber
from snellen.metrics.arrays import Integers

_MAX_TABLE = 1 << 20


def make_task(truth: Truth, predictions: Predictions) -> Task:
    """Apply the predictions' reading, and leave out what the protocol does not score."""
    images, reading, found = predictions.images, predictions.reading, predictions.found
    single = protocol_of(truth.setup).single
    order = images.order(single)
    positions = np.flatnonzero(images.scored[order])
    places = order[positions]
    sample = np.full(len(images.ids), -1, np.int32)
    sample[places] = np.arange(len(places))
    samples = {
        "id": text_column(images.ids)[places],
        "position": positions,
        "file": text_column(images.files)[places],
    }

    if not images.scored.all():
        found = found.take(images.scored[found.image])
    if not single:
        box = replace(predictions, found=found).pixel_boxes()
    elif reading.normalised:
        box = reading.corners(found.box).astype(np.float32)
    else:
        box = tflite.fractions(reading.corners(found.box), images.sizes[found.image])
    category = reading.categories(found.category, truth.categories)
    ids = sorted({*truth.categories, *(np.unique(category).tolist() if single else ())})
    found = replace(found, category=labels_of(category, ids), box=box)
    if found.category.min(initial=0) < 0:
        found = found.take(found.category >= 0)
    objects = replace(truth.objects, category=labels_of(truth.objects.category, ids))
    classes = _named(ids, truth.categories)
    return Task(
        truth.setup,
        protocol_of(truth.setup),
        samples,
        classes,
        renumber(sample, objects),
        renumber(sample, found),
    )


def labels_of(categories: Integers, ids: list[int]) -> NDArray[np.int32]:
    """The place of each category among sorted ids, or -1."""
    low, high = int(categories.min(initial=0)), int(categories.max(initial=0))
    if high - low < min(_MAX_TABLE, len(categories) - 1):
        return labels_of(np.arange(low, high + 1), ids)[categories - low]
    place = np.searchsorted(ids, categories).astype(np.int32)
    return np.where(np.isin(categories, ids), place, np.int32(-1))


def _named(ids: list[int], categories: Mapping[int, str]) -> dict[int, str]:
    names = {key: categories.get(key, str(key)) for key in ids}
    uses = Counter(names.values())
    return {key: name if uses[name] == 1 else f"{name} ({key})" for key, name in names.items()}
