"""COCO annotation files: instances and person keypoints."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, InputError, Notice, counted, shown, some
from snellen.core.source import Source
from snellen.core.workers import on_every_core, slices
from snellen.datasets import coco_entries as entries
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.polygons import POLYGONS_A_TASK, drawn_if_sound
from snellen.datasets.records import Dataset, Federation, Instances, distinct_ids, rotated_boxes
from snellen.datasets.shapes import check_numbers, with_keypoints, with_mask_areas
from snellen.formats.blame import Blame
from snellen.formats.ids import base_name, look_up
from snellen.formats.json import check_bulk, parse_json, paused_gc
from snellen.formats.text import read_utf8
from snellen.formats.values import as_finite, as_id, as_int

_MAX_SIDE = 2**31
_BYTES_A_SEARCH = 1 << 18


class _ImageEntry(msgspec.Struct, gc=False):
    id: int | str
    file_name: str = ""
    width: float = 0
    height: float = 0
    coco_url: Any = None  # LVIS has this in place of a file name
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] | None = None


class _CategoryEntry(msgspec.Struct, gc=False):
    id: int | str
    name: str = ""
    frequency: Any = None
    supercategory: Any = None


class _ObjectEntry(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: entries.Box = entries.NO_BOX
    area: float = np.nan
    iscrowd: bool = False
    ignore: bool = False
    id: int | str | None = None
    attributes: Any = None  # where CVAT keeps a box's rotation
    rotation: Any = None


class _ShapeEntry(_ObjectEntry, gc=False):
    segmentation: entries.Segmentation | None = None
    keypoints: list[float] | None = None
    num_keypoints: int = -1


class _UnreadMaskEntry(_ShapeEntry, gc=False):
    segmentation: msgspec.Raw = msgspec.Raw(b"null")  # type: ignore[assignment]


AnnotationT = TypeVar("AnnotationT", bound=_ObjectEntry)


class _AnnotationFile(msgspec.Struct, Generic[AnnotationT]):
    images: list[_ImageEntry]
    annotations: list[AnnotationT] | None = None
    categories: list[_CategoryEntry] | None = None


def read(source: Source, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read the shapes that the options ask to compare."""
    masks, keypoints = options.iou_type == "segm", options.iou_type == "keypoints"
    return read_dataset(source, masks=masks, keypoints=keypoints, purpose=purpose)


def read_dataset(
    source: Source, *, masks: bool = False, keypoints: bool = False, purpose: Purpose = "score"
) -> Dataset:
    """Read a file, a loaded dict or a pycocotools `COCO`.

    Masks and keypoints are read, and then required, only on request. Annotations of an image
    or a category that the file does not list are left out, with a notice.
    """
    kind = _ShapeEntry if masks or keypoints or purpose == "audit" else _ObjectEntry
    with paused_gc():
        try:
            file = _parse(source, kind, masks or purpose == "audit")
            if file.annotations is None and purpose != "check":
                fix = "give a file with labels; for a test split there is only `snellen check`"
                raise InputError(source, "", "has images but no annotations", fix, code="not_coco")
            return _dataset(source, file, masks, keypoints, purpose == "audit")
        except struct.error:
            problem, fix = "holds an id or a size too large for 64 bits", "use smaller numbers"
            raise InputError(source, "", problem, fix, code="bad_value") from None


