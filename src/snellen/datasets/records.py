"""What every detection layout is read into: a `Dataset` of labels, or `Predictions`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Notice, counted
from snellen.core.source import Source
from snellen.datasets.coco_classes import COCO_IDS
from snellen.formats.ids import base_name
from snellen.formats.values import as_id
from snellen.metrics.arrays import Floats, Index, Integers
from snellen.metrics.grouping import is_first
from snellen.metrics.overlap import corners_of
from snellen.metrics.packed import PackedStrings

BoxFormat: TypeAlias = Literal["xywh", "xyxy", "cxcywh", "yxyx"]
ClassIds: TypeAlias = Literal["truth", "coco80", "index", "coco91"]

NO_CLASS = -1
_NUMBER = re.compile(r"-?[0-9]{1,99}")


@dataclass(frozen=True, slots=True, eq=False)
class Instances:
    """One row per object. A column that does not apply is None.

    Fresh from a file, `image` holds ids (integers or text), a missing box is NaN, and a mask is
    in any of COCO's forms. Readers then check all that and hand on what the comments say.
    """

    image: NDArray[Any]  # (n,), indexes the data set's images
    category: NDArray[np.integer[Any]]  # (n,), ids
    box: Floats  # (n, 4): x, y, width, height
    score: Floats | None = None  # (n,)
    area: Floats | None = None  # (n,), the size that counts; NaN or None means the box's
    crowd: NDArray[np.bool_] | None = None  # (n,)
    exempt: NDArray[np.bool_] | None = None  # (n,), an object that no detection has to find
    difficult: NDArray[np.bool_] | None = None  # (n,), Pascal VOC's flag
    id: NDArray[Any] | None = None  # (n,), annotation ids: integers, or objects (text or None)
    keypoints: NDArray[Any] | None = None  # (n, keypoints, 3): x, y, v
    mask: NDArray[np.object_] | PackedStrings | None = None  # (n,), valid run-length strings
    mask_size: NDArray[np.int64] | None = None  # (n, 2): height, width
    mask_extent: NDArray[np.int64] | None = None  # (n, 3): area, start, stop; see `rle.Measures`
    file_name: NDArray[np.object_] | None = None  # (n,), only fresh from a file; "" is none
    class_name: NDArray[np.object_] | None = None  # (n,), likewise

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: NDArray[Any] | slice) -> Self:
        """Pick rows."""
        if not isinstance(rows, slice) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        columns = {name: getattr(self, name) for name in _COLUMNS}
        return type(self)(**{k: _take(v, rows) for k, v in columns.items() if v is not None})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack parts, keeping the columns that all of them have, and any names."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns: dict[str, Any] = {}
        for name in _COLUMNS:
            pieces = list(map(attrgetter(name), parts))
            kinds = set(map(type, pieces))
            if name.endswith("_name") and len(kinds) > 1:
                blanks = (np.full(len(part), "", np.object_) for part in parts)
                columns[name] = np.concatenate(
                    [b if p is None else p for p, b in zip(pieces, blanks, strict=True)]
                )
            elif kinds == {PackedStrings}:
                columns[name] = PackedStrings.join(pieces)
            elif NoneType not in kinds:
                columns[name] = np.concatenate(pieces)
        return cls(**columns)

    def sizes(self) -> Floats:
        """The area that decides whether each is small, medium or large."""
        of_box = self.box[:, 2] * self.box[:, 3]
        return of_box if self.area is None else np.where(np.isnan(self.area), of_box, self.area)


_COLUMNS = [one.name for one in fields(Instances)]


def _take(column: NDArray[Any] | PackedStrings, rows: NDArray[Any] | slice) -> Any:
    if isinstance(column, PackedStrings):
        return column.take(rows)
    # On rows of a matrix, `take` is several times faster than indexing.
    return column[rows] if isinstance(rows, slice) else column.take(rows, axis=0)


@dataclass(frozen=True, slots=True, eq=False)
class Images:
    """Every image that the truth names, scored or not."""

    ids: Sequence[str]
    files: Sequence[str]  # "" where the truth gives none
    sizes: NDArray[np.int64]  # (images, 2): height, width; zeros where they are not known
    scored: NDArray[np.bool_]
    ids_are_names: bool = False  # then they already stand in byte order of name

    def order(self, by_file: bool = False) -> Index:
        """The order in which images break ties: by id, or by the file's name and then by id."""
        if self.ids_are_names:
            return np.arange(len(self.ids))
        numbers = all(map(_NUMBER.fullmatch, self.ids))
        keys = list(map(int, self.ids)) if numbers else self.ids
        order = sorted(range(len(keys)), key=keys.__getitem__)
        if by_file:  # code points sort as their UTF-8 bytes do
            order.sort(key=lambda place: base_name(self.files[place]))
        return np.array(order, np.intp)


