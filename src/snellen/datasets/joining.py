"""Joining predictions to the truth's images and classes. A name outranks a number."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted, some
from snellen.core.source import Source
from snellen.datasets.options import FileOptions
from snellen.datasets.records import NO_CLASS, Dataset, Instances, Reading, Results, distinct_ids
from snellen.formats.blame import Blame
from snellen.formats.ids import AMBIGUOUS, NameIndex, find_classes, image_key, look_up
from snellen.metrics.arrays import Index, Integers

_Places = NDArray[np.int32]


def find_images(
    results: Results, truth: Dataset, blame: Blame, context: Context
) -> tuple[_Places, _Places, bool]:
    """Find each detection's image, or -1, and the images that are named without a detection.

    Also say whether the ids are the stems of files, as Ultralytics writes them. A proto lacks the
    images without annotations, so there an unknown image is only a warning.
    """
    ids, inverse = distinct_ids(results.found.image)
    known = set(ids)
    others = [key for key in results.named or () if key not in known]
    place, are_stems = _by_id([*ids, *others], truth, results.by_name)
    place, silent, moved = place[: len(ids)], place[len(ids) :], are_stems
    if results.found.file_name is not None:
        ids, names, place, inverse = _with_file_names(ids, place, inverse, results.found)
        by_name = _by_file_name(names, place, truth)
        are_stems |= all(image_key(a) == image_key(b) for a, b in zip(ids, names, strict=True))
        if by_name is not None:
            moved |= bool(np.any((by_name >= 0) & (by_name != place)))
            ids, place = [name or key for name, key in zip(names, ids, strict=True)], by_name
        elif any(names) and any(truth.file_names) and place.min() >= 0:
            context.warn(
                "names_not_in_truth",
                f"{blame.source}: none of its file names ({some(names, 2)}) is in the truth "
                f"({some(truth.file_names, 2)}), so images were joined by id. See that both are "
                "of the same images.",
            )
    if len(results.named_files) and np.any((by_file := _by_name(results.named_files, truth)) >= 0):
        silent = by_file
    if moved and not (truth.ids_are_names or results.by_name):
        message = "its images were matched to the truth's file names, because its ids differ"
        context.warn("matched_by_name", f"{blame.source}: {message}.")

    unknown = [key for key, found in zip(ids, place.tolist(), strict=True) if found < 0]
    gone = context.withdrawn_among(unknown, len(ids))
    unknown = [key for key in unknown if key not in gone]
    if unknown and truth.is_proto and len(unknown) < len(ids):
        context.warn(
            "images_not_in_truth",
            f"{blame.source}: {counted(len(unknown), 'image')} left out, which {truth.source} has "
            f"no record of: {some(unknown)}. TFLite's tools drop images without annotations.",
        )
    elif unknown:
        has_names = results.by_name or results.found.file_name is not None
        blame.add(
            place[inverse] == AMBIGUOUS,
            lambda row: f"{ids[inverse[row]][:60]} does not name one image of the truth alone",
            "give one run's files, and keep the folders that tell images of one name apart",
            "unknown_image",
        )
        theirs = truth.file_names if has_names and any(truth.file_names) else truth.image_ids
        blame.add(
            ((place < 0) & (place != AMBIGUOUS) & ~np.isin(ids, list(gone)))[inverse],
            lambda row: (
                f"image{'_id' * (not has_names)} {ids[inverse[row]][:60]} is not in the truth"
            ),
            f"{_fix_of_unknown(unknown, len(ids), truth)}. The truth lacks {len(unknown):,} "
            f"of {counted(len(ids), 'image')} here; its {'images' if has_names else 'ids'} are "
            f"{some(theirs, 3)}",
            "unknown_image",
        )
    return np.maximum(place, -1)[inverse], silent[silent >= 0], are_stems or truth.ids_are_names


def _fix_of_unknown(unknown: Sequence[str], total: int, truth: Dataset) -> str:
    """Where a layout has no list of images, one may be absent only for want of a file."""
    fix = "score against the split that the model was run on"
    if not truth.ids_are_names:
        return fix
    if len(unknown) == total:
        if not truth.is_nameless and all(find_classes(unknown, truth.categories)):
            return "name a file of one class's detections comp4_det_test_CLASS.txt"
        return f"{fix}, which --split chooses, and call each image by its file's name"
    if truth.layout == "cvat":
        return fix
    if truth.layout == "voc":
        return f"{fix}, and give each image an XML file, even if it shows no object"
    return f"{fix}, and add any image that is missing (to an export without images, its label file)"


def _by_name(names: Sequence[str], truth: Dataset) -> _Places:
    return NameIndex(truth.file_names).find_all(names)


def _by_id(ids: Sequence[str], truth: Dataset, are_names: bool) -> tuple[_Places, bool]:
    """Ids are the truth's ids, or else all of them are file names or stems. Say which."""
    by_id = {key: index for index, key in enumerate(truth.image_ids)}
    place = look_up(ids, by_id)
    inexact = np.array([key not in by_id for key in ids], np.bool_)
    if not inexact.any() and (truth.ids_are_names or not are_names):
        return place, False
    named = _by_name(ids, truth)
    if are_names or truth.ids_are_names:
        use_names = np.any(named != -1)
    else:  # 000001 is the stem of 000001.jpg before it is the id 1, where those are two images
        stems = inexact & (place >= 0) & (named >= 0) & (named != place)
        only_names_fit = np.any(place < 0) and np.all(named >= 0)
        use_names = stems.any() or only_names_fit or (np.all(place < 0) and np.any(named != -1))
    return (named, True) if use_names else (place, False)


