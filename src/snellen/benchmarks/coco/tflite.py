"""TFLite's rules, and how its tools turn COCO annotations into their own ground truth."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults
from snellen.datasets.records import Dataset, Instances, TfliteBoxes
from snellen.engines.detection.protocol import Metric, Protocol
from snellen.formats.blame import Blame
from snellen.formats.ids import base_name
from snellen.formats.values import as_int
from snellen.metrics.average_precision import Grid
from snellen.metrics.grouping import stable_order
from snellen.metrics.overlap import corners_of, fractions

PROTOCOL = Protocol(
    "TFLite detection",
    {"mAP": Metric(range(10))} | {f"AP{50 + 5 * i}": Metric(range(i, i + 1)) for i in range(10)},
    headline=("mAP", "AP50", "AP75"),
    thresholds=np.float32(0.5) + np.arange(10, dtype=np.float32) * np.float32(0.05),
    grid=Grid(np.arange(101, dtype=np.float32), scale=100),
    counts_classes_without_objects=True,
    single=True,
)


def prepare(dataset: Dataset, keep_empty: bool = False) -> TfliteBoxes:
    """Keep the annotated images, in the file's order, and the boxes that stay inside them.

    Crowds become ordinary objects. Images go by their base names.
    """
    kept = kept_images(dataset, keep_empty)
    objects = kept_objects(dataset)
    objects = objects.take(stable_order(objects.image))
    places = np.flatnonzero(kept).tolist()
    names = [base_name(dataset.file_names[place]) for place in places]
    with Faults() as faults:
        uses = Counter(names)
        for place, name in zip(places, names, strict=True):
            if not name or uses[name] > 1:
                problem = f"shares the file name {name}" if name else "has no file_name"
                fix = "give each image a file name of its own: TFLite finds images by name"
                where = f"image {dataset.image_ids[place]}"
                faults.add(dataset.source, where, problem, fix, code="bad_file_name")
    return TfliteBoxes(
        names,
        [as_int(dataset.image_ids[place]) for place in places],
        (np.cumsum(kept, dtype=np.int32) - 1)[objects.image],
        objects.category.astype(np.int64),
        objects.box.astype(np.float32),
        np.ones(len(objects), np.float32),
    )


def kept_images(dataset: Dataset, keep_empty: bool) -> NDArray[np.bool_]:
    """Mark the images that are scored, and see that each has a size."""
    kept = keep_empty | (np.bincount(dataset.objects.image, minlength=len(dataset.sizes)) > 0)
    with Faults() as faults:
        Blame(dataset.source, lambda row: f"image {dataset.image_ids[row]}", faults).add(
            kept & (dataset.sizes[:, 0] == 0),
            "has no width and height",
            "add them: the tflite protocol works in fractions of the image",
            "bad_image_size",
        )
    return kept


def kept_objects(dataset: Dataset) -> Instances:
    """The objects that stay inside their images, with corners as fractions."""
    kept = dataset.objects.take(~past_the_edge(dataset))
    corners = fractions(corners_of(kept.box), dataset.sizes[kept.image])
    return Instances(kept.image, kept.category, corners, id=kept.id)


def past_the_edge(dataset: Dataset) -> NDArray[np.bool_]:
    """Mark the objects that reach over the right or the bottom edge, which TFLite drops."""
    height, width = dataset.sizes[dataset.objects.image].T
    corners = corners_of(dataset.objects.box)
    return np.asarray((corners > np.stack([width, height] * 2, axis=1)).any(axis=1))
