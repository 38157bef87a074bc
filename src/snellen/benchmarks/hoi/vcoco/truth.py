"""V-COCO's truth: the action file joined to the boxes of a COCO annotation file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.hoi.loading import beside, pick
from snellen.benchmarks.hoi.records import Boxes, Rows
from snellen.benchmarks.hoi.vcoco.actions import Action, Ids, Vocabulary, read_actions
from snellen.benchmarks.hoi.vcoco.options import VCocoOptions
from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.datasets.coco import read_dataset
from snellen.datasets.records import Dataset
from snellen.formats.text import read_text
from snellen.formats.values import as_id, as_int
from snellen.metrics.arrays import Flags, Floats, Index
from snellen.metrics.grouping import stable_order

_INSTANCES = (
    "instances_vcoco*.json",
    "../instances_vcoco*.json",
    "annotations/instances_vcoco*.json",
    "instances*.json",
)
_SAME_RELEASE = "give the instances_vcoco_all_2014.json that belongs to these labels"


@dataclass(frozen=True, slots=True, eq=False)
class People(Rows):
    """Every person that is kept, in the order of the COCO file within each image."""

    box: Floats  # (n, 4)
    labelled: Flags  # (n,), whether V-COCO says what they do
    does: Flags  # (n, actions)
    objects: Floats  # (n, roles, 4); NaN without the action, or if its object is not visible
    pairs: NDArray[np.int64]  # (n, roles), equal for the same person and object


@dataclass(frozen=True, slots=True, eq=False)
class VCocoTruth:
    """The labels of one split. Images are in ascending order of id."""

    images: Sequence[str]
    files: Sequence[str]
    vocabulary: Vocabulary
    people: People
    boxes: Boxes  # of all classes, which play no part

    def fingerprint(self) -> str:
        """Identify all that is scored."""
        words, people = self.vocabulary, self.people
        names = list(self.images), list(words.actions), list(words.roles)
        columns = people.image, people.box, people.labelled, people.does
        return fingerprint(*names, *columns, np.nan_to_num(people.objects))


def looks_like_truth(head: str) -> bool:
    """Whether a file's start is that of a V-COCO action file, or of labels converted from one."""
    if "COCO_" in head and ('"hoi_annotation"' in head or '"boxes_h"' in head):
        return True
    if any(key in head for key in ('"action_name"', '"role_object_id"', '"ann_id"')):
        return True
    start = "".join(head[:200].split())  # the real files start with a long list
    return start.startswith(('[{"image_id":[', '[{"label":['))


def read_truth(given: Source, options: VCocoOptions, context: Context) -> VCocoTruth:
    """Read the action file, and the COCO file and the ids that lie near it."""
    source = pick(given, looks_like_truth, "V-COCO's labels", prefer=f"vcoco_{options.split}.")
    stem = PurePath(source.name).name.partition(".")[0]
    published = re.fullmatch("vcoco_(test|val|train|trainval)", stem)
    if published and options.split not in ("test", published[1]):  # test is the default
        problem = f"holds the labels of {published[1]}, not those of {options.split}"
        fix = f"give vcoco_{options.split}.json, or leave out --split"
        raise InputError(source, "", problem, fix, code="wrong_split")
    vocabulary, actions = read_actions(source)
    image_ids = np.unique(actions[0].image_ids)
    images = list(map(str, image_ids.tolist()))
    near = [f"{folder}{_literal(stem)}.ids" for folder in ("", "../splits/", "splits/")]
    if (ids := options.ids or beside(given, source, near)) is not None:
        _check_ids(ids, images, source)
    instances = options.instances or beside(given, source, _INSTANCES)
    if instances is None:
        problem = "holds no boxes, and instances_vcoco_all_2014.json is not beside it"
        fix = "put that file beside it or one folder up, or name it with --instances"
        raise InputError(source, "", problem, fix, code="missing_file")
    dataset = read_dataset(instances)
    context.warnings += dataset.notices
    places = _image_places(dataset, images)
    kept = _Annotations(dataset, places)
    people = _people(source, kept, vocabulary, actions, image_ids)
    if empty := list(compress(vocabulary.actions, people.does.sum(axis=0) == 0)):
        message = f"Nobody in the truth does {some(empty, 8)}, so the means leave that out."
        context.warn("empty_classes", message)
    files = [dataset.file_names[place] or name for place, name in zip(places, images, strict=True)]
    boxes = Boxes(kept.image, np.zeros(len(kept.image), np.int16), kept.box)
    return VCocoTruth(images, files, vocabulary, people, boxes)


def _literal(name: str) -> str:
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in name)


def _check_ids(source: Source, images: Sequence[str], labels: Source) -> None:
    items = source.value if source.is_loaded else read_text(source).split()
    listed = {as_id(item) for item in items}
    if differing := sorted(map(str, listed.symmetric_difference(images))):
        problem = (
            f"lists {counted(len(listed), 'image')}, and {labels} has {len(images):,}; "
            f"only one of them has {some(differing, 3)}"
        )
        fix = "give the .ids file and the labels of the same split"
        raise InputError(source, "", problem, fix, code="wrong_split")


