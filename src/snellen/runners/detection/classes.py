"""From a model's class indices to category ids."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.core.context import Context
from snellen.core.errors import InputError, counted, some
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.datasets.labels import LabelFile, folded
from snellen.runners.detection.heads import Head, ImageDetections

# Darknet's and Pascal VOC's names for COCO's classes.
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdryer": "hairdrier",
}


@dataclass(frozen=True, slots=True, eq=False)
class CategoryMap:
    """A row for each class index of the model."""

    labels: str  # the file that they come from
    ids: NDArray[np.int64]
    kept: NDArray[np.bool_]  # False where the truth has no such class

    def check(self, image: str, found: ImageDetections) -> None:
        """Refuse a class that the labels do not reach: they are those of another model."""
        if len(outside := found.index[(found.index < 0) | (found.index >= len(self.ids))]):
            problem = (
                f"the model gave class index {outside[0]}, "
                f"but the labels cover only 0 to {len(self.ids) - 1}"
            )
            fix = (
                "give this model's own label file (a COCO SSD's has 91 lines, with ??? for the "
                "background and the unused ids), or set the class offset"
            )
            raise InputError(self.labels, f"on {image}", problem, fix, code="bad_labels")

    def apply(self, found: ImageDetections) -> ImageDetections:
        """Put category ids in place of indices."""
        found = found[self.kept[found.index]]
        return ImageDetections(found.corners, found.score, self.ids[found.index])


def by_offset(labels: str, lines: int, offset: int) -> CategoryMap:
    """The original's rule: the id is the index plus an offset, and names do not count."""
    ids = np.arange(offset, lines, dtype=np.int64)
    return CategoryMap(labels, ids, np.ones(len(ids), np.bool_))


def count_classes(head: Head, labels: LabelFile, offset: int | None) -> int | None:
    """The model's number of classes. Finished rows do not tell, but YOLOs count COCO's as 80."""
    names = [labels.lines[line] for line in labels.named]
    if head.name == "yolo-nms" and offset is None and _are_cocos(names):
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
        return CategoryMap(labels.source, np.array(ids, np.int64), np.ones(len(ids), np.bool_))
    column = np.array([matched.get(at, 0) for at in range(len(ids))], np.int64)
    return CategoryMap(labels.source, column, np.isin(np.arange(len(ids)), list(matched)))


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
        problem = f"names {counted(len(labels.named), 'class', 'classes')}, but the model has {has}"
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
    spellings = [_ids_by(spell, categories) for spell in (str, _canonical)]
    for at, name in names.items():
        if fitting := spellings[0].get(name) or spellings[1].get(_canonical(name)):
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


def _ids_by(spell: Callable[[str], str], categories: Mapping[int, str]) -> dict[str, list[int]]:
    ids: dict[str, list[int]] = {}
    for key, name in categories.items():
        ids.setdefault(spell(name), []).append(key)
    return ids


def _are_cocos(names: Sequence[str]) -> bool:
    return list(map(_canonical, names)) == list(map(_canonical, COCO_NAMES))


def _canonical(name: str) -> str:
    return _SYNONYMS.get(folded(name), folded(name))
