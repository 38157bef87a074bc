"""One model's detections, from any of its forms, checked against the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.coco import images as image_lookup
from snellen.benchmarks.coco.options import CocoOptions
from snellen.benchmarks.coco.protocols import protocol_of
from snellen.benchmarks.coco.truth import Images, Truth
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, bad_option, counted, some
from snellen.core.source import Source
from snellen.datasets.layouts import Layout, locate
from snellen.datasets.reading import Reading
from snellen.datasets.records import Instances
from snellen.datasets.results_json import Results, read_results
from snellen.datasets.shapes import (
    check_numbers,
    keypoint_boxes,
    keypoint_matrix,
    with_checked_masks,
)
from snellen.datasets.tflite_boxes import TfliteBoxes
from snellen.formats.blame import Blame
from snellen.formats.run_record import read_run_record


@dataclass(frozen=True, slots=True, eq=False)
class Predictions:
    """Detections in the file's order, with boxes and classes still as the file gave them."""

    source: str
    images: Images  # the truth's, with any that only a run on a phone names
    found: Instances
    reading: Reading
    boxes_are_certain: bool = False  # the source's own format leaves no doubt about them


def read_predictions(
    sources: Sequence[Source], truth: Truth, options: CocoOptions, context: Context
) -> Predictions:
    """Read one file, or several that are parts of one run."""
    located = [locate(source, "predictions") for source in sources]
    if any(layout == "log" for _, layout in located):
        predictions = _from_log(located, truth, options, context)
    else:
        predictions = _from_results(located, truth, options, context)
    reading = predictions.reading
    if reading.normalised != protocol_of(truth.setup).single:  # one unit must become the other
        images = image_lookup.with_sizes(truth, predictions.images, predictions.found.image)
        return replace(predictions, images=images)
    return predictions


def _from_log(
    located: Sequence[tuple[Source, Layout]], truth: Truth, options: CocoOptions, context: Context
) -> Predictions:
    from snellen.datasets.tflite_debug import read_debug_log

    source = located[0][0]
    if len(located) > 1:
        fix = "score each run on its own"
        raise InputError(
            source, "", "a run's log cannot be joined to others", fix, code="ambiguous"
        )
    if options.box_format or options.iou_type not in (None, "bbox"):
        flag = "--box-format" if options.box_format else "--iou-type"
        raise bad_option(flag, f"does not apply to {source}, a TFLite run", "drop it")
    run: TfliteBoxes = source.value
    if not source.is_loaded:
        run, provenance = read_debug_log(source)
        context.provenance.update(provenance)
    images, place = image_lookup.of_run(source, run.names, truth, context)
    found = Instances(
        place[run.image], run.class_id, run.corners.astype(float), run.score.astype(float)
    )
    reading = Reading("xyxy", True, options.class_ids, options.class_offset)
    return Predictions(str(source), images, found, reading, boxes_are_certain=True)


def _from_results(
    located: Sequence[tuple[Source, Layout]], truth: Truth, options: CocoOptions, context: Context
) -> Predictions:
    parts, formats = [], set()
    with Faults() as faults:
        for source, layout in located:
            with faults.catching():
                results = _read(source, layout, options, faults)
                blame = Blame(str(source), results.label, faults)
                parts.append(_checked(results.found, truth, options, blame, context))
                formats.add(options.box_format or results.box_format)
    name = some(source for source, _ in located)
    if len(located) == 1:
        read_run_record(located[0][0], context)
    else:
        _refuse_unlike_parts(name, parts, len(formats), truth)
    reading = Reading(formats.pop(), options.normalised, options.class_ids, options.class_offset)
    return Predictions(name, truth.images, Instances.join(parts), reading)


def _read(source: Source, layout: Layout, options: CocoOptions, faults: Faults) -> Results:
    iou_type = options.iou_type or "bbox"
    if layout == "json":
        return read_results(source, iou_type, faults)
    if layout == "csv":
        from snellen.datasets.results_csv import read_csv_results

        return read_csv_results(source)
    from snellen.datasets.results_arrays import from_matrix, read_loaded

    if layout == "npy":
        from snellen.formats.npy import read_npy

        return from_matrix(source, read_npy(source))
    if layout == "proto":
        fix = "give a results file, or the text that run_eval prints with --debug_mode=true"
        raise InputError(source, "", "is a TFLite ground truth", fix, code="not_results")
    return read_loaded(source, iou_type, faults)


