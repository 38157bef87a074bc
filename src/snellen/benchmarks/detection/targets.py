"""Labels that come with each batch, as the list of dicts that torchmetrics and torchvision use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from snellen.benchmarks.detection.batches import split_batch
from snellen.benchmarks.detection.options import DetectionOptions
from snellen.core.errors import Faults, InputError, bad_option, shown
from snellen.core.source import Source
from snellen.datasets import coco
from snellen.datasets.arrays import read_loaded
from snellen.datasets.labels import read_labels
from snellen.datasets.records import Instances, Reading, Results
from snellen.datasets.shapes import check_numbers
from snellen.formats.blame import Blame
from snellen.formats.values import as_floats, as_id

_SOURCE = "<targets>"
_FORM = (
    "give a dict for each image, with boxes (n, 4) and labels (n,), and masks if those are scored"
)

Annotations = list[dict[str, Any]]


def split_pairs(
    outputs: object, targets: object, options: DetectionOptions, labelled: bool
) -> Iterator[tuple[str | None, object, Annotations | None]]:
    """Yield each image's id, if it has one, its detections and, if `labelled`, its objects."""
    outputs, targets = _dicts(outputs, "<batch>"), _dicts(targets, _SOURCE)
    if len(outputs) != len(targets):
        problem = f"has {len(outputs)} outputs for {len(targets)} targets"
        fix = "give an output for every image, with empty arrays if nothing was detected"
        raise InputError("<batch>", "", problem, fix, code="bad_batch")
    for place, (output, target) in enumerate(zip(outputs, targets, strict=True)):
        given = target.get("image_id", output.get("image_id"))
        key = as_id(given)
        if key is None and (given is not None or not labelled):
            problem = "has no image_id" if given is None else f"image_id is {shown(given)}"
            fix = "give each target its image's id: one whole number, or text"
            raise InputError(_SOURCE, f"item {place}", problem, fix, code="missing_image_id")
        if "scores" not in output:
            fix = "give the outputs first, with boxes, scores and labels, and the targets second"
            raise InputError("<batch>", f"item {place}", "has no scores", fix, code="missing_score")
        name = key or f"{place} of the batch"
        detections = split_batch({name: output}, options)[name]
        yield key, detections, _annotations(name, target, options) if labelled else None


def _dicts(value: object, source: str) -> Sequence[Mapping[str, Any]]:
    if not isinstance(value, list | tuple) or not all(isinstance(one, Mapping) for one in value):
        raise InputError(source, "", "is not a list of dicts", _FORM, code="bad_batch")
    return value


def _annotations(name: str, target: Mapping[str, Any], options: DetectionOptions) -> Annotations:
    """One image's objects as COCO's records, which copies them."""
    iou_type = options.iou_type or "bbox"
    objects = _shapes(name, target, iou_type)
    columns: dict[str, Any] = {"category_id": objects.category.tolist()}
    if iou_type == "bbox" or "boxes" in target:
        box = objects.box if iou_type == "bbox" else _shapes(name, target, "bbox").box
        box = Reading(options.box_format or "xyxy").boxes(box)
        if (box[:, 2:] < 0).any():
            problem = "has a box with a negative width or height"
            fix = "give corners (x1, y1, x2, y2), or name another form with box_format"
            raise InputError(_SOURCE, f"image {name}", problem, fix, code="bad_box")
        columns["bbox"] = box.tolist()
    if objects.mask is not None and objects.mask_size is not None:
        pairs = zip(objects.mask, objects.mask_size.tolist(), strict=True)
        columns["segmentation"] = [{"counts": counts, "size": size} for counts, size in pairs]
    if objects.keypoints is not None:
        columns["keypoints"] = objects.keypoints.tolist()
    for key in ("iscrowd", "difficult", "area"):
        if key in target:
            numbers = as_floats(target[key])
            if numbers is None or numbers.size != len(objects) or not np.isfinite(numbers).all():
                problem, fix = f"{key} is {shown(target[key])}", "give one number for each object"
                raise InputError(_SOURCE, f"image {name}", problem, fix, code="bad_shape")
            columns[key] = (numbers if key == "area" else numbers != 0).ravel().tolist()
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for row in rows:
        if row.get("area", 1) <= 0:  # torchmetrics, too, takes this for "not known"
            del row["area"]
    return rows


def _shapes(name: str, target: Mapping[str, Any], iou_type: str) -> Instances:
    """A target has the form of an output, without the scores."""
    labels = as_floats(target.get("labels", "none"))
    if labels is None:
        raise InputError(_SOURCE, f"image {name}", "has no labels", _FORM, code="bad_shape")
    source = Source(_SOURCE, value={name: {**target, "scores": np.zeros(labels.size)}})
    try:
        with Faults() as faults:
            results = read_loaded(source, iou_type, faults)
            check_numbers(results.found, Blame(_SOURCE, lambda row: f"image {name}", faults))
    except InputError as error:
        raise InputError.of([replace(fault, fix=_FORM) for fault in error.faults]) from None
    return results.found


def join_targets(targets: Mapping[str, Any], results: Results, options: DetectionOptions) -> Source:
    """Make a truth whose classes are all that were labelled, predicted or named."""
    if options.normalised or options.numbers_classes:
        name = "normalised" if options.normalised else "class_ids, class_offset"
        fix = "give outputs and targets in pixels, with the same labels"
        raise bad_option(name, "cannot apply without a truth file", fix)
    annotations = [row | {"image_id": key} for key, rows in targets.items() for row in rows]
    names = dict(enumerate(read_labels(options.labels).lines)) if options.labels else {}
    classes = {*names, *(row["category_id"] for row in annotations)}
    classes |= set(np.unique(results.found.category).tolist())
    classes |= {key for key in options.classes or () if isinstance(key, int)}
    images = []
    for key, rows in targets.items():
        height, width = rows[0].get("segmentation", {}).get("size", (0, 0)) if rows else (0, 0)
        images.append({"id": key, "height": height, "width": width})
    categories = [{"id": key, "name": names.get(key, "")} for key in sorted(classes)]
    document = {"images": images, "categories": categories, "annotations": annotations}
    dataset = coco.read(Source(_SOURCE, value=document), options, "score")
    difficult = np.array([row.get("difficult", False) for row in annotations], np.bool_)
    objects = replace(dataset.objects, difficult=difficult)
    return Source(_SOURCE, value=replace(dataset, layout="targets", objects=objects))
