"""One model's detections, from any layout, joined to the truth and checked against it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.datasets.layouts import locate, read_results
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Dataset, Images, Instances, Predictions, Reading, distinct_ids
from snellen.datasets.shapes import check_numbers, with_keypoints, with_masks
from snellen.formats.blame import Blame
from snellen.formats.files import is_file
from snellen.formats.ids import NameIndex, base_name, look_up
from snellen.formats.run_record import read_run_record


def read_predictions(
    sources: Sequence[Source],
    truth: Dataset,
    options: FileOptions,
    context: Context,
    *,
    scored: NDArray[np.bool_] | None = None,
    keypoints: int = 17,
    fractions: bool = False,
) -> Predictions:
    """Read one file, or several that are parts of one run.

    `scored` marks the images that count, and `keypoints` is their number in a pose. `fractions`
    says that boxes will be compared as TFLite does: in fractions, on the images that were run.
    """
    located = [locate(source, "predictions") for source in sources]
    images, parts, formats = truth.images(scored), [], set()
    with Faults() as faults:
        for source, layout in located:
            with faults.catching():
                results = read_results(source, layout, options, faults)
                found, blame = results.found, Blame(str(source), results.label, faults)
                if results.run is None:
                    found = replace(found, image=_find_images(found.image, truth, blame, context))
                    parts.append(_checked(found, truth, options, keypoints, blame, context))
                elif len(located) == 1:
                    images, at = _find_run(source, results.run, truth, images, fractions, context)
                    parts.append(replace(found, image=at[found.image]))
                else:
                    problem, fix = "a run's log cannot be joined to others", "score each on its own"
                    raise InputError(source, "", problem, fix, code="ambiguous")
                formats.add(options.box_format or results.box_format)
                context.provenance.update(results.provenance)
    name, is_run = some(source for source, _ in located), results.run is not None
    if len(located) > 1:
        _refuse_unlike_parts(name, parts, len(formats), truth)
    elif not is_run:
        read_run_record(located[0][0], context)
    found, normalised = Instances.join(parts), options.normalised or is_run
    if normalised != fractions:  # one unit must become the other
        images = with_sizes(truth, images, found.image)
    reading = Reading(formats.pop(), normalised, options.class_ids, options.class_offset)
    return Predictions(name, images, found, reading, boxes_are_certain=is_run)


def _find_images(
    ids: NDArray[Any], truth: Dataset, blame: Blame, context: Context
) -> NDArray[np.int32]:
    """Find each detection's image, or -1.

    Ids are the truth's ids, or else all of them are file names or stems. A proto lacks the images
    without annotations, so there an unknown id is only a warning.
    """
    texts, inverse = distinct_ids(ids)
    by_id = {key: index for index, key in enumerate(truth.image_ids)}
    place = look_up(texts, by_id)
    inexact = np.array([text not in by_id for text in texts], np.bool_)
    if inexact.any():
        named = NameIndex(truth.file_names).find_all(texts)
        # 000001 is the stem of 000001.jpg before it is the id 1, where those are two images.
        stems = inexact & (place >= 0) & (named >= 0) & (named != place)
        if stems.any() or (np.all(place < 0) and np.any(named >= 0)):
            place = named
            message = f"{blame.source}: its image ids were matched to the truth's file names."
            context.warn("matched_by_name", message)
    unknown = [text for text, found in zip(texts, place.tolist(), strict=True) if found < 0]
    if unknown and truth.is_proto and len(unknown) < len(texts):
        context.warn(
            "images_not_in_truth",
            f"{blame.source}: {counted(len(unknown), 'image')} left out, which {truth.source} has "
            f"no record of: {some(unknown)}. TFLite's tools drop images without annotations.",
        )
    elif unknown:
        blame.add(
            place[inverse] < 0,
            lambda row: f"image_id {texts[inverse[row]][:60]} is not in the truth",
            f"score against the split that the model was run on. The truth lacks {len(unknown):,} "
            f"of {counted(len(texts), 'image')} here; its ids are {some(truth.image_ids, 3)}",
            "unknown_image",
        )
    return np.maximum(place, -1)[inverse]


def _find_run(
    source: Source,
    names: Sequence[str],
    truth: Dataset,
    images: Images,
    leave_out: bool,
    context: Context,
) -> tuple[Images, NDArray[np.int32]]:
    """Find the images of a TFLite run by name.

    With `leave_out` only those are scored, so an upload must have them all.
    """
    place = NameIndex(images.files).find_all(names)
    strangers = [name for name, found in zip(names, place.tolist(), strict=True) if found < 0]
    if strangers and (not truth.is_proto or len(strangers) == len(names)):
        problem = (
            f"is not in the truth ({len(strangers):,} of {counted(len(names), 'image')} are not)"
        )
        fix = f"give the truth of the images that were run; this one has {some(images.files, 3)}"
        raise InputError(source, f"image {strangers[0]}", problem, fix, code="unknown_image")
    if strangers:
        context.warn(
            "images_not_in_truth",
            f"{truth.source} has no record of {counted(len(strangers), 'image')} of the run: "
            f"{some(strangers)}. They are scored as having no objects.",
        )
        place[place < 0] = len(images.ids) + np.arange(len(strangers))
        images = Images(
            [*images.ids, *strangers],
            [*images.files, *strangers],
            np.pad(images.sizes, ((0, len(strangers)), (0, 0))),
            np.pad(images.scored, (0, len(strangers)), constant_values=True),
        )
    ran = np.bincount(place, minlength=len(images.ids)) > 0
    if absent := np.flatnonzero(images.scored & ~ran).tolist():
        if leave_out and source.upload:
            problem = f"lacks {counted(len(absent), 'image')} of the split"
            raise InputError(source, "", problem, "run every image", code="missing_image")
        fate = "They are left out" if leave_out else "Their objects count as missed"
        context.warn(
            "images_not_run",
            f"{source} lacks {counted(len(absent), 'image')} of the truth: "
            f"{some(images.files[index] for index in absent)}. {fate}, so the score is not "
            "that of the whole set.",
        )
    return replace(images, scored=images.scored & ran) if leave_out else images, place


def with_sizes(truth: Dataset, images: Images, used: NDArray[np.int32]) -> Images:
    """See that the `used` images have sizes, reading those of a proto's images from their files."""
    lacking = (np.bincount(used, minlength=len(images.ids)) > 0) & (images.sizes[:, 0] == 0)
    sizes = images.sizes.copy()
    with Faults() as faults:
        for place in np.flatnonzero(lacking & images.scored).tolist():
            path = truth.image_root / base_name(images.files[place]) if truth.image_root else None
            if path is not None and is_file(path):
                from snellen.formats.images import open_image

                sizes[place] = open_image(Source.of(path, "image"), load=False).size[::-1]
                continue
            fix = "add its width and height"
            if truth.is_proto:
                fix = "name the images' folder with --image-folder, or give the COCO annotations"
            problem = "has no size, which is needed to convert between pixels and fractions"
            where = f"image {images.ids[place]}"
            faults.add(truth.source, where, problem, fix, code="bad_image_size")
    return replace(images, sizes=sizes)


