"""What to build an exam from, and the reading of it."""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import RandomState

from snellen.benchmarks.grit.build import from_coco, from_others
from snellen.benchmarks.grit.build.items import Item, Origin, Photo
from snellen.benchmarks.grit.tasks import TASKS
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown
from snellen.core.source import Source
from snellen.formats.files import is_file
from snellen.formats.images import open_image
from snellen.formats.tree import is_confined

Kind = Literal["instances", "keypoints", "vqa", "refcoco", "normals"]


@dataclass(frozen=True, slots=True)
class Given:
    """A data set as a user names it."""

    kind: Kind
    labels: Sequence[Path]  # its files, in the order of the command line's help
    images: Path
    new: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    """The choices that shape an exam. Equal plans and data give equal files."""

    subset: str = "ablation"
    seed: int = 0
    tasks: Collection[str] = tuple(TASKS)
    limit: int | None = None  # samples of each task from each data set
    absent: int = 1  # categories to ask each image for that it lacks
    twins: int = 385  # for each task; the official localization file has this many
    distortions: Collection[str] = ()  # kinds or families; none means all
    new_concepts: Collection[str] = ()
    lemma_groups: Source | None = None
    refcoco_splits: Sequence[str] = ()
    skip_missing: bool = False

    def dice(self, *purpose: str) -> RandomState:
        """A random stream that other sources and tasks leave as it is."""
        return RandomState([self.seed, *(zlib.crc32(word.encode()) for word in purpose)])


def read_origins(given: Sequence[Given], plan: Plan, context: Context) -> list[Origin]:
    """Read each data set, choose its samples, and see that their images fit the labels."""
    origins = []
    with Faults() as faults:
        for name, one in zip(_names(given), given, strict=True):
            with faults.catching():
                origins.append(_read(name, one, plan, context))
    return origins


def _names(given: Sequence[Given]) -> Iterator[str]:
    """Name each after its image folder. Data sets that share a folder share their copies."""
    names: dict[tuple[Path, str], str] = {}
    seen: Counter[tuple[Path, str]] = Counter()
    for one in given:
        folder = one.images.resolve()
        seen[folder, one.kind] += 1
        key = (folder, str(seen[folder, one.kind]))
        plain = folder.parent if folder.name.lower() in ("images", "rgb") else folder
        stem = re.sub(r"[^a-z0-9]+", "_", plain.name.lower()).strip("_") or "data"
        options = (stem, *(f"{stem}_{number}" for number in range(2, len(given) + 1)))
        yield names.setdefault(key, next(name for name in options if name not in names.values()))


def _read(name: str, given: Given, plan: Plan, context: Context) -> Origin:
    earlier = len(context.warnings)
    items, categories = _items(name, given, plan, context)
    if plan.skip_missing:
        there = {photo: is_file(photo.path) for photo in {item.photo for item in items}}
        items = [item for item in items if there[item.photo]]
        if absent := len(there) - sum(there.values()):
            message = f"{given.images}: {counted(absent, 'image')} not found, and left out."
            context.warn("left_out", message)
    origin = Origin(name, given.new, list(_chosen(name, items, plan)), categories)
    if not origin.items:
        causes = [one.message for one in context.warnings[earlier:] if one.code == "left_out"]
        problem = ". ".join(["gives no sample", *(cause.rstrip(".") for cause in causes)])
        fix = "check the files, the image folder and --task"
        raise InputError(given.labels[0], "", problem, fix, code="empty_file")
    _check_photos(given, origin.items, plan)
    return origin


def _items(name: str, given: Given, plan: Plan, context: Context) -> tuple[list[Item], list[str]]:
    files = [Source.of(path, "labels") for path in given.labels]
    if given.kind == "vqa":
        return from_others.vqa_items(files[0], files[1], given.images, context), []
    if given.kind == "normals":
        return from_others.normal_items(given.labels[0], given.images, context), []
    masks = given.kind == "instances" and "segmentation" in plan.tasks
    try:
        dataset = from_coco.read_coco(
            files[-1], context, masks=masks, keypoints=given.kind == "keypoints"
        )
    except InputError as error:
        way_out = "the other tasks with --task" if masks else "--instances"
        raise InputError.of(
            replace(one, fix=one.fix.replace("another --iou-type", way_out)) for one in error.faults
        ) from None
    if given.kind == "keypoints":
        return from_coco.keypoint_items(dataset, given.images, context), []
    if given.kind == "refcoco":
        items = from_others.refexp_items(files[0], dataset, given.images, plan.refcoco_splits)
    else:
        dice = plan.dice(name, "absent")
        items = from_coco.instance_items(dataset, given.images, plan.absent, dice, context)
    return items, list(dataset.categories.values())


def _chosen(name: str, items: Sequence[Item], plan: Plan) -> Iterator[Item]:
    for task in (task for task in TASKS if task in plan.tasks):
        own = [item for item in items if item.task == task]
        places = np.sort(plan.dice(name, task).permutation(len(own))[: plan.limit])
        yield from (own[place] for place in places)


def _check_photos(given: Given, items: Sequence[Item], plan: Plan) -> None:
    with Faults() as faults:
        for key, count in Counter((item.task, item.key) for item in items).items():
            if count > 1:
                problem, fix = "occurs more than once", "give each its own id"
                faults.add(given.labels[0], shown(key[1]), problem, fix, code="duplicate_id")
        for photo in dict.fromkeys(item.photo for item in items):
            if fault := _photo_fault(photo, plan):
                problem, fix, code = fault
                faults.add(photo.folder, shown(photo.name), problem, fix, code=code)


def _photo_fault(photo: Photo, plan: Plan) -> tuple[str, str, str] | None:
    if not is_confined(photo.name):
        return "is not a path inside this folder", "correct the image's file_name", "bad_path"
    if not is_file(photo.path):
        return "is not there", "check the folder, or give --skip-missing", "missing_file"
    image = open_image(Source.of(photo.path, "image"), load=False)
    if photo.size not in (None, (image.height, image.width)):
        problem = f"has size {(image.height, image.width)}, but its labels are for {photo.size}"
        return problem, "use the images that were labelled, not resized ones", "wrong_size"
    if plan.twins and image.mode.startswith(("I", "F")):
        problem = "has more than 8 bits a pixel, which a distorted twin would clip"
        return problem, "convert the images to 8 bits, or give --twins 0", "bad_image"
    return None