def _with_file_names(
    ids: Sequence[str], place: _Places, inverse: Index, found: Instances
) -> tuple[list[str], list[str], _Places, Index]:
    """Tell apart the rows that share an id but not a file name."""
    assert found.file_name is not None
    names, of_name = distinct_ids(found.file_name)
    pairs, of_pair = distinct_ids(inverse * len(names) + of_name)
    id_at, name_at = np.divmod(np.array(pairs, np.intp), len(names) or 1)
    return [ids[at] for at in id_at], [names[at] for at in name_at], place[id_at], of_pair


def _by_file_name(names: Sequence[str], by_id: _Places, truth: Dataset) -> _Places | None:
    """Find images by name. The id stands in where a name is absent, or fits several images."""
    place = _by_name(names, truth)
    if np.all(place == -1):
        return None
    for row in np.flatnonzero((place < 0) & (by_id >= 0)).tolist():
        theirs = truth.file_names[by_id[row]]
        if not names[row] or not theirs or image_key(theirs) == image_key(names[row]):
            place[row] = by_id[row]
    return place


def join_class_names(
    found: Instances, truth: Dataset, strangers: dict[str, int], source: str, context: Context
) -> Integers | None:
    """Give each row the truth's id for its class name, or None if only the numbers can be used.

    A name that the truth lacks gets an id past the truth's own, which is noted in `strangers`.
    """
    assert found.class_name is not None
    names, inverse = distinct_ids(found.class_name)
    classes = {key: name for key, name in truth.categories.items() if key or not truth.has_heading}
    fitting = find_classes(names, classes)
    has_numbers = bool(np.all(found.category != NO_CLASS))
    if has_numbers and not any(fitting):
        if any(names) and not truth.is_nameless:
            context.warn(
                "names_not_in_truth",
                f"{source}: none of its class names ({some(names, 3)}) is in the truth "
                f"({some(truth.categories.values(), 3)}), so classes were joined by number.",
            )
        return None
    first = max(truth.categories, default=0) + 1
    table = [
        ids[0] if ids else strangers.setdefault(name, first + len(strangers)) if name else NO_CLASS
        for name, ids in zip(names, fitting, strict=True)
    ]
    category = np.array(table, np.int64)[inverse]
    for place, (name, ids) in enumerate(zip(names, fitting, strict=True)):
        if len(ids) > 1 or not name:  # only the number can tell
            rows = inverse == place
            if name and not np.isin(found.category[rows], ids).all():
                problem = f"the truth has {len(ids)} categories named {name}"
                fix = "give each category a name of its own, or predict the truth's ids"
                raise InputError(source, "", problem, fix, code="bad_category")
            category[rows] = found.category[rows]
    differs = (category != found.category) & (category < first)
    if has_numbers and not truth.ids_are_names and differs.any():
        message = "its classes were matched to the truth's by name, because its ids differ"
        context.warn("classes_matched_by_name", f"{source}: {message}.")
    return category


def named_by_labels(
    found: Instances,
    file: Source,
    numbering: str,
    options: FileOptions,
    source: str,
    context: Context,
    truth: Dataset | None = None,
) -> Instances:
    """Give bare class numbers the names in a label file, and drop the numbers."""
    from snellen.datasets.labels import read_labels

    if options.class_ids:
        raise bad_option("--class-ids", "cannot be combined with a label file", "drop it")
    known = truth.categories if truth else {}
    labels = read_labels(file, known.values())
    are_classes = find_classes(labels.lines, known)
    if truth and known and truth.is_nameless and not any(are_classes):
        message = f"{truth.source} does not name its classes, so {labels.source} was not used."
        context.warn("names_not_in_truth", f"{message} Classes were joined by number.")
        return replace(found, class_name=None)
    given = np.unique(found.category)
    offset, lines = options.class_offset or 0, dict(enumerate(labels.lines))
    has_background = labels.has_background and not are_classes[0]
    skips_background = has_background and given[0] == 0 and given[-1] + 1 < len(lines)
    if options.class_offset is None and numbering != "indices" and not has_background:
        fitting = _fitting([Reading(), Reading(class_offset=-1)], given, lines) or [Reading()]
        offset = _only(fitting, given, len(lines), source, context, quiet=Reading()).class_offset
    elif options.class_offset is None and numbering == "indices" and skips_background:
        offset, message = 1, f"starts with a background line, so class 0 is {lines[1]}"
        context.warn(
            "classes_counted", f"{labels.source} {message}. --class-offset overrides this."
        )
    if len(beyond := given[(given + offset < 0) | (given + offset >= len(lines))]):
        problem = f"has class {beyond[-1]}, but {labels.source} names only {len(lines):,}"
        fix = "give this model's own label file, and check --class-offset"
        raise InputError(source, "", problem, fix, code="bad_labels")
    names = np.array([name or "???" for name in labels.lines], np.object_)[found.category + offset]
    return replace(found, category=np.full(len(found), NO_CLASS), class_name=names)