@dataclass(frozen=True, slots=True, eq=False)
class Federation:
    """What LVIS adds to COCO's layout, because each image is labelled for only some classes."""

    negative: NDArray[np.int64]  # (n, 2): an image's index, and a category known to be absent
    not_exhaustive: NDArray[np.int64]  # (n, 2): likewise, a category with unlabelled objects
    frequency: Mapping[int, str]  # "r", "c" or "f" by category id, where the file says


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    """Checked labels, from any layout. Images, categories and objects keep the file's order."""

    source: str
    layout: str
    image_ids: Sequence[str]  # distinct; 139 and "139" are both "139"
    file_names: Sequence[str]  # "" where there is none
    sizes: NDArray[np.int64]  # (images, 2): height, width; zeros where they are not given
    categories: Mapping[int, str]  # id to name
    objects: Instances  # with `area`, `crowd` and `id`, except from a proto
    ignored: NDArray[np.bool_]  # (objects,), the `ignore` field, which COCO's own rules pass over
    unlabelled: NDArray[np.bool_]  # (objects,), keypoints were read and none is labelled
    notices: tuple[Notice, ...] = ()
    federation: Federation | None = None
    image_root: Path | None = None  # the folder or zip that holds the images, if that is known
    ids_are_names: bool = False  # the layout has no image ids, so the files' stems stand in
    keypoint_count: int = 0  # of a pose, where the layout states it
    has_heading: bool = False  # category 0 is no class, but only the others' supercategory

    @property
    def is_proto(self) -> bool:
        """TFLite's proto has boxes as float32 corner fractions, no sizes and no list of classes."""
        return self.layout == "proto"

    @property
    def is_nameless(self) -> bool:
        """Whether the classes have only their numbers for names."""
        return all(name == str(key) for key, name in self.categories.items())

    def images(self, scored: NDArray[np.bool_] | None = None) -> Images:
        """The images, of which all are scored unless `scored` marks some."""
        scored = np.ones(len(self.image_ids), np.bool_) if scored is None else scored
        return Images(self.image_ids, self.file_names, self.sizes, scored, self.ids_are_names)


@dataclass(frozen=True, slots=True, eq=False)
class TfliteBoxes:
    """The content of a ground-truth proto, or the detections of a run. Images may have none."""

    names: Sequence[str]  # (images,), distinct file names
    ids: Sequence[int | None]  # (images,), COCO ids where they are known
    image: NDArray[np.int32]  # (boxes,), ascending, indexes `names`
    class_id: NDArray[np.int64]  # (boxes,), a COCO category id: the offset is already added
    corners: NDArray[np.float32]  # (boxes, 4): left, top, right, bottom; finite
    score: NDArray[np.float32]  # (boxes,), finite; 1 for ground truth


