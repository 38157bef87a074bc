"""Samples from COCO instances and person keypoints."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import RandomState

from snellen.benchmarks.grit.build.items import Item, Photo
from snellen.benchmarks.grit.masks import Mask
from snellen.core.context import Context
from snellen.core.errors import InputError, counted
from snellen.core.source import Source
from snellen.datasets.coco import read_dataset
from snellen.datasets.records import Dataset, Instances
from snellen.metrics.arrays import Index
from snellen.metrics.grouping import is_first
from snellen.metrics.overlap import area, corners_of


def read_coco(
    file: Source, context: Context, *, masks: bool = False, keypoints: bool = False
) -> Dataset:
    """Read an annotation file, and pass its notices on."""
    dataset = read_dataset(file, masks=masks, keypoints=keypoints)
    context.warnings.extend(dataset.notices)
    return _merged_by_name(dataset)


def _merged_by_name(dataset: Dataset) -> Dataset:
    """A model is asked by name, so categories that share one must share their objects."""
    firsts: dict[str, int] = {}
    category = dataset.objects.category.copy()
    for key, name in dataset.categories.items():
        if firsts.setdefault(name, key) != key:
            category[category == key] = firsts[name]
    categories = {key: name for name, key in firsts.items()}
    objects = replace(dataset.objects, category=category)
    return replace(dataset, categories=categories, objects=objects)


def photo_of(dataset: Dataset, image: int, folder: Path) -> Photo:
    """The file of the image in this row."""
    height, width = dataset.sizes[image].tolist()
    return Photo(folder, dataset.file_names[image], (height, width) if height else None)


def instance_items(
    dataset: Dataset, folder: Path, absent: int, dice: RandomState, context: Context
) -> list[Item]:
    """A sample for each object to categorize, and for each image and category to find.

    GRIT cannot ignore a region, so a category is not asked for in an image where it has a crowd
    or an object without area. Each image is also asked for `absent` categories that it lacks.
    """
    objects = dataset.objects
    boxes = corners_of(objects.box)
    usable = area(boxes) > 0 if objects.crowd is None else (area(boxes) > 0) & ~objects.crowd
    present = dict(_pairs(objects))
    items, skipped = [], 0
    for image, image_id in enumerate(dataset.image_ids):
        photo = photo_of(dataset, image, folder)
        lacking = [category for category in dataset.categories if (image, category) not in present]
        decoys = set(dice.permutation(lacking)[:absent].tolist())
        for category, name in dataset.categories.items():
            key = f"{image_id}_{category}"
            if category in decoys:
                items.append(Item("localization", key, photo, [], name, lemmas=[name]))
            if (rows := present.get((image, category))) is None:
                continue
            if usable[rows].all():
                items.append(Item("localization", key, photo, boxes[rows], name, lemmas=[name]))
                if masks := _masks(objects, rows):
                    items.append(Item("segmentation", key, photo, masks, name, lemmas=[name]))
            else:
                skipped += 1
    if skipped:
        message = (
            f"{dataset.source}: {counted(skipped, 'pair')} of image and category left out of "
            "localization and segmentation, for a crowd or an object without area."
        )
        context.warn("left_out", message)
    return items + list(_categorization_items(dataset, np.flatnonzero(usable), folder))


def _pairs(objects: Instances) -> Iterator[tuple[tuple[int, int], Index]]:
    order = np.lexsort((objects.category, objects.image))
    starts = np.flatnonzero(is_first(objects.image[order]) | is_first(objects.category[order]))
    for rows in np.split(order, starts)[1:]:
        yield (int(objects.image[rows[0]]), int(objects.category[rows[0]])), rows


def _masks(objects: Instances, rows: Index) -> list[object]:
    """The objects' masks, or none if one is blank, since nothing could match that."""
    if objects.mask is None or objects.mask_size is None or objects.mask_extent is None:
        return []
    if not objects.mask_extent[rows, 0].all():
        return []
    return [Mask(objects.mask[row], *objects.mask_size[row].tolist()).as_json() for row in rows]


def _categorization_items(dataset: Dataset, rows: Index, folder: Path) -> Iterator[Item]:
    """Numbered from left to right, because ids and order in the file often follow the class."""
    objects = dataset.objects
    boxes = corners_of(objects.box)
    ordered = rows[np.lexsort((boxes[rows, 0], objects.image[rows]))]
    for number, row in enumerate(ordered.tolist()):
        image, name = int(objects.image[row]), dataset.categories[int(objects.category[row])]
        key, photo = f"{dataset.image_ids[image]}_{number}", photo_of(dataset, image, folder)
        yield Item("categorization", key, photo, [name], None, boxes[row].tolist(), [name])


def keypoint_items(dataset: Dataset, folder: Path, context: Context) -> list[Item]:
    """A sample for each image that has a labelled person and no crowd."""
    objects = dataset.objects
    points = objects.keypoints
    if points is None or points.shape[1] != 17:
        fix = "give a file with COCO's 17 body keypoints, such as person_keypoints_val2017.json"
        raise InputError(dataset.source, "", "has other keypoints", fix, code="bad_shape")
    labelled = np.flatnonzero((points[..., 2] > 0).any(axis=1))
    crowded = set() if objects.crowd is None else set(objects.image[objects.crowd].tolist())
    order = labelled[np.argsort(objects.image[labelled], kind="stable")]
    items = []
    for rows in np.split(order, np.flatnonzero(is_first(objects.image[order])))[1:]:
        if (image := int(objects.image[rows[0]])) not in crowded:
            photo, people = photo_of(dataset, image, folder), points[rows].reshape(len(rows), -1)
            key = dataset.image_ids[image]
            items.append(Item("keypoint", key, photo, people, "person", lemmas=["person"]))
    if crowded:
        message = f"{dataset.source}: {counted(len(crowded), 'image')} left out, for a crowd."
        context.warn("left_out", message)
    return items