def named_by_digits(found: Instances, truth: Dataset) -> Instances:
    """In a text file, 30 is the class called 30, if such numbers are too large for indices."""
    given, inverse = np.unique(found.category, return_inverse=True)
    names = list(map(str, given.tolist()))
    if given[-1] < len(truth.categories) or not set(names) <= set(truth.categories.values()):
        return found
    spelt = np.array(names, np.object_)[inverse]
    return replace(found, category=np.full(len(found), NO_CLASS), class_name=spelt)


def choose_numbering(
    category: Integers, numbering: str, truth: Dataset, source: str, context: Context
) -> Reading:
    """Decide what bare class numbers mean, where neither an option nor a name says.

    `numbering` is "indices" for files that count a model's classes from 0, and "either" for
    Ultralytics' JSON, which counts from 0 or from 1, depending on its release.
    """
    known, given = truth.categories, np.unique(category)
    if truth.is_proto or not len(given) or not known:
        return Reading()
    if truth.layout == "voc" and len(known) > 1 and not truth.is_nameless:
        problem = f"numbers its classes, but {truth.source} has only names for them"
        fix = "give the model's class names in order, one a line, with --labels FILE"
        raise InputError(source, "", problem, fix, code="ambiguous_classes")
    counts_from_0 = sorted(known) == list(range(len(known)))
    from_0 = Reading(class_ids="truth" if counts_from_0 else "index")
    as_given = bool(np.isin(given, list(known)).all())
    if truth.has_heading:
        if given[-1] >= len(known) - 1 or (numbering != "indices" and given[0]):
            return Reading()
        numbering, from_0 = "indices", Reading(class_offset=1)
    elif numbering == "indices" and (
        counts_from_0 or (as_given and (truth.is_nameless or given[-1] >= len(known)))
    ):
        return Reading()
    if numbering == "indices":
        first = min(known) + truth.has_heading
        context.warn(
            "classes_counted",
            f"{source}: its classes were counted from 0 in the order of the truth's ids, so class "
            f"0 is {known[first]} (id {first}). If the model has another order, give --labels.",
        )
        return from_0
    if as_given and not counts_from_0:
        return Reading()
    readings = [from_0, replace(from_0, class_offset=-1)]
    readings += [Reading(class_ids="coco91")] * (len(known) == 80 and counts_from_0)
    fitting = _fitting(readings, given, known)
    if not fitting and (given[0] <= 0 or not truth.ids_are_names):
        return Reading()  # the model has classes that the truth lacks, which has its own warning
    quiet = None if truth.ids_are_names else Reading()
    return _only(fitting or readings[:2], given, len(known), source, context, quiet)


def _fitting(readings: Sequence[Reading], given: Integers, known: Collection[int]) -> list[Reading]:
    """The readings under which every number is a class, the first of those that agree."""
    found: dict[bytes, Reading] = {}
    for reading in readings:
        if np.isin(ids := reading.categories(given, known), list(known)).all():
            found.setdefault(ids.tobytes(), reading)
    return list(found.values())


def _only(
    readings: Sequence[Reading],
    given: Integers,
    count: int,
    source: str,
    context: Context,
    quiet: Reading | None,
) -> Reading:
    """Take the one reading that fits, and say so unless it is the `quiet` one."""
    words = [
        "are COCO's 91 ids" if one.class_ids == "coco91" else f"count from {-one.class_offset}"
        for one in readings
    ]
    span = f"from {given[0]} to {given[-1]} for {counted(count, 'class', 'classes')}"
    if len(readings) > 1:
        flags = [
            f"--class-ids {one.class_ids} " * (one.class_ids != "truth")
            + f"--class-offset {one.class_offset}"
            for one in readings
        ]
        problem = f"its class ids run {span}, so it is not clear where they start"
        fix = ", or ".join(
            f"{flag} if they {word}" for flag, word in zip(flags, words, strict=True)
        )
        fix = f"add {fix}. If the model has other classes, name them with --labels FILE"
        raise InputError(source, "", problem, fix, code="ambiguous_classes")
    if readings[0] != quiet:
        context.warn(
            "classes_counted",
            f"{source}: its class ids run {span}, so they {words[0]}, and were read that way. "
            "--class-offset overrides this.",
        )
    return readings[0]
