"""Reading several runs of the same images when there is no truth to join them to.

The runs themselves then say which images and classes exist. Those make a data set without
objects, to which each run is joined as it would be to a truth.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.datasets.joining import named_by_labels
from snellen.datasets.layouts import gather, read_results
from snellen.datasets.options import FileOptions
from snellen.datasets.records import NO_CLASS, Dataset, Instances, Reading, Results, distinct_ids
from snellen.formats.ids import NameIndex, class_key, look_up
from snellen.formats.run_record import read_run_record

_ANY_SIZE = 1000  # overlaps do not depend on the size by which fractions are scaled


def read_alone(runs: Sequence[tuple[Source, FileOptions, Context]], points: int) -> list[Results]:
    """Read the runs, with their class numbers final and their classes named where possible.

    If only some have a model's indices, as YOLO's text files do, then the options on class numbers
    are for those. To shift both runs alike would never bring them together.
    """
    read = [_read(source, options, points, context) for source, options, context in runs]
    any_indices, joined = any(one.numbering == "indices" for one in read), []
    for results, (source, options, context) in zip(read, runs, strict=True):
        is_meant = results.numbering == "indices" or options.labels or not any_indices
        own = options if is_meant else replace(options, class_ids=None, class_offset=None)
        joined.append(_settled(results, source, own, context))
    return joined


def _read(source: Source, options: FileOptions, points: int, context: Context) -> Results:
    (part,) = gather([source])
    if part[0].layout != "tflite_debug":
        read_run_record(part[0].source, context)
    with Faults() as faults:
        return read_results(part, options, points * (options.iou_type == "keypoints"), faults)


def _settled(results: Results, source: Source, options: FileOptions, context: Context) -> Results:
    found, names = results.found, context.provenance.get("categories")
    if len(found) and found.class_name is None and (labels := options.labels or results.labels):
        found = named_by_labels(found, labels, results.numbering, options, source.name, context)
    elif options.numbers_classes:
        reading = Reading(class_ids="coco80" if options.class_ids == "coco80" else "truth")
        shifted = found.category + (options.class_offset or 0)
        found = replace(found, category=reading.categories(shifted, ()), class_name=None)
    elif names and found.class_name is None:
        numbers, inverse = np.unique(found.category, return_inverse=True)
        named = [names.get(str(number), str(number)) for number in numbers.tolist()]
        found = replace(found, class_name=np.array(named, np.object_)[inverse])
    if results.run is not None:  # a phone's log lists its images
        found = replace(found, image=np.array(results.run, np.object_)[found.image])
        results = replace(results, run=None, named=results.run, by_name=True, normalised=True)
        results = replace(results, box_format="xyxy")
    normalised = results.normalised or options.normalised
    box_format = options.box_format or results.box_format
    return replace(
        results,
        found=found,
        box_format=box_format,
        normalised=normalised,
        numbering="ids",
        labels=None,
    )


def stand_in(
    runs: Mapping[str, Results],
    listed: Mapping[str, str],
    root: Path | None,
    context: Context,
    *,
    only_listed: bool,
) -> tuple[Dataset, list[Results]]:
    """The data set that the named runs share, and the runs in its terms.

    `listed` gives the file of each image id in the folder `root`, if there is one. `only_listed`
    says that a model was run on just those, so that the caller will leave any others out.
    """
    categories, joined = _classes(runs)
    images = _images(runs, listed, only_listed, context)
    is_scaleless = root is None and all(run.normalised for run in joined)
    nothing = np.zeros(0, np.bool_)
    objects = Instances(
        np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros((0, 4)), area=np.zeros(0)
    )
    dataset = Dataset(
        str(root or "the two runs"),
        "unlabelled",
        list(images),
        list(images.values()),
        np.full((len(images), 2), _ANY_SIZE * is_scaleless, np.int64),
        categories,
        replace(objects, crowd=nothing),
        nothing,
        nothing,
        image_root=root,
        ids_are_names=any(run.by_name for run in joined),
    )
    return dataset, joined


def _classes(runs: Mapping[str, Results]) -> tuple[dict[int, str], list[Results]]:
    """Join classes by name if every run has names, and else by number."""
    found = {source: run.found for source, run in runs.items() if len(run.found)}
    spelt = {
        source: distinct_ids(one.class_name)
        for source, one in found.items()
        if one.class_name is not None
    }
    keys = [set(map(class_key, names)) for names, _ in spelt.values()]
    categories: dict[int, str] = {}
    if len(spelt) == len(found) > 0 and set.intersection(*keys):
        ids = {key: place for place, key in enumerate(sorted(set.union(*keys)))}
        for source, (names, inverse) in spelt.items():
            own = [ids[class_key(name)] for name in names]
            categories = dict(zip(own, names, strict=True)) | categories
            found[source] = replace(found[source], category=np.array(own, np.int64)[inverse])
    else:
        for source, one in found.items():
            if np.any(one.category == NO_CLASS):
                problem = "names its classes, but the other run has none of those names"
                fix = "give the other run's class names in order, one a line, with --labels FILE"
                raise InputError(source, "", problem, fix, code="ambiguous_classes")
            numbers, first = np.unique(one.category, return_index=True)
            categories = {number: str(number) for number in numbers.tolist()} | categories
            if one.class_name is not None:
                categories |= dict(zip(numbers.tolist(), one.class_name[first], strict=True))
    return categories, [
        replace(run, found=replace(found.get(source, run.found), class_name=None))
        for source, run in runs.items()
    ]


def _images(
    runs: Mapping[str, Results], listed: Mapping[str, str], only_listed: bool, context: Context
) -> dict[str, str]:
    """Each image's id and file: those of the folder if it has them all, or else the runs' own."""
    has_files = all(run.found.file_name is not None for run in runs.values())
    own: list[dict[str, str]] = []
    for run in runs.values():
        keys = run.found.file_name if has_files else run.found.image
        assert keys is not None
        silent = run.named_files if has_files else run.named or ()
        is_name = has_files or run.by_name
        own.append({key: key * is_name for key in [*distinct_ids(keys)[0], *silent]})
    every = {key: file for images in own for key, file in images.items()}
    places = {key: place for place, key in enumerate(listed)}
    is_listed = (look_up(list(every), places) >= 0) & (not has_files)
    is_listed |= NameIndex(list(listed.values())).find_all(list(every)) >= 0
    if listed and is_listed.all():
        return dict(listed)
    lacking = {key: every[key] for key, has in zip(every, is_listed, strict=True) if not has}
    if only_listed and all(images.keys() - lacking.keys() for images in own if images):
        message = (
            f"The folder lacks {counted(len(lacking), 'image')} of the predictions "
            f"({some(lacking, 3)}), so only its own {len(listed):,} were compared."
        )
        context.warn("images_left_out", message)
        return {**listed, **lacking}
    if all(own) and not set.intersection(*map(set, own)):
        examples = " against ".join(some(images, 2) for images in own)
        problem = f"have no image in common ({examples})"
        fix = "give two runs of the same images; if they name them differently, add --images"
        raise InputError(" and ".join(runs), "", problem, fix, code="unknown_image")
    if listed:
        absent = some(lacking, 3)
        message = f"The folder lacks images that the runs name ({absent}), so they are not shown."
        context.warn("images_not_found", message)
    return {key: file or listed.get(key, "") for key, file in every.items()}
