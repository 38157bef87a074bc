"""From a model's class indices to category ids."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.datasets.labels import LabelFile
from snellen.formats.ids import class_key, find_classes, folded
from snellen.runners.detection.heads import Head, ImageDetections

_NO_CLASS = ("???", "N/A")  # how TensorFlow's label files and DETR's fill unused ids


@dataclass(frozen=True, slots=True, eq=False)
class CategoryMap:
    """A row for each class index of the model."""

    labels: str  # the file that they come from
    ids: NDArray[np.int64] | None  # None if a class's id is its index plus `offset`
    kept: NDArray[np.bool_] | None = None  # False where the truth has no such class
    names: Mapping[int, str] = field(default_factory=dict)  # by id
    offset: int = 0

    def check(self, image: str, found: ImageDetections) -> None:
        """Refuse a class that the labels do not reach: they are those of another model."""
        count = 2**31 if self.ids is None else len(self.ids)
        if len(outside := found.index[(found.index < 0) | (found.index >= count)]):
            problem = (
                f"the model gave class index {outside[0]}, "
                f"but the labels cover only 0 to {count - 1}"
            )
            fix = (
                "give this model's own label file (a COCO SSD's has 91 lines, with ??? for the "
                "background and the unused ids), or set the class offset"
            )
            raise InputError(self.labels, f"on {image}", problem, fix, code="bad_labels")

    def rows(self, found: ImageDetections) -> NDArray[np.intp]:
        """The detections that are kept."""
        return (
            np.arange(len(found.index))
            if self.kept is None
            else np.flatnonzero(self.kept[found.index])
        )

    def apply(self, found: ImageDetections) -> ImageDetections:
        """Keep those `rows`, with category ids in place of indices."""
        found = found[self.rows(found)]
        ids = found.index + self.offset if self.ids is None else self.ids[found.index]
        return ImageDetections(found.corners, found.score, ids)


def by_offset(labels: str, lines: int, offset: int) -> CategoryMap:
    """The original's rule: the id is the index plus an offset, and names do not count."""
    return CategoryMap(labels, np.arange(offset, lines, dtype=np.int64))


def unnamed(
    model: str,
    count: int | None,
    offset: int | None,
    categories: Mapping[int, str],
    context: Context,
) -> CategoryMap:
    """Number the classes of a model that has no names, where the truth leaves no doubt how."""
    if offset is not None:
        return CategoryMap(model, None, offset=offset)
    if not categories:
        classes, rule = CategoryMap(model, None, offset=1), "class 0 has the id 1, and so on"
    elif count == len(categories):
        classes, rule = (
            CategoryMap(model, np.array(sorted(categories)), names=categories),
            "they were taken to be the truth's, in order",
        )
    elif count == max(categories) + 1:
        classes, rule = CategoryMap(model, None), "each one's index was taken as its id"
    else:
        raise no_labels(model)
    context.warn("no_labels", f"{model} has no names for its classes, so {rule}. See --labels.")
    return classes


def no_labels(model: object) -> InputError:
    """Refuse a model whose classes need names."""
    fix = "name a label file with --labels"
    return InputError(model, "", "carries no labels that can be read", fix, code="bad_labels")


def by_given_labels(
    labels: LabelFile,
    offset: int | None,
    seen: NDArray[np.int64],
    categories: Mapping[int, str],
    context: Context,
) -> CategoryMap:
    """For a model that gives its labels outright. `seen` are all that it gave in the run.

    torchvision keeps label 0 for the background, and other models use it for their first class.
    If the labels have no line for a background, only those that were seen can tell which it is.
    """
    if offset is not None or labels.has_background or 0 in seen:
        return by_labels(labels, None, offset or 0, categories, context)
    lines = ["???", *labels.lines]
    if _are_cocos(labels.lines):
        by_id = dict(zip(COCO_IDS, labels.lines, strict=True))
        lines = [by_id.get(key, "???") for key in range(max(COCO_IDS) + 1)]
    if len(seen) and seen.max() < len(labels.lines):
        message = (
            f"Label 1 was read as {labels.lines[0]}, the first line of {labels.source}, as "
            "torchvision counts. If this model counts from 0, give --class-offset 0."
        )
        context.warn("labels_from_one", message)
    return by_labels(LabelFile(labels.source, lines), None, 0, categories, context)


def count_classes(head: Head, labels: LabelFile, offset: int | None) -> int | None:
    """The model's number of classes. Finished rows do not tell, but YOLOs count COCO's as 80."""
    names = [labels.lines[line] for line in labels.named]
    if head.name != "ssd" and head.classes is None and offset is None and _are_cocos(names):
        return len(names)
    return head.classes


