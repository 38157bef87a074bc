"""Detections from a training loop, kept image by image until they are scored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from snellen.core.errors import Faults, InputError
from snellen.core.source import Source
from snellen.datasets.arrays import read_loaded
from snellen.datasets.coco_entries import quick_ids
from snellen.datasets.options import FileOptions
from snellen.datasets.records import BoxFormat, Instances, Results, distinct_ids
from snellen.datasets.shapes import check_numbers
from snellen.formats.blame import Blame
from snellen.metrics.grouping import spans, stable_order

_NOTHING = Instances(np.zeros(0), np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros(0))


@dataclass(slots=True, eq=False)
class ImageRows:
    """One image's rows of a batch. They are copied out of it only when they are pickled."""

    batch: Instances  # its `image` column means nothing
    start: int
    count: int
    box_format: BoxFormat = "xywh"

    def __reduce__(self) -> tuple[Any, ...]:
        """Equal images pickle alike, whatever else their batches held."""
        own = self.batch.take(self.start + np.arange(self.count)) if self.count else _NOTHING
        return ImageRows, (own, 0, self.count, self.box_format)


def by_image(
    batch: Instances, counts: list[int], box_format: BoxFormat = "xywh"
) -> list[ImageRows]:
    """Divide rows that stand image by image, given how many each image has."""
    batch = replace(batch, image=np.zeros(len(batch), np.int8))
    starts = accumulate(counts, initial=0)
    return [
        ImageRows(batch, start, count, box_format)
        for count, start in zip(counts, starts, strict=False)
    ]


def joined(images: Iterable[ImageRows]) -> Instances:
    """Stack the rows of images. Their `image` column counts those images from 0."""
    starts, counts, offsets, size = [], [], {}, 0
    for one in images:
        if one.batch not in offsets:
            offsets[one.batch], size = size, size + len(one.batch)
        starts.append(offsets[one.batch] + one.start)
        counts.append(one.count)
    rows = spans(np.array(starts, np.intp), lengths := np.array(counts, np.intp))
    found = Instances.join([*offsets] or [_NOTHING]).take(rows)
    return replace(found, image=np.arange(len(counts), dtype=np.int32).repeat(lengths))


def split_batch(batch: object, options: FileOptions) -> dict[str, ImageRows | None]:
    """Take any loaded form that `snellen.score` takes. An image without detections gets None.

    NaN is refused at once, not at the end.
    """
    source = Source("<batch>", value=batch)
    with Faults() as faults:
        results = read_loaded(source, options.iou_type or "bbox", faults)
        check_numbers(results.found, Blame(str(source), results.label, faults))
    ids, image = distinct_ids(results.found.image)
    counts, is_mixed = np.bincount(image).tolist(), (image[1:] < image[:-1]).any()
    found = results.found.take(stable_order(image)) if is_mixed else results.found
    parts = by_image(found, counts, options.box_format or results.box_format)
    return dict.fromkeys(results.named or ()) | dict(zip(ids, parts, strict=True))


def join_batches(records: Mapping[str, Any]) -> Source:
    """Put the images together again, each under its key."""
    images: dict[str, ImageRows] = {key: record for key, record in records.items() if record}
    formats = {one.box_format for one in images.values()} or {"xywh"}
    if len(formats) > 1:
        problem, fix = "gave boxes in different formats", "use one form for all batches"
        raise InputError("<batch>", "", problem, fix, code="bad_box")
    found = joined(images.values())
    keys = quick_ids(list(images))[found.image]
    found = replace(found, image=keys)
    results = Results(found, lambda row: f"image {keys[row]}", formats.pop(), named=list(records))
    return Source.of(results, "predictions")
