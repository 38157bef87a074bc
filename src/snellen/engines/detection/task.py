"""The labels as a protocol sees them, and the task of matching predictions to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import text_column
from snellen.core.signature import Setup, fingerprint
from snellen.datasets.records import Dataset, Federation, Images, Instances, Predictions
from snellen.engines.detection.matching import Task, renumber
from snellen.engines.detection.protocol import Protocol
from snellen.metrics.arrays import Floats, Integers
from snellen.metrics.grouping import is_among, order_by_falling, place_in_run, stable_order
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
    classes: Sequence[int] | None = None  # the ids of the classes that are scored; None is all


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
        *(
            np.take(np.asarray(column), rows, 0)
            for column in (*columns, *shapes)
            if column is not None
        ),
    )


def marked(*flags: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    """Mark the rows that have any of these flags. A layout gives None for a flag that it lacks."""
    return np.asarray(np.any([flag for flag in flags if flag is not None], axis=0))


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
        "size": images.sizes[places].astype(np.int32),  # height and width; 0 where unknown
    }

    found = replace(found, category=reading.categories(found.category, categories))
    if protocol.image_cap:
        found = _best(found, found.image, protocol.image_cap)
    if protocol.class_cap:
        by_class = np.unique(found.category, return_inverse=True)[1]
        found = _best(found, by_class, protocol.class_cap)
    if not images.scored.all():
        found = found.take(images.scored[found.image])
    found = replace(found, box=_boxes(replace(predictions, found=found), protocol))

    takes_strangers = protocol.counts_classes_without_objects or protocol.class_agnostic
    strangers = np.unique(found.category).tolist() if takes_strangers else ()
    ids = sorted(truth.classes or {*categories, *strangers})
    federation = truth.dataset.federation if protocol.federated else None
    objects, found = _labelled(truth.objects, ids), _labelled(found, ids)
    if federation is not None:
        found = _judged(found, objects, federation, ids)
    objects, found = renumber(sample, objects), renumber(sample, found)
    task = Task(truth.setup, protocol, samples, _named(ids, categories), objects, found)
    if protocol.class_agnostic:
        task = as_one_class(task)
    if protocol.federated:
        frequency = federation.frequency if federation else {}
        task = replace(task, groups=[frequency.get(key, "") for key in task.classes])
    return task


def as_one_class(task: Task) -> Task:
    """Pool the classes. Ties then go by class and then by row, as they do in pycocotools."""
    objects, detections = (
        replace(rows.take(stable_order(rows.category)), category=np.zeros(len(rows), np.int32))
        for rows in (task.objects, task.detections)
    )
    return replace(task, classes={0: "object"}, objects=objects, detections=detections)


def _best(found: Instances, groups: Integers, cap: int) -> Instances:
    """Keep the best `cap` detections of each group; of equal scores, the first in the file."""
    if np.bincount(groups).max(initial=0) <= cap:
        return found
    assert found.score is not None
    order = order_by_falling(groups, found.score)
    return found.take(np.sort(order[place_in_run(groups[order]) < cap]))


def _boxes(predictions: Predictions, protocol: Protocol) -> Floats:
    if not protocol.single:
        return predictions.pixel_boxes()
    corners = predictions.reading.corners(predictions.found.box)
    if predictions.reading.normalised:
        return corners.astype(np.float32)
    return fractions(corners, predictions.images.sizes[predictions.found.image])


def _labelled(rows: Instances, ids: list[int]) -> Instances:
    """Turn category ids into places among `ids`, and drop the rows of other classes."""
    rows = replace(rows, category=labels_of(rows.category, ids))
    return rows if rows.category.min(initial=0) >= 0 else rows.take(rows.category >= 0)


def _judged(
    found: Instances, objects: Instances, federation: Federation, ids: list[int]
) -> Instances:
    """Keep the detections of classes that are known to be in their image, or not to be in it.

    Where a class has objects that were not labelled, its detections cannot be called false.
    """

    def keys(images: Integers, labels: Integers) -> Integers:
        return images.astype(np.int64) * (len(ids) + 1) + labels + 1  # a label may be -1

    negative, incomplete = (
        keys(pairs[:, 0], labels_of(pairs[:, 1], ids))
        for pairs in (federation.negative, federation.not_exhaustive)
    )
    checked = np.concatenate([keys(objects.image, objects.category), negative])
    found = found.take(np.isin(keys(found.image, found.category), checked))
    return replace(found, exempt=is_among(keys(found.image, found.category), incomplete))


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