def by_labels(
    labels: LabelFile,
    count: int | None,
    offset: int | None,
    categories: Mapping[int, str],
    context: Context,
) -> CategoryMap:
    """Give each class the id of its name in `categories`, where names can be matched.

    `count` is the model's number of classes, if that is known. `offset` is the line of class 0.
    """
    lines = _lines(labels, count, offset)
    names = [labels.lines[line] for line in lines]
    if offset is not None or labels.has_background:
        ids = list(lines)
    else:
        ids = [line + 1 for line in lines]
    if offset is None and _are_cocos(names):
        ids = list(COCO_IDS)
        if count is None:
            message = (
                f"{labels.source} lists COCO's 80 classes without gaps, but most SSDs count 90. "
                "If this one does, most classes are wrong: give the file with ??? for unused ids."
            )
            context.warn("labels_without_gaps", message)
    if offset is None and len(ids) == len(categories) and not set(ids) <= set(categories):
        ids = sorted(categories)  # such as a YOLO data set's, which count from 0
    if "" in labels.lines[1:] and count != len(labels.named):
        message = f"{labels.source} has blank lines. Each stands for a class that has no name."
        context.warn("blank_labels", message)
    named = set(labels.named)
    listed = {name.casefold() for name in categories.values()}  # a class may be called "none"
    if count is None and offset is None and labels.has_background:
        _warn_if_a_class(labels, listed, context)
    real = {
        at: name for at, name in enumerate(names) if lines[at] in named or name.casefold() in listed
    }
    matched = _match(labels.source, real, ids, categories, context)
    if matched is None:
        matched = {
            at: key for at, key in enumerate(ids) if key in categories or names[at] not in _NO_CLASS
        }
    else:
        ids = [matched.get(at, 0) for at in range(len(ids))]
    kept = np.isin(np.arange(len(ids)), list(matched))
    by_id = {key: categories.get(key, names[at]) for at, key in matched.items()}
    return CategoryMap(labels.source, np.array(ids, np.int64), kept, by_id)


def _warn_if_a_class(labels: LabelFile, listed: Collection[str], context: Context) -> None:
    """An SSD does not tell how many classes it has, so its first label may be either."""
    first = labels.lines[0]
    if first.casefold() in listed and folded(first) != "background":
        message = (
            f"{labels.source}: its first line, {first}, was read as the background, but the truth "
            "has such a category. If it is the model's class 0, give --class-offset 0."
        )
        context.warn("background_or_class", message)


def _lines(labels: LabelFile, count: int | None, offset: int | None) -> Sequence[int]:
    """The line of each class index."""
    total = len(labels.lines)
    if offset is None and count == len(labels.named):
        return labels.named
    if offset is None:
        offset = int(labels.has_background and count != total)
    if count not in (None, total - offset) or offset >= total:
        has = counted(count, "class", "classes") if count else "more"
        named = counted(sum(line >= offset for line in labels.named), "class", "classes")
        start = f" from line {offset} on" if labels.named[0] < offset else ""
        problem = f"names {named}{start}, but the model has {has}"
        fix = "give this model's own label file; check --head and --class-offset"
        raise InputError(labels.source, "", problem, fix, code="bad_labels")
    return range(offset, total)


def _match(
    source: str,
    names: Mapping[int, str],
    ids: Sequence[int],
    categories: Mapping[int, str],
    context: Context,
) -> dict[int, int] | None:
    """Map class indices to categories by name, or give None if `ids` should stand."""
    nameless = all(name == str(key) for key, name in categories.items())
    if nameless and not set(names.values()) <= set(categories.values()):  # digits can be names
        return None
    matched = {}
    for at, fitting in zip(names, find_classes(list(names.values()), categories), strict=True):
        if fitting:
            matched[at] = ids[at] if ids[at] in fitting else fitting[0]
    rest = {at: name for at, name in names.items() if at not in matched}
    agree = all(ids[at] == key for at, key in matched.items())
    if agree and not 0 < len(matched) <= len(categories) / 2:
        pairs = [
            f"{name} as {categories[ids[at]]}" for at, name in rest.items() if ids[at] in categories
        ]
        if pairs or not matched:
            message = (
                f"{source}: no category has the name of {counted(len(rest), 'label')}, so line "
                f"numbers were used ({some(pairs) or 'and those fit none either'})."
            )
            context.warn("labels_by_number", message)
        return None
    if rest:
        message = (
            f"{source}: no category has the name of {counted(len(rest), 'label')} "
            f"({some(rest.values())}). Their detections were left out."
        )
        context.warn("labels_left_out", message)
    return matched


def _are_cocos(names: Sequence[str]) -> bool:
    return list(map(class_key, names)) == list(map(class_key, COCO_NAMES))