def _parse(source: Source, kind: type[_ObjectEntry], masks: bool) -> _AnnotationFile[Any]:
    layout = _AnnotationFile[kind]  # type: ignore[valid-type]
    if source.is_loaded:
        document = getattr(source.value, "dataset", source.value)
    else:
        check_bulk(source, data := read_utf8(source))
        # Typed decoding keeps the last of two equal keys without a word; `parse_json` refuses them.
        if not _repeats_a_section(data):
            with suppress(msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
                if masks:
                    return _with_polygons_drawn(data)
                return msgspec.json.decode(data, type=layout, strict=False)
        documents, lines = parse_json(source, data)
        document = documents if lines else documents[0]
    try:
        return msgspec.convert(document, layout, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return _mended(source, document, kind)


def _repeats_a_section(data: bytes) -> bool:
    """All three names end in ``s"``, which is rare and which NumPy finds faster than `count`."""
    text, ends = np.frombuffer(data, np.uint8), []
    for start in range(0, len(text), _BYTES_A_SEARCH):
        places = np.flatnonzero(text[:-1][start : start + _BYTES_A_SEARCH] == ord("s")) + start
        ends.append(places[text[places + 1] == ord('"')] + 2)
    stops = np.concatenate([np.zeros(0, np.intp), *ends])
    for key in (b'"images"', b'"annotations"', b'"categories"'):
        found = stops[stops >= len(key)]
        for back, byte in enumerate(reversed(key), 1):
            found = found[text[found - back] == byte]
        if len(found) > 1:
            return True
    return False


def _with_polygons_drawn(data: bytes) -> _AnnotationFile[Any]:
    """Parse and draw the polygons a few at a time, so that their corners never fill memory."""
    file: _AnnotationFile[Any]
    file = msgspec.json.decode(data, type=_AnnotationFile[_UnreadMaskEntry], strict=False)
    annotations: list[Any] = file.annotations or []
    sizes = {image.id: (image.height, image.width) for image in file.images}
    decoder = msgspec.json.Decoder(list[entries.Segmentation | None], strict=False)

    def read_some(rows: slice) -> list[entries.Segmentation | str | None]:
        shapes = decoder.decode(b"[%s]" % b",".join(one.segmentation for one in annotations[rows]))
        sides = [sizes.get(one.image_id, (0, 0)) for one in annotations[rows]]
        return drawn_if_sound(shapes, np.reshape(sides, (-1, 2)))

    parts = on_every_core(read_some, slices(len(annotations), POLYGONS_A_TASK))
    for annotation, shape in zip(annotations, chain.from_iterable(parts), strict=True):
        annotation.segmentation = shape
    return file


def _mended(source: Source, document: Any, kind: type[_ObjectEntry]) -> _AnnotationFile[Any]:
    fix = "give a COCO annotation file, such as instances_val2017.json"
    if isinstance(document, list) and len(document) == 1 and isinstance(document[0], Mapping):
        document = document[0]
    if not isinstance(document, Mapping):
        problem = f"is a {type(document).__name__}, not an object with images and annotations"
        raise InputError(source, "", problem, fix, code="not_coco")
    parts: dict[str, Any] = {}
    with Faults() as faults:
        for key, record in (
            ("images", _ImageEntry),
            ("annotations", kind),
            ("categories", _CategoryEntry),
        ):
            rows = document.get(key)
            if isinstance(rows, list | tuple):
                label = f"{key}[{{}}]".format
                parts[key] = list(entries.typed(rows, record, source, label, faults).values())
            elif rows is not None or key == "images":
                problem = f"has no list of {key} (its keys are {some(document, 8) or 'none'})"
                raise InputError(source, "", problem, fix, code="not_coco")
    return _AnnotationFile(**parts)


def _dataset(
    source: Source, file: _AnnotationFile[Any], masks: bool, keypoints: bool, any_masks: bool
) -> Dataset:
    annotations = file.annotations or []
    with Faults() as faults:
        images = _distinct_images(source, file.images, faults)
        categories = _categories(source, file, faults)
    sides = entries.float_column([x for one in images.values() for x in (one.height, one.width)])
    sizes = _sizes(source, list(images), sides.reshape(-1, 2))
    texts, place = distinct_ids(entries.id_column([one.image_id for one in annotations]))
    image = look_up(texts, {key: index for index, key in enumerate(images)})[place]
    category = entries.int_column([one.category_id for one in annotations])
    listed = {"image": image >= 0, "category": np.isin(category, list(categories))}
    rows = np.flatnonzero(listed["image"] & listed["category"])
    notices = [_unlisted(source, what, ok) for what, ok in listed.items() if not ok.all()]
    if len(rows) < len(annotations):
        annotations = [annotations[row] for row in rows.tolist()]

    extras = [one for one in annotations if one.attributes or one.rotation]
    if not masks and (turned := sum(map(_is_rotated, extras))):
        notices.append(rotated_boxes(source, turned))

    unlabelled = np.zeros(len(rows), np.bool_)
    with Faults() as faults:
        blame = Blame(str(source), lambda row: f"annotations[{rows[row]}]", faults)
        objects = _objects(image[rows], category[rows], annotations, blame)
        if masks or any_masks:
            columns = entries.mask_columns([one.segmentation for one in annotations])
            objects = with_mask_areas(replace(objects, **columns), sizes, blame, required=masks)
        if keypoints:
            objects, unlabelled = _with_keypoints(objects, annotations, blame)
        if not faults:
            fix = "give every annotation a bbox: [x, y, width, height]"
            blame.add(np.isnan(objects.box[:, 0]), "has no bbox", fix, "missing_bbox")
    return Dataset(
        str(source),
        "coco",
        list(images),
        [one.file_name or base_name(as_id(one.coco_url) or "") for one in images.values()],
        sizes,
        categories,
        replace(objects, id=entries.id_column([one.id for one in annotations])),
        np.array([one.ignore for one in annotations], np.bool_),
        unlabelled,
        tuple(notices),
        _federation(list(images.values()), file.categories or []),
        has_heading=_has_heading(file.categories or []) and bool(category.all()),
    )


def _has_heading(categories: list[_CategoryEntry]) -> bool:
    """Roboflow puts the name of the whole set first, as category 0, and the classes from 1."""
    return len(categories) > 1 and all(
        (one.id, one.supercategory) == (place, categories[0].name if place else "none")
        for place, one in enumerate(categories)
    )


def _is_rotated(annotation: _ObjectEntry) -> bool:
    inner = annotation.attributes.get("rotation") if isinstance(annotation.attributes, dict) else 0
    return (as_finite(inner) or as_finite(annotation.rotation) or 0) % 180 != 0


def _federation(images: list[_ImageEntry], categories: list[_CategoryEntry]) -> Federation | None:
    if all(image.neg_category_ids is None for image in images):
        return None

    def pairs(lists: Iterable[list[int] | None]) -> NDArray[np.int64]:
        flat = [n for place, ids in enumerate(lists) for key in ids or () for n in (place, key)]
        return entries.int_column(flat).reshape(-1, 2)

    return Federation(
        pairs(image.neg_category_ids for image in images),
        pairs(image.not_exhaustive_category_ids for image in images),
        {as_int(one.id) or 0: one.frequency for one in categories if one.frequency},
    )


def _objects(
    image: NDArray[np.int32],
    category: NDArray[np.int64],
    annotations: list[_ObjectEntry],
    blame: Blame,
) -> Instances:
    boxes, areas = [one.bbox for one in annotations], [one.area for one in annotations]
    box, area = entries.box_column(boxes), entries.float_column(areas)
    crowd = np.array([one.iscrowd for one in annotations], np.bool_)
    objects = Instances(image, category, box, area=area, crowd=crowd)
    bad = entries.written_as_nan(areas, area, np.nan) | np.isinf(area)
    blame.add(
        bad, lambda row: f"area is {shown(area[row])}", "make it a finite number", "bad_value"
    )
    bad = entries.written_as_nan(boxes, box, entries.NO_BOX)
    if not blame.add(bad, "bbox has NaN", "make it four finite numbers", "bad_box"):
        check_numbers(objects, blame)
    return objects


def _distinct_images(
    source: Source, images: list[_ImageEntry], faults: Faults
) -> dict[str, _ImageEntry]:
    distinct: dict[str, _ImageEntry] = {}
    for place, image in enumerate(images):
        key = str(image.id) if isinstance(image.id, int) else as_id(image.id) or ""
        if not key or distinct.setdefault(key, image) != image:
            problem = f"has the id {key} of another image" if key else "has an empty id"
            fix = "give each image an id of its own"
            faults.add(source, f"images[{place}]", problem, fix, code="duplicate_image")
    return distinct


def _sizes(source: Source, ids: list[str], sides: NDArray[np.float64]) -> NDArray[np.int64]:
    bad = ~((sides >= 0) & (sides < _MAX_SIDE) & (sides == np.floor(sides))).all(axis=1)
    with Faults() as faults:
        Blame(str(source), lambda row: f"image {ids[row]}", faults).add(
            bad,
            lambda row: f"has height and width {shown(sides[row])}",
            "give them as whole numbers of pixels",
            "bad_image_size",
        )
    return np.where(sides.all(axis=1, keepdims=True), sides, 0).astype(np.int64)


def _categories(source: Source, file: _AnnotationFile[Any], faults: Faults) -> dict[int, str]:
    if not file.categories:
        used = {one.category_id for one in file.annotations or ()}
        return {key: str(key) for key in sorted(used)}
    names: dict[int, str] = {}
    for place, category in enumerate(file.categories):
        key = as_int(category.id)
        if key is None:
            problem, fix = f"id is {shown(category.id)}", "make it a whole number"
            faults.add(source, f"categories[{place}]", problem, fix, code="bad_category")
        elif names.setdefault(key, category.name or str(key)) != (category.name or str(key)):
            problem, fix = f"has the id {key} of {names[key]}", "give each category its own id"
            faults.add(source, f"categories[{place}]", problem, fix, code="duplicate_category")
    return names


def _unlisted(source: Source, what: str, listed: NDArray[np.bool_]) -> Notice:
    rows = np.flatnonzero(~listed)
    message = (
        f"{source}: {counted(len(rows), 'annotation')} left out, because the file does not list "
        f"their {what}: {some((f'annotations[{row}]' for row in rows[:4]), 3)}"
    )
    return Notice(f"unlisted_{what}", message)


def _with_keypoints(
    objects: Instances, annotations: list[_ShapeEntry], blame: Blame
) -> tuple[Instances, NDArray[np.bool_]]:
    lists = [one.keypoints for one in annotations]
    if first := next(filter(None, lists), None):  # objects of a class without keypoints have none
        lists = [one or [0.0] * len(first) for one in lists]
    objects = with_keypoints(replace(objects, keypoints=entries.object_column(lists)), None, blame)
    assert objects.keypoints is not None
    stated = entries.int_column([one.num_keypoints for one in annotations])
    return objects, np.where(stated < 0, ~(objects.keypoints[..., 2] > 0).any(axis=1), stated == 0)
