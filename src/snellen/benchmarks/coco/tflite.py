"""How TFLite's tools turn COCO annotations into their own ground truth."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults
from snellen.datasets.records import Dataset, TfliteBoxes
from snellen.formats.blame import Blame
from snellen.formats.ids import base_name
from snellen.formats.values import as_int
from snellen.metrics.arrays import Floats
from snellen.metrics.grouping import stable_order
from snellen.metrics.overlap import corners_of


def prepare(dataset: Dataset, keep_empty: bool = False) -> TfliteBoxes:
    """Keep the annotated images, in the file's order, and the boxes that stay inside them.

    Crowds become ordinary objects. Images go by their base names.
    """
    kept = kept_images(dataset, keep_empty)
    objects = dataset.objects.take(~past_the_edge(dataset))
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
        fractions(corners_of(objects.box), dataset.sizes[objects.image]),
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


def past_the_edge(dataset: Dataset) -> NDArray[np.bool_]:
    """Mark the objects that reach over the right or the bottom edge, which TFLite drops."""
    height, width = dataset.sizes[dataset.objects.image].T
    corners = corners_of(dataset.objects.box)
    return np.asarray((corners > np.stack([width, height] * 2, axis=1)).any(axis=1))


def fractions(corners: Floats, sizes: NDArray[np.int64]) -> NDArray[np.float32]:
    """Divide pixels by each row's height and width in float64, then round once."""
    return (corners / sizes[:, [1, 0, 1, 0]]).astype(np.float32)
