"""A detector's output as answers to the localization, segmentation and keypoint tasks.

A sample asks for one category in one image. Its answer is every detection of that category that
reaches a score threshold.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from snellen.benchmarks.grit.answers import MAX_INSTANCES
from snellen.benchmarks.grit.layout import open_layout
from snellen.benchmarks.grit.masks import Mask
from snellen.benchmarks.grit.samples import Sample, require_task, samples_in
from snellen.benchmarks.grit.tasks import STUFF_MARK
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted, some
from snellen.core.source import Source
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.datasets.folders import image_sizes, open_folder
from snellen.datasets.records import Dataset, Instances
from snellen.formats.files import is_file
from snellen.formats.ids import NameIndex, find_classes
from snellen.metrics.overlap import corners_of

IOU_TYPES = {"localization": "bbox", "segmentation": "segm", "keypoint": "keypoints"}
_BOXES_TO_JUDGE = 20
_SCORE_SLACK = 0.05  # a quantised model's scores can lie a step outside 0 to 1


class Exam:
    """The samples of an exam that a detector can answer."""

    def __init__(self, root: Source, subset: str | None, tasks: Sequence[str]) -> None:
        if others := [task for task in tasks if task not in IOU_TYPES]:
            raise bad_option(
                "--task", f"a detector cannot do {others[0]}", f"use {some(IOU_TYPES)}"
            )
        with open_layout(root, subset) as layout:
            chosen = [require_task(layout, task, root) for task in tasks]
            chosen = chosen or [task for task in IOU_TYPES if task in layout.files]
            self.samples = {task: list(samples_in(layout, task)) for task in chosen}
            self.subset, self.folder = layout.subset, layout.images
        if not self.samples:
            problem, fix = f"has no samples of {some(IOU_TYPES)}", "build it with --instances"
            raise InputError(root, "", problem, fix, code="no_tasks")
        self.name = root.name

    def categories(self) -> dict[int, str]:
        """COCO's classes under their own ids, then the other categories that are asked for."""
        known = dict(zip(COCO_IDS, COCO_NAMES, strict=True))
        asked = sorted({_category(one) for samples in self.samples.values() for one in samples})
        others = [
            name for name, ids in zip(asked, find_classes(asked, known), strict=True) if not ids
        ]
        return known | dict(enumerate(others, max(known) + 1))

    def as_dataset(self, categories: Mapping[int, str]) -> Dataset:
        """The images, without objects. Each one's id is its path."""
        files = sorted({one.image_id for samples in self.samples.values() for one in samples})
        sizes = np.zeros((len(files), 2), np.int64)
        if self.folder.is_dir():
            there = [name if is_file(self.folder / name) else None for name in files]
            with open_folder(Source.of(self.folder, "images")) as folder:
                sizes = image_sizes(folder, there, turned=False)
        none = np.zeros(0, np.bool_)
        objects = Instances(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros((0, 4)))
        known = self.name, "grit", files, files, sizes, categories, objects, none, none
        return Dataset(*known, image_root=Path(self.folder), ids_are_names=True)


def _category(sample: Sample) -> str:
    return (
        "person"
        if sample.task == "keypoint"
        else (sample.query or "").replace(STUFF_MARK, "").strip()
    )


def find_images(paths: Sequence[str], files: Sequence[str]) -> dict[str, int]:
    """Where each of one task's images is among a listing's files, if it is there.

    A twin has the name of its original, so each is looked for only among its own kind.
    """

    def twin_of(path: str) -> str | None:
        found = re.search(r"(?:^|/)distorted/(\w+)/", path.replace("\\", "/"))
        return found and found[1]

    places: dict[str, int] = {}
    for kind in set(map(twin_of, paths)):
        wanted = [path for path in paths if twin_of(path) == kind]
        index = NameIndex([name if twin_of(name) == kind else "" for name in files])
        places |= zip(wanted, index.find_all(wanted).tolist(), strict=True)
    return {path: place for path, place in places.items() if place >= 0}


