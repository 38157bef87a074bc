"""One model's detections, from any layout, joined to the truth and checked against it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.datasets.joining import (
    choose_numbering,
    find_images,
    join_class_names,
    named_by_digits,
    named_by_labels,
)
from snellen.datasets.layouts import gather, name_of, read_results
from snellen.datasets.options import FileOptions
from snellen.datasets.records import (
    NO_CLASS,
    BoxFormat,
    Dataset,
    Images,
    Instances,
    Predictions,
    Reading,
    Results,
)
from snellen.datasets.shapes import check_numbers, with_keypoints, with_masks
from snellen.formats.blame import Blame
from snellen.formats.ids import NameIndex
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
    any_class: bool = False,
) -> Predictions:
    """Read one file, or several that are parts of one run.

    `scored` marks the images that count, and `keypoints` is their number in a pose. `fractions`
    says that boxes will be compared as TFLite does: in fractions, on the images that were run.
    With `any_class`, classes will be pooled, so their numbering need not be settled.
    """
    located = gather(sources)
    name = some(map(name_of, located))
    if len(sources) == 1 and located[0][0].layout != "tflite_debug":
        read_run_record(located[0][0].source, context)
    run = _Joiner(truth, options, context, keypoints, truth.images(scored))
    with Faults() as faults:
        for part in located:
            with faults.catching():
                points = keypoints if options.iou_type == "keypoints" else truth.keypoint_count
                results = read_results(part, options, points, faults)
                context.warnings.extend(results.notices)
                context.provenance.update(results.provenance)
                if results.run is None:
                    run.add(results, Blame(name_of(part), results.label, faults))
                elif len(located) == 1:
                    run.add_log(part[0].source, results, leave_out=fractions)
                else:
                    problem, fix = "a run's log cannot be joined to others", "score each on its own"
                    raise InputError(name_of(part), "", problem, fix, code="ambiguous")
    if len(located) > 1:
        _refuse_unlike_parts(name, run.parts, len(run.forms), truth)
    found, form = Instances.join(run.parts), run.forms.pop() if run.forms else _Form()
    if form.numbering == "names":
        reading = Reading()
    elif form.numbering == "ids" or options.numbers_classes or any_class:
        reading = Reading("xywh", False, options.class_ids or "truth", options.class_offset or 0)
    else:
        reading = choose_numbering(found.category, form.numbering, truth, name, context)
    reading = replace(reading, box_format=form.box_format, normalised=form.normalised)
    # If the protocol works in the other unit, one must become the other.
    images = (
        run.images if form.normalised == fractions else with_sizes(truth, run.images, found.image)
    )
    others = (
        {key: name for name, key in run.strangers.items()} if form.numbering == "names" else None
    )
    return Predictions(name, images, found, reading, results.run is not None, run.seen, others)


class _Form(NamedTuple):
    """What the numbers of one file mean. All parts of a run must agree on it."""

    box_format: BoxFormat = "xywh"
    normalised: bool = False
    numbering: str = "ids"  # as in `Results`, or "names" once classes are joined by name


@dataclass(slots=True)
class _Joiner:
    """Gathers the parts of one run, each joined to the truth."""

    truth: Dataset
    options: FileOptions
    context: Context
    keypoints: int
    images: Images
    parts: list[Instances] = field(default_factory=list)
    forms: set[_Form] = field(default_factory=set)
    strangers: dict[str, int] = field(default_factory=dict)  # class names that the truth lacks
    seen: NDArray[np.bool_] | None = None

    def add(self, results: Results, blame: Blame) -> None:
        truth, options = self.truth, self.options
        image, silent, are_stems = find_images(results, truth, blame, self.context)
        if results.named is not None:
            self.seen = np.zeros(len(truth.image_ids), np.bool_) if self.seen is None else self.seen
            self.seen[silent] = self.seen[image[image >= 0]] = True
        found, numbering = self._classes(replace(results.found, image=image), results, blame.source)
        if numbering == "either" and (not are_stems or "model" in self.context.provenance):
            numbering = "ids"  # it is not Ultralytics' file, or `run detector` wrote it
        box_format, normalised = options.box_format or results.box_format, results.normalised
        if normalised and (found.mask is not None or found.keypoints is not None):
            from snellen.datasets.rows import in_pixels

            self.images = with_sizes(truth, self.images, image[image >= 0])
            found = in_pixels(found, self.images.sizes[image])
            box_format, normalised = "xywh", False
        else:
            normalised |= options.normalised
        sizes = self.images.sizes
        self.parts.append(_checked(found, sizes, options, self.keypoints, blame, self.context))
        if len(found):
            self.forms.add(_Form(box_format, normalised, numbering))

    def add_log(self, source: Source, results: Results, *, leave_out: bool) -> None:
        assert results.run is not None
        self.images, at = _find_run(
            source, results.run, self.truth, self.images, leave_out, self.context
        )
        self.seen = np.bincount(at[at >= 0], minlength=len(self.images.ids)) > 0
        found = replace(results.found, image=at[results.found.image])
        found, numbering = self._classes(found.take(found.image >= 0), results, source.name)
        self.parts.append(found)
        self.forms.add(_Form("xyxy", True, numbering))

    def _classes(self, found: Instances, results: Results, source: str) -> tuple[Instances, str]:
        """Go by a label file, else by the options on numbers, else by the file's own names."""
        truth, options, context = self.truth, self.options, self.context
        labels = None if truth.is_proto else options.labels
        if len(found) and (found.class_name is None or found.category[0] != NO_CLASS):
            if labels := labels or (None if options.numbers_classes else results.labels):
                numbering = results.numbering
                found = named_by_labels(found, labels, numbering, options, source, context, truth)
            elif options.numbers_classes:
                found = replace(found, class_name=None)
            elif results.numbering == "indices" and not truth.is_nameless:
                found = named_by_digits(found, truth)
        bare = replace(found, file_name=None, class_name=None)
        if found.class_name is not None:
            category = join_class_names(found, truth, self.strangers, source, context)
            if category is not None:
                return replace(bare, category=category), "names"
        return bare, results.numbering