@dataclass(frozen=True, slots=True, eq=False)
class Results:
    """Detections as one source gave them, before they are joined to the truth."""

    found: Instances  # keypoints are still flat lists
    label: Callable[[int], str]  # names a row in a message
    box_format: BoxFormat = "xywh"
    run: Sequence[str] | None = None  # the images of a TFLite run, which `found.image` indexes
    provenance: Mapping[str, object] = field(default_factory=dict)
    named: Sequence[str] | None = None  # the images that it names, with or without detections
    named_files: Sequence[str] = ()  # their file names, if it has a table of them
    by_name: bool = False  # `found.image` holds names, not ids
    normalised: bool = False  # shapes are fractions of the image, as `rows.yolo_shapes` gives them
    # What a bare class number is: an id of the truth, a model's index from 0, or, in records
    # that Ultralytics may have written, an index from either 0 or 1.
    numbering: Literal["ids", "indices", "either"] = "ids"
    labels: Source | None = None  # a file of class names that came with it
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    """What the numbers of a predictions file mean."""

    box_format: BoxFormat = "xywh"
    normalised: bool = False
    class_ids: ClassIds = "truth"
    class_offset: int = 0

    def boxes(self, given: Floats) -> Floats:
        """As x, y, width, height, in the file's own unit."""
        if self.box_format == "xywh":
            return given
        if self.box_format == "cxcywh":
            return np.hstack([given[:, :2] - given[:, 2:] / 2, given[:, 2:]])
        boxes = self.corners(given).copy()
        boxes[:, 2] -= boxes[:, 0]  # a column at a time is several times faster than two
        boxes[:, 3] -= boxes[:, 1]
        return boxes

    def corners(self, given: Floats) -> Floats:
        """As x1, y1, x2, y2, in the file's own unit."""
        if self.box_format == "xyxy":
            return given
        return (
            given[:, [1, 0, 3, 2]] if self.box_format == "yxyx" else corners_of(self.boxes(given))
        )

    def categories(self, given: Integers, known: Collection[int]) -> Integers:
        """As the truth's ids; `NO_CLASS` for one that the convention has no place for."""
        shifted = given + self.class_offset if self.class_offset else given
        if self.class_ids == "truth":
            return shifted
        if self.class_ids == "coco91":
            table = dict(zip(COCO_IDS, sorted(known), strict=False))
        else:
            table = dict(enumerate(COCO_IDS if self.class_ids == "coco80" else sorted(known)))
        size = max(table, default=0) + 1
        lookup = np.array([table.get(key, NO_CLASS) for key in range(size + 1)], np.int64)
        return lookup[np.where((shifted >= 0) & (shifted < size), shifted, size)]


@dataclass(frozen=True, slots=True, eq=False)
class Predictions:
    """Detections in the file's order, with boxes and classes still as the file gave them."""

    source: str
    images: Images  # the truth's, with any that only a run on a phone names
    found: Instances
    reading: Reading
    boxes_are_certain: bool = False  # the source's own format leaves no doubt about them
    seen: NDArray[np.bool_] | None = None  # (images,), those that it names, where a layout does
    # If classes were joined by name, `found` has the truth's ids, and these ids for other names.
    other_classes: Mapping[int, str] | None = None

    def pixel_boxes(self) -> Floats:
        """The boxes as x, y, width, height, in pixels of their images."""
        box = self.reading.boxes(self.found.box)
        if not self.reading.normalised:
            return box
        return np.asarray(box * self.images.sizes[self.found.image][:, [1, 0, 1, 0]])


def rotated_boxes(source: object, count: int) -> Notice:
    """The warning for boxes that are turned."""
    message = (
        f"{source} has {counted(count, 'rotated box', 'rotated boxes')}. They are scored as "
        "upright boxes, so this is not the score of oriented detection."
    )
    return Notice("rotated_boxes", message)


def distinct_ids(ids: NDArray[Any]) -> tuple[list[str], NDArray[np.intp]]:
    """The different ids of a column, as text, and each row's place among them."""
    heads = np.flatnonzero(is_first(ids))
    places: dict[str, int] = {}
    if ids.dtype == np.object_:
        keys = ids[heads].tolist()
        spelt = {key: as_id(key) or "" for key in dict.fromkeys(keys)}
        numbered = {key: places.setdefault(text, len(places)) for key, text in spelt.items()}
        texts, inverse = list(places), np.array([numbered[key] for key in keys], np.intp)
    else:
        values, inverse = np.unique(ids[heads], return_inverse=True)
        texts = list(map(str, values.tolist()))
    return texts, np.repeat(inverse, np.diff(heads, append=len(ids)))