def _checked(
    found: Instances,
    truth: Dataset,
    options: FileOptions,
    points: int,
    blame: Blame,
    context: Context,
) -> Instances:
    """Give the shapes that will be compared, and leave out the rows of unknown images."""
    check_numbers(found, blame)
    known = found.image >= 0
    unboxed = np.isnan(found.box[:, 0])
    if options.iou_type == "segm":
        found = with_masks(found, truth.sizes, blame)
    elif options.iou_type == "keypoints":
        found = with_keypoints(found, points, blame)
    elif unboxed.any():
        found = _boxed_by_shapes(found, truth.sizes, blame)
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


def _boxed_by_shapes(found: Instances, sizes: NDArray[np.int64], blame: Blame) -> Instances:
    """Give a record without a box the one around its mask, or else around its keypoints."""
    box, area = found.box.copy(), np.full(len(found), np.nan)
    for column in (found.mask, found.keypoints):
        if column is None:
            continue
        rows = np.isnan(box[:, 0]) & column.astype(np.bool_)
        part, part_blame = found.take(rows), blame.within(rows)
        if column is found.mask:
            part = with_masks(part, sizes, part_blame)
            area[rows] = part.area
        else:
            part = with_keypoints(part, None, part_blame)
        box[rows] = np.nan_to_num(part.box)
    fix = "give every record a bbox: four finite numbers, [x, y, width, height]"
    blame.add(np.isnan(box[:, 0]), "has no bbox, or one of NaN", fix, "missing_bbox")
    return replace(found, box=box, area=area)


def _refuse_unlike_parts(
    name: str, parts: Sequence[Instances], formats: int, truth: Dataset
) -> None:
    """Several files must be parts of one run: two models' detections together score nonsense."""
    groups = [np.unique(np.stack([part.image, part.category], axis=1), axis=0) for part in parts]
    shared, uses = np.unique(np.concatenate(groups), axis=0, return_counts=True)
    if np.any(uses > 1):
        image, category = shared[uses > 1][0]
        problem = f"has detections of class {category} in more than one of these files"
        fix = "give the parts of one run only; to compare models, score each and use `compare`"
        where = f"image {truth.image_ids[image]}"
        raise InputError(name, where, problem, fix, code="overlapping_files")
    if formats > 1:
        fix = "write all parts in one form"
        raise InputError(name, "", "give boxes in different formats", fix, code="bad_box")