def answers(
    samples: Sequence[Sample],
    found: Instances,
    places: Mapping[str, int],
    categories: Mapping[int, str],
    threshold: float,
    context: Context,
) -> Iterator[tuple[Sample, object, float]]:
    """Yield each sample of one task with its answer and confidence.

    `places` maps an image's path to its index in `found`. The confidence is the mean score of the
    answer's detections. For an empty answer it is 1 minus the best score below the threshold.
    """
    assert found.score is not None
    task, names = samples[0].task, sorted(set(map(_category, samples)))
    ids = dict(zip(names, find_classes(names, categories), strict=True))
    if unknown := [name for name in names if not ids[name]]:
        if len(unknown) == len(names):
            problem = f"the detector has none of the {task} categories ({some(names, 3)})"
            has = some(categories.values(), 3)
            fix = f"name its classes as the exam does, with --labels; it has {has}"
            raise InputError("", "", problem, fix, code="bad_labels")
        message = (
            f"The detector has no class for {counted(len(unknown), 'category', 'categories')} of "
            f"{task} ({some(unknown)}), so those samples got empty answers, with confidence 0."
        )
        context.warn("unknown_categories", message)
    groups = defaultdict(list)
    for row, key in enumerate(zip(found.image.tolist(), found.category.tolist(), strict=True)):
        groups[key].append(row)
    for sample in samples:
        image, fitting = places[sample.image_id], ids[_category(sample)]
        rows = np.array([row for key in fitting for row in groups[image, key]], np.intp)
        rows = rows[np.argsort(-found.score[rows], kind="stable")]
        kept = rows[found.score[rows] >= threshold][:MAX_INSTANCES]
        sure = found.score[kept].mean() if len(kept) else 1 - found.score[rows].max(initial=0)
        yield sample, _shapes(task, found.take(kept)), float(np.clip(sure, 0, 1)) * bool(fitting)


def warn_of_misreading(
    source: Source,
    task: str,
    found: Instances,
    categories: Mapping[int, str],
    threshold: float,
    context: Context,
) -> None:
    """A submission keeps no class id or score, so nothing can show these slips afterwards."""
    assert found.score is not None
    if not len(found):
        return
    if len(strangers := found.category[~np.isin(found.category, list(categories))]):
        context.warn(
            "unknown_category",
            f"{source}: left out {counted(len(strangers), 'detection')} with a class id that has "
            f"no name ({some(np.unique(strangers).tolist())}). If the detector numbers its classes "
            "in another way, the other ids were misread too: name them with --labels.",
        )
    low, high = found.score.min(), found.score.max()
    if low < -_SCORE_SLACK or high > 1 + _SCORE_SLACK:
        context.warn(
            "scores_out_of_range",
            f"{source}: its scores run from {low:.4g} to {high:.4g}, but --score-threshold and "
            "GRIT's confidences run from 0 to 1. Bring the scores into that range.",
        )
    elif high < threshold:
        context.warn(
            "all_below_threshold",
            f"{source}: no score reaches {threshold:g} (the best is {high:.4g}), so every {task} "
            "answer is empty. Lower --score-threshold.",
        )
    # Corners that are read as x, y, width, height give every box a width above its x.
    is_wide = task == "localization" and (found.box[:, 2:] > found.box[:, :2]).all()
    if is_wide and len(np.unique(found.box, axis=0)) >= _BOXES_TO_JUDGE:
        context.warn(
            "likely_misread",
            f"{source}: its boxes seem to be corners (x1, y1, x2, y2). If they are, write each "
            "bbox as x, y, width, height.",
        )


def _shapes(task: str, found: Instances) -> object:
    if task == "localization" or not len(found):
        return corners_of(found.box).tolist()
    if task == "keypoint":
        return found.keypoints
    assert found.mask is not None and found.mask_size is not None
    pairs = zip(found.mask, found.mask_size.tolist(), strict=True)
    return [Mask(counts, *size).as_json() for counts, size in pairs]
