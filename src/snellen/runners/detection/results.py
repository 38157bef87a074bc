"""A run's detections as a COCO results file, and as TFLite's tools hold them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.datasets.records import TfliteBoxes
from snellen.formats.atomic import atomic_writer
from snellen.formats.json import encode_json
from snellen.runners.detection.catalogue import ListedImage
from snellen.runners.detection.classes import CategoryMap
from snellen.runners.detection.masks import rescale
from snellen.runners.detection.outcome import ImageOutcome

_FAR_OUTSIDE = 3  # image widths
_TINY = 2  # pixels
_NOTHING = ImageOutcome((0, 0), b"", 0, 0, 0)


def write_results(
    path: Path,
    entries: Mapping[str, ListedImage],
    outcomes: Mapping[str, ImageOutcome],
    classes: CategoryMap,
    *,
    with_names: bool,
) -> None:
    """Write a results list, one detection a line, in pixels of the truth's image if it has one.

    `with_names` adds each class's name, for a layout in which a bare number would be in doubt.
    """
    with atomic_writer(path) as stream:
        stream.write(b"[")
        separator = b"\n"
        for name, outcome in outcomes.items():
            for row in _rows(entries[name], outcome, classes):
                if with_names:
                    row["category_name"] = classes.names.get(row["category_id"], "")
                stream.write(separator + encode_json(row))
                separator = b",\n"
        stream.write(b"\n]\n")


def _rows(
    entry: ListedImage, outcome: ImageOutcome, classes: CategoryMap
) -> Iterator[dict[str, Any]]:
    found = classes.apply(outcome.detections)
    size = entry.size or outcome.size
    boxes = found.corners.astype(np.float64) * (size * 2)
    boxes[:, 2:] -= boxes[:, :2]
    columns = classes.rows(outcome.detections), found.index, boxes, found.score
    for at, category, box, score in zip(*(column.tolist() for column in columns), strict=True):
        row = {"image_id": entry.id, "category_id": category, "bbox": box, "score": score}
        if outcome.masks is not None:
            counts = rescale(outcome.masks[at], outcome.size, size)
            row["segmentation"] = {"size": size[::-1], "counts": counts}
        if outcome.keypoints is not None:
            scale = [*np.divide(size, outcome.size), 1]
            row["keypoints"] = (np.reshape(outcome.keypoints[at], (-1, 3)) * scale).ravel().tolist()
        yield row


def as_tflite_boxes(
    outcomes: Mapping[str, ImageOutcome | None], classes: CategoryMap
) -> TfliteBoxes:
    """Join the detections of one image or more. An image without an outcome has none."""
    parts = [classes.apply((one or _NOTHING).detections) for one in outcomes.values()]
    return TfliteBoxes(
        names=list(outcomes),
        ids=[None] * len(outcomes),
        image=np.arange(len(parts), dtype=np.int32).repeat([len(one.score) for one in parts]),
        class_id=np.concatenate([one.index for one in parts]),
        corners=np.concatenate([one.corners for one in parts]),
        score=np.concatenate([one.score for one in parts]),
    )


def review(
    entries: Mapping[str, ListedImage], outcomes: Mapping[str, ImageOutcome], context: Context
) -> None:
    """Warn of signs that the boxes are not on the scale that the truth has."""
    if resized := [
        name for name, one in outcomes.items() if entries[name].size not in (None, one.size)
    ]:
        message = (
            f"The truth gives another size for {counted(len(resized), 'image')} ({some(resized)}). "
            "Boxes were scaled to that size, which is wrong if an image was cropped or turned "
            "(see --exif)."
        )
        context.warn("image_size_differs", message)
    reach = np.concatenate([one.detections.corners[:, 2] for one in outcomes.values()])
    if len(reach) and np.median(reach) > _FAR_OUTSIDE:
        message = (
            "Most boxes lie far outside their image. If they are in pixels, add --pixel-boxes "
            "where they start with the top, or --head boxes where they start with the left."
        )
        context.warn("boxes_outside", message)
    widths = np.repeat(
        [one.size[0] for one in outcomes.values()],
        [len(one.detections.score) for one in outcomes.values()],
    )
    if len(reach) and (reach * widths).max() < _TINY:
        message = (
            "Every box ends in its image's first pixels, as fractions would. A function must give "
            "pixels. For a model, give --head boxes if they start with the left, or --head ssd."
        )
        context.warn("boxes_tiny", message)
