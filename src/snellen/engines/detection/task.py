"""The labels as a protocol sees them, and the task of matching predictions to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import text_column
from snellen.core.signature import Setup, fingerprint
from snellen.datasets.records import Dataset, Images, Instances, Predictions
from snellen.engines.detection.matching import Task, renumber
from snellen.engines.detection.protocol import Protocol
from snellen.metrics.arrays import Integers
from snellen.metrics.grouping import stable_order
from snellen.metrics.overlap import fractions

_MAX_TABLE = 1 << 20


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """A data set, with the images and the objects of it that a protocol scores."""

    dataset: Dataset
    setup: Setup
    protocol: Protocol
    images: Images
    objects: Instances  # under a `single` protocol, boxes are float32 corners, as fractions


def fingerprint_of(images: Images, objects: Instances, protocol: Protocol) -> str:
    """Hash what the protocol uses, so that a proto equals the annotations that it came from."""
    order = images.order(protocol.single)
    order = order[images.scored[order]]
    position = np.zeros(len(images.ids), np.intp)
    position[order] = np.arange(len(order))
    owner = position[objects.image]
    rows = stable_order(owner)
    columns = (objects.category, objects.box, objects.area, objects.exempt, objects.crowd)
    shapes = (objects.keypoints, objects.mask)
    return fingerprint(
        [images.ids[place] for place in order.tolist()],
        owner[rows],
        *(column.take(rows, axis=0) for column in (*columns, *shapes) if column is not None),
    )


def make_task(truth: Truth, predictions: Predictions) -> Task:
    """Apply the predictions' reading, and leave out what the protocol does not score."""
    images, reading, found = predictions.images, predictions.reading, predictions.found
    protocol, categories = truth.protocol, truth.dataset.categories
    order = images.order(protocol.single)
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
    if not protocol.single:
        box = replace(predictions, found=found).pixel_boxes()
    elif reading.normalised:
        box = reading.corners(found.box).astype(np.float32)
    else:
        box = fractions(reading.corners(found.box), images.sizes[found.image])
    category = reading.categories(found.category, categories)
    strangers = np.unique(category).tolist() if protocol.counts_classes_without_objects else ()
    ids = sorted({*categories, *strangers})
    found = replace(found, category=labels_of(category, ids), box=box)
    if found.category.min(initial=0) < 0:
        found = found.take(found.category >= 0)
    objects = replace(truth.objects, category=labels_of(truth.objects.category, ids))
    objects, found = renumber(sample, objects), renumber(sample, found)
    return Task(truth.setup, protocol, samples, _named(ids, categories), objects, found)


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