def _image_places(dataset: Dataset, images: Sequence[str]) -> Index:
    known = {name: place for place, name in enumerate(dataset.image_ids)}
    if absent := [name for name in images if name not in known]:
        problem = f"lacks {counted(len(absent), 'image')} of the labels: {some(absent, 3)}"
        raise InputError(dataset.source, "", problem, _SAME_RELEASE, code="wrong_split")
    places = np.array([known[name] for name in images], np.intp)
    if not (sizes := dataset.sizes[places].all(axis=1)).all():
        record, problem = f"image {images[int(sizes.argmin())]}", "has no width and height"
        raise InputError(dataset.source, record, problem, _SAME_RELEASE, code="bad_image_size")
    return places


class _Annotations:
    """The split's annotations that the official evaluator keeps, clipped to their images."""

    def __init__(self, dataset: Dataset, places: Index) -> None:
        objects = dataset.objects
        in_split = np.full(len(dataset.image_ids), -1, np.int32)
        in_split[places] = np.arange(len(places))
        image, start = in_split[objects.image], objects.box[:, :2]
        corners = np.concatenate([start, start + np.maximum(0, objects.box[:, 2:] - 1)], axis=1)
        corners = np.clip(corners, 0, np.tile(dataset.sizes[objects.image, ::-1] - 1, 2))
        solid = (objects.sizes() > 0) & (corners[:, 2:] > corners[:, :2]).all(axis=1)
        rows = np.flatnonzero((image >= 0) & ~dataset.ignored & solid)
        rows = rows[stable_order(image[rows])]
        self.source = dataset.source
        self.image = image[rows]
        self.box = corners[rows].astype(np.float32)
        self.is_person = objects.category[rows] == next(iter(dataset.categories), None)
        assert dataset.objects.id is not None
        self._every_id = _whole_ids(dataset.objects.id)
        self._ids = self._every_id[rows]
        self._order = np.argsort(self._ids, kind="stable")

    def find(self, ids: Ids) -> Index:
        """The row of each id, or -1 if it was not kept."""
        ranked = np.append(self._ids[self._order], np.iinfo(np.int64).max)
        at = np.searchsorted(ranked, ids)
        return np.where(ranked[at] == ids, np.append(self._order, -1)[at], -1)

    def lacks(self, ids: Ids) -> Flags:
        """Mark the ids that the file does not have at all."""
        return ~np.isin(ids, self._every_id)


def _whole_ids(ids: np.ndarray) -> Ids:
    if ids.dtype == np.object_:
        return np.array([as_int(value) or 0 for value in ids.tolist()], np.int64)
    return ids


def _people(
    source: Source, kept: _Annotations, words: Vocabulary, actions: Sequence[Action], images: Ids
) -> People:
    count = len(kept.image)
    labelled = np.zeros(count + 1, np.bool_)  # the last row takes what is said of dropped people
    does = np.zeros((count + 1, len(actions)), np.bool_)
    objects = np.full((count + 1, len(words.roles)), -1)
    if (lacking := kept.lacks(actions[0].person_ids)).any():
        problem = f"has no annotation {actions[0].person_ids[lacking][0]}, which {source} labels"
        raise InputError(kept.source, "", problem, _SAME_RELEASE, code="unknown_annotation")
    labelled[kept.find(actions[0].person_ids)] = True
    labelled[:count] &= kept.is_person
    labelled[count] = False
    for index, action in enumerate(actions):
        person = kept.find(action.person_ids)
        doing = action.done & labelled[person]
        does[person[doing], index] = True
        for role, ids in zip(
            np.flatnonzero(words.action_of == index), action.object_ids, strict=True
        ):
            visible = doing & (ids != 0)
            found = kept.find(ids[visible])
            stray = (found < 0) | (kept.image[found] != kept.image[person[visible]])
            if stray.any():
                record = f"image {images[kept.image[person[visible][stray][0]]]}"
                problem = (
                    f"{words.roles[int(role)]} points to annotation {ids[visible][stray][0]}, "
                    "which is absent from that image, ignored or without area"
                )
                raise InputError(source, record, problem, _SAME_RELEASE, code="unknown_annotation")
            objects[person[visible], role] = found
    rows = np.flatnonzero(kept.is_person)
    if not labelled.any():
        problem = "has none of the labelled people in its first category, which must be person"
        raise InputError(kept.source, "", problem, _SAME_RELEASE, code="empty_truth")
    boxes = np.concatenate([kept.box, np.full((1, 4), np.nan, np.float32)])[objects[rows]]
    pairs = rows[:, None] * (count + 1) + objects[rows] + 1
    return People(kept.image[rows], kept.box[rows], labelled[rows], does[rows], boxes, pairs)
