"""Labels that come with each batch, as the list of dicts that torchmetrics and torchvision use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from snellen.benchmarks.detection.batches import ImageRows, by_image, joined, split_batch
from snellen.benchmarks.detection.options import DetectionOptions
from snellen.core.errors import Faults, InputError, Notice, bad_option, shown
from snellen.core.source import Source
from snellen.core.workers import slices
from snellen.datasets.arrays import read_loaded
from snellen.datasets.labels import read_labels
from snellen.datasets.records import Dataset, Instances, Reading, Results
from snellen.datasets.shapes import check_numbers, with_keypoints, with_mask_areas
from snellen.formats.blame import Blame
from snellen.formats.values import as_floats, as_id
from snellen.metrics.arrays import Floats
from snellen.metrics.grouping import distinct

_SOURCE = "<targets>"
_FORM = (
    "give a dict for each image, with boxes (n, 4) and labels (n,), and masks (n, height, width) "
    "or keypoints (n, points, 3) if those are scored"
)
_CLOSE_CORNERS = 20  # coordinates; of fewer, none may be on the other side by chance

_Targets: TypeAlias = Mapping[str, Mapping[str, Any]]  # by the name that messages give the image


def split_pairs(
    outputs: object, targets: object, options: DetectionOptions, labelled: bool
) -> Iterator[tuple[str | None, ImageRows | None, ImageRows | None]]:
    """Yield each image's id, if it has one, its detections and, if `labelled`, its objects."""
    outputs, targets = _dicts(outputs, "<batch>"), _dicts(targets, _SOURCE)
    if len(outputs) != len(targets):
        problem = f"has {len(outputs)} outputs for {len(targets)} targets"
        fix = "give an output for every image, with empty arrays if nothing was detected"
        raise InputError("<batch>", "", problem, fix, code="bad_batch")
    pairs = enumerate(zip(outputs, targets, strict=True))
    keys = [_key(place, output, target, labelled) for place, (output, target) in pairs]
    names = [key or f"{place} of the batch" for place, key in enumerate(keys)]
    # The whole batch is read at once, unless a sampler's padding has put an image in it twice.
    for rows in slices(len(names), len(names) if len(set(names)) == len(names) > 0 else 1):
        if part := names[rows]:
            detections = split_batch(dict(zip(part, outputs[rows], strict=True)), options)
            labels = dict(zip(part, targets[rows], strict=True))
            objects = _objects(labels, options) if labelled else [None] * len(part)
            yield from zip(keys[rows], map(detections.__getitem__, part), objects, strict=True)


def _key(
    place: int, output: Mapping[str, Any], target: Mapping[str, Any], labelled: bool
) -> str | None:
    given = target.get("image_id", output.get("image_id"))
    key = as_id(given)
    if key is None and (given is not None or not labelled):
        problem = "has no image_id" if given is None else f"image_id is {shown(given)}"
        fix = "give each target its image's id: one whole number, or text"
        raise InputError(_SOURCE, f"item {place}", problem, fix, code="missing_image_id")
    if "scores" not in output:
        fix = "give the outputs first, with boxes, scores and labels, and the targets second"
        raise InputError("<batch>", f"item {place}", "has no scores", fix, code="missing_score")
    return key


def _dicts(value: object, source: str) -> Sequence[Mapping[str, Any]]:
    if not isinstance(value, list | tuple) or not all(isinstance(one, Mapping) for one in value):
        raise InputError(source, "", "is not a list of dicts", _FORM, code="bad_batch")
    return value


def _objects(targets: _Targets, options: DetectionOptions) -> Sequence[ImageRows]:
    """Each image's objects, copied, with boxes as x, y, width, height."""
    iou_type, counts = options.iou_type or "bbox", {}
    for name, target in targets.items():
        if (labels := as_floats(target.get("labels", "none"))) is None:
            raise InputError(_SOURCE, f"image {name}", "has no labels", _FORM, code="bad_shape")
        counts[name] = labels.size
    objects = _shapes(targets, counts, iou_type)
    box = objects.box.copy()
    if iou_type != "bbox" and (boxed := {k: one for k, one in targets.items() if "boxes" in one}):
        rows = np.repeat([name in boxed for name in targets], list(counts.values()))
        box[rows] = _shapes(boxed, counts, "bbox").box
    box = Reading(options.box_format or "xyxy").boxes(box)
    if (inverted := box[:, 2:] < 0).any():
        name = objects.image[inverted.any(axis=1)][0]
        problem = "has a box with a negative width or height"
        fix = "give corners (x1, y1, x2, y2), or name another form with box_format"
        raise InputError(_SOURCE, f"image {name}", problem, fix, code="bad_box")
    crowd, difficult, area = (_column(targets, counts, k) for k in ("iscrowd", "difficult", "area"))
    area[area <= 0] = np.nan  # torchmetrics, too, takes this for "not known"
    labelled = Instances(
        objects.image,
        objects.category,
        box,
        area=area,
        crowd=crowd != 0,
        difficult=difficult != 0,
        keypoints=objects.keypoints,
        mask=objects.mask,
        mask_size=objects.mask_size,
    )
    return by_image(labelled, list(counts.values()))


