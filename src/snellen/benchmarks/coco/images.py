"""Joining predictions to the truth's images, and finding those images' sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.coco.tflite import base_name
from snellen.benchmarks.coco.truth import Images, Truth
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, some
from snellen.core.source import Source
from snellen.datasets.records import distinct_ids, look_up
from snellen.formats.blame import Blame
from snellen.formats.files import is_file


def of_results(
    ids: NDArray[Any], truth: Truth, blame: Blame, context: Context
) -> NDArray[np.int32]:
    """Find each detection's image, or -1.

    Ids are the truth's ids, or else all of them are file names or stems. A proto lacks the images
    without annotations, so there an unknown id is only a warning.
    """
    texts, inverse = distinct_ids(ids)
    by_id = {key: index for index, key in enumerate(truth.images.ids)}
    place = look_up(texts, by_id)
    inexact = np.array([text not in by_id for text in texts], np.bool_)
    if inexact.any():
        named = look_up(texts, _by_file(truth.images))
        # 000001 is the stem of 000001.jpg before it is the id 1, where those are two images.
        stems = inexact & (place >= 0) & (named >= 0) & (named != place)
        if stems.any() or (np.all(place < 0) and np.any(named >= 0)):
            place = named
            message = f"{blame.source}: its image ids were matched to the truth's file names."
            context.warn("matched_by_name", message)
    unknown = [text for text, found in zip(texts, place.tolist(), strict=True) if found < 0]
    if unknown and truth.dataset is None and len(unknown) < len(texts):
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
            f"of {counted(len(texts), 'image')} here; its ids are {some(truth.images.ids, 3)}",
            "unknown_image",
        )
    return place[inverse]


def _by_file(images: Images) -> dict[str, int]:
    """Images by file name, base name and stem, leaving out what two of them share."""
    spellings = [
        {name, base, stem, stem.lstrip("0") or "0"} if name else set()
        for name in images.files
        for base in [base_name(name)]
        for stem in [base.rpartition(".")[0] or base]
    ]
    uses = Counter(key for keys in spellings for key in keys)
    return {key: place for place, keys in enumerate(spellings) for key in keys if uses[key] == 1}


def of_run(
    source: Source, names: Sequence[str], truth: Truth, context: Context
) -> tuple[Images, NDArray[np.int32]]:
    """Find the images of a TFLite run by name.

    Under its protocol only those are scored, so an upload must have them all.
    """
    images = truth.images
    place = look_up(names, _by_file(images))
    strangers = [name for name, found in zip(names, place.tolist(), strict=True) if found < 0]
    if strangers and (truth.dataset is not None or len(strangers) == len(names)):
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
    leave_out = truth.setup.protocol == "tflite"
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


def with_sizes(truth: Truth, images: Images, used: NDArray[np.int32]) -> Images:
    """See that the `used` images have sizes, reading those of a proto's images from their files."""
    lacking = (np.bincount(used, minlength=len(images.ids)) > 0) & (images.sizes[:, 0] == 0)
    sizes = images.sizes.copy()
    with Faults() as faults:
        for place in np.flatnonzero(lacking & images.scored).tolist():
            path = (
                truth.image_folder / base_name(images.files[place]) if truth.image_folder else None
            )
            if path is not None and is_file(path):
                from snellen.formats.images import open_image

                sizes[place] = open_image(Source.of(path, "image"), load=False).size[::-1]
                continue
            fix = "add its width and height"
            if truth.dataset is None:
                fix = "name the images' folder with --image-folder, or give the COCO annotations"
            problem = "has no size, which is needed to convert between pixels and fractions"
            where = f"image {images.ids[place]}"
            faults.add(truth.source, where, problem, fix, code="bad_image_size")
    return replace(images, sizes=sizes)