def _find_run(
    source: Source,
    names: Sequence[str],
    truth: Dataset,
    images: Images,
    leave_out: bool,
    context: Context,
) -> tuple[Images, NDArray[np.int32]]:
    """Find the images of a TFLite run by name. A withdrawn one has no place.

    With `leave_out` only those are scored, so an upload must have them all.
    """
    place = NameIndex(images.files).find_all(names)
    strangers = [name for name, found in zip(names, place.tolist(), strict=True) if found < 0]
    gone = context.withdrawn_among(strangers, len(names))
    strangers = [name for name in strangers if name not in gone]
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
        place[(place < 0) & ~np.isin(names, list(gone))] = len(images.ids) + np.arange(
            len(strangers)
        )
        images = Images(
            [*images.ids, *strangers],
            [*images.files, *strangers],
            np.pad(images.sizes, ((0, len(strangers)), (0, 0))),
            np.pad(images.scored, (0, len(strangers)), constant_values=True),
        )
    ran = np.bincount(place[place >= 0], minlength=len(images.ids)) > 0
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
    """See that the `used` images have sizes. Those that the truth lacks come from the files."""
    lacking = (np.bincount(used, minlength=len(images.ids)) > 0) & (images.sizes[:, 0] == 0)
    places, sizes = np.flatnonzero(lacking & images.scored), images.sizes.copy()
    if len(places) and truth.image_root and truth.image_root.exists():
        from snellen.datasets import folders

        paths = folders.find_files(
            truth.image_root, [images.files[place] for place in places.tolist()]
        )
        with folders.open_folder(Source.of(truth.image_root, "images")) as folder:
            sizes[places] = folders.image_sizes(folder, paths, turned=not truth.is_proto)
    fix = "name the images' folder with --image-folder, or "
    with Faults() as faults:
        Blame(truth.source, lambda row: f"image {images.ids[places[row]]}", faults).add(
            sizes[places, 0] == 0,
            "has no size, which is needed to convert between pixels and fractions",
            fix + ("give the COCO annotations" if truth.is_proto else "add its width and height"),
            "bad_image_size",
        )
    return replace(images, sizes=sizes)


def _checked(
    found: Instances,
    sizes: NDArray[np.int64],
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
        found = with_masks(found, sizes, blame)
    elif options.iou_type == "keypoints":
        found = with_keypoints(found, points, blame)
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


def _boxed_by_shapes(found: Instances, sizes: NDArray[np.int64], blame: Blame) -> Instances:
    """Give a record without a box the one around its mask, or else around its keypoints."""
    box, area = found.box.copy(), np.full(len(found), np.nan)
    for column in (found.mask, found.keypoints):
        if column is None:
            continue
        rows = np.isnan(box[:, 0]) & np.asarray(column).astype(np.bool_)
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
        raise InputError(name, "", "give boxes or classes in different forms", fix, code="bad_box")