def _shapes(targets: _Targets, counts: Mapping[str, int], iou_type: str) -> Instances:
    """A target has the form of an output, without the scores."""
    outputs = {name: {**one, "scores": np.zeros(counts[name])} for name, one in targets.items()}
    try:
        with Faults() as faults:
            found = read_loaded(Source(_SOURCE, value=outputs), iou_type, faults).found
            check_numbers(found, Blame(_SOURCE, lambda row: f"image {found.image[row]}", faults))
    except InputError as error:
        raise InputError.of([replace(fault, fix=_FORM) for fault in error.faults]) from None
    return found


def _column(targets: _Targets, counts: Mapping[str, int], key: str) -> Floats:
    """A number for each object, which is 0 where its target lacks the key."""

    def refusal(name: str) -> InputError:
        problem, fix = f"{key} is {shown(targets[name][key])}", "give one number for each object"
        return InputError(_SOURCE, f"image {name}", problem, fix, code="bad_shape")

    if not any(key in target for target in targets.values()):
        return np.zeros(sum(counts.values()))
    parts = {}
    for name, target in targets.items():
        numbers = as_floats(target[key]) if key in target else np.zeros(counts[name])
        if numbers is None or numbers.size != counts[name]:
            raise refusal(name)
        parts[name] = numbers
    column = np.concatenate(list(parts.values()), axis=None)
    if not np.isfinite(column).all():
        raise refusal(next(name for name, one in parts.items() if not np.isfinite(one).all()))
    return column


def join_targets(targets: Mapping[str, Any], results: Results, options: DetectionOptions) -> Source:
    """Make a truth whose classes are all that were labelled, predicted or named."""
    if options.normalised or options.numbers_classes:
        name = "normalised" if options.normalised else "class_ids, class_offset"
        fix = "give outputs and targets in pixels, with the same labels"
        raise bad_option(name, "cannot apply without a truth file", fix)
    ids, objects = list(targets), joined(targets.values())
    names = dict(enumerate(read_labels(options.labels).lines)) if options.labels else {}
    classes = {*names, *distinct(np.append(objects.category, results.found.category)).tolist()}
    classes |= {key for key in options.classes or () if isinstance(key, int)}
    sizes, none = np.zeros((len(ids), 2), np.int64), np.zeros(len(objects), np.bool_)
    if objects.crowd is None:  # no image has an object
        objects = replace(objects, score=None, area=np.zeros(0), crowd=none, difficult=none)
    unlabelled = none
    with Faults() as faults:
        blame = Blame(_SOURCE, lambda row: f"image {ids[objects.image[row]]}", faults)
        if options.iou_type == "segm":
            if objects.mask_size is not None:
                sizes[objects.image] = objects.mask_size
            objects = with_mask_areas(objects, sizes, blame)
        if options.iou_type == "keypoints":
            objects = with_keypoints(objects, None, blame)
            assert objects.keypoints is not None
            unlabelled = np.asarray(~(objects.keypoints[..., 2] > 0).any(axis=1))
    categories = {key: names.get(key) or str(key) for key in sorted(classes)}
    objects = replace(objects, id=np.full(len(objects), None))
    files = [""] * len(ids)
    dataset = Dataset(_SOURCE, "targets", ids, files, sizes, categories, objects, none, unlabelled)
    return Source(_SOURCE, value=replace(dataset, notices=_of_corners(objects.box, options)))


def _of_corners(box: Floats, options: DetectionOptions) -> tuple[Notice, ...]:
    """Corners that are read as sizes grow alike in both lists, and match too well.

    A far corner is never less than the near one, but often only a little more. A width that is
    often only a little more than its x would also be less now and then.
    """
    if options.box_format not in ("xywh", "cxcywh"):
        return ()
    first, second = box[:, :2] + box[:, 2:] / 2 * (options.box_format == "cxcywh"), box[:, 2:]
    if np.any(second < first) or np.count_nonzero(second < 1.5 * first) < _CLOSE_CORNERS:
        return ()
    message = (
        f"The boxes of {_SOURCE} seem to be corners (x1, y1, x2, y2), but were read as box_format="
        f'"{options.box_format}" says, which raises AP. If they are corners, drop box_format.'
    )
    return (Notice("likely_misread", message),)
