"""Detections from a training loop, kept image by image until they are scored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from snellen.core.errors import Faults, InputError
from snellen.core.source import Source
from snellen.datasets.arrays import read_loaded
from snellen.datasets.coco_entries import object_column
from snellen.datasets.options import FileOptions
from snellen.datasets.records import BoxFormat, Instances, Results, distinct_ids
from snellen.datasets.shapes import check_numbers
from snellen.formats.blame import Blame
from snellen.metrics.grouping import stable_order

_Image: TypeAlias = tuple[Instances, BoxFormat]


def split_batch(batch: object, options: FileOptions) -> dict[str, _Image | None]:
    """Take any loaded form that `snellen.score` takes. An image without detections gets None.

    NaN is refused at once, not at the end.
    """
    source = Source("<batch>", value=batch)
    with Faults() as faults:
        results = read_loaded(source, options.iou_type or "bbox", faults)
        check_numbers(results.found, Blame(str(source), results.label, faults))
    ids, image = distinct_ids(results.found.image)
    found = replace(results.found, image=np.zeros(len(image), np.int8))  # its key names the image
    parts = np.split(stable_order(image), np.cumsum(np.bincount(image)))[:-1]
    return dict.fromkeys(results.named or ()) | {
        key: (found.take(rows), options.box_format or results.box_format)
        for key, rows in zip(ids, parts, strict=True)
    }


def join_batches(records: Mapping[str, Any]) -> Source:
    """Put the images together again, each under its key."""
    images: dict[str, _Image] = {key: record for key, record in records.items() if record}
    formats = {box_format for _, box_format in images.values()} or {"xywh"}
    if len(formats) > 1:
        problem, fix = "gave boxes in different formats", "use one form for all batches"
        raise InputError("<batch>", "", problem, fix, code="bad_box")
    parts = [found for found, _ in images.values()]
    nothing = Instances(np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros(0))
    keys = object_column(list(images)).repeat([len(part) for part in parts] or 0)
    found = replace(Instances.join(parts or [nothing]), image=keys)
    results = Results(found, lambda row: f"image {keys[row]}", formats.pop(), named=list(records))
    return Source.of(results, "predictions")