def _checked(
    found: Instances, truth: Truth, options: CocoOptions, blame: Blame, context: Context
) -> Instances:
    found = replace(found, image=image_lookup.of_results(found.image, truth, blame, context))
    check_numbers(found, blame)
    known = found.image >= 0
    sizes = np.vstack([truth.images.sizes, [0, 0]])  # an unknown image, -1, has no size
    unboxed = np.isnan(found.box[:, 0])
    if options.iou_type == "segm":
        found = _with_masks(found, sizes, blame)
    elif options.iou_type == "keypoints":
        found = _with_keypoints(found, len(protocol_of(truth.setup).sigmas), blame)
    elif unboxed.any():
        found = _boxed_by_shapes(found, sizes, blame)
        if options.iou_type is None:
            context.warn(
                "boxes_derived",
                f"{blame.source}: {counted(np.count_nonzero(unboxed), 'detection')} without a "
                "bbox, so the boxes around their masks or keypoints were scored. To score those "
                "shapes themselves, add --iou-type segm or --iou-type keypoints.",
            )
    if unboxed.any() and (options.box_format not in (None, "xywh") or options.normalised):
        fix = "drop --box-format and --normalised, or give every record a bbox"
        blame.add(unboxed, "has no bbox for those options to describe", fix, "missing_bbox")
    if options.iou_type != "segm":
        found = replace(found, mask=None, mask_size=None, mask_extent=None)
    if options.iou_type != "keypoints":
        found = replace(found, keypoints=None)
    if options.iou_type in (None, "bbox") and found.area is None:
        return found if known.all() else found.take(known)
    area = np.full(len(found), np.nan) if found.area is None else found.area
    return replace(found, area=area).take(slice(None) if known.all() else known)


def _with_masks(found: Instances, sizes: NDArray[np.int64], blame: Blame) -> Instances:
    if found.mask is None:
        nothing = np.full(len(found), None, np.object_)
        found = replace(found, mask=nothing, mask_size=np.zeros((len(found), 2), np.int64))
    return with_checked_masks(found, sizes[found.image], blame)


def _with_keypoints(found: Instances, count: int | None, blame: Blame) -> Instances:
    lists = np.full(len(found), None, np.object_) if found.keypoints is None else found.keypoints
    points = keypoint_matrix(lists, count, blame)
    box = np.where(np.isnan(found.box), keypoint_boxes(points), found.box)
    return replace(found, box=box, keypoints=points)


def _boxed_by_shapes(found: Instances, sizes: NDArray[np.int64], blame: Blame) -> Instances:
    """Give a record without a box the one around its mask, or else around its keypoints."""
    box, area = found.box.copy(), np.full(len(found), np.nan)
    for column in (found.mask, found.keypoints):
        if column is None:
            continue
        rows = np.isnan(box[:, 0]) & column.astype(np.bool_)
        part, part_blame = found.take(rows), blame.within(rows)
        if column is found.mask:
            part = _with_masks(part, sizes, part_blame)
            area[rows] = part.area
        else:
            part = _with_keypoints(part, None, part_blame)
        box[rows] = np.nan_to_num(part.box)
    fix = "give every record a bbox: four finite numbers, [x, y, width, height]"
    blame.add(np.isnan(box[:, 0]), "has no bbox, or one of NaN", fix, "missing_bbox")
    return replace(found, box=box, area=area)


def _refuse_unlike_parts(name: str, parts: Sequence[Instances], formats: int, truth: Truth) -> None:
    """Several files must be parts of one run: two models' detections together score nonsense."""
    groups = [np.unique(np.stack([part.image, part.category], axis=1), axis=0) for part in parts]
    shared, uses = np.unique(np.concatenate(groups), axis=0, return_counts=True)
    if np.any(uses > 1):
        image, category = shared[uses > 1][0]
        problem = f"has detections of class {category} in more than one of these files"
        fix = "give the parts of one run only; to compare models, score each and use `compare`"
        where = f"image {truth.images.ids[image]}"
        raise InputError(name, where, problem, fix, code="overlapping_files")
    if formats > 1:
        fix = "write all parts in one form"
        raise InputError(name, "", "give boxes in different formats", fix, code="bad_box")
