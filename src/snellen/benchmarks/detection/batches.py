"""Detections from a training loop, kept image by image until they are scored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from snellen.core.errors import Faults, InputError
from snellen.core.source import Source
from snellen.datasets.arrays import image_outputs, read_loaded
from snellen.datasets.coco_entries import object_column
from snellen.datasets.options import FileOptions
from snellen.datasets.records import BoxFormat, Instances, Results, distinct_ids
from snellen.datasets.shapes import check_numbers
from snellen.formats.blame import Blame
from snellen.formats.values import as_id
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
    found = replace(results.found, image=object_column(ids)[image])
    parts = np.split(stable_order(image), np.cumsum(np.bincount(image)))[:-1]
    named = filter(None, (as_id(key) for key, _ in image_outputs(source, batch)))
    return dict.fromkeys(named) | {
        key: (found.take(rows), options.box_format or results.box_format)
        for key, rows in zip(ids, parts, strict=True)
    }


def join_batches(records: Mapping[str, Any]) -> Source:
    """Put the images together again."""
    images: list[_Image] = list(filter(None, records.values()))
    if not images:
        return Source.of([], "predictions")
    if len({box_format for _, box_format in images}) > 1:
        problem, fix = "gave boxes in different formats", "use one form for all batches"
        raise InputError("<batch>", "", problem, fix, code="bad_box")
    found = Instances.join([found for found, _ in images])
    results = Results(found, lambda row: f"image {found.image[row]}", images[0][1])
    return Source.of(results, "predictions")
