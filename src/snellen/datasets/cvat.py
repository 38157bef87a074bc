"""CVAT for images: one XML file with every image's boxes, polygons and masks."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from snellen.core.errors import Faults, InputError, Notice, shown, some
from snellen.core.source import Source
from snellen.datasets import coco_entries as entries
from snellen.datasets.folders import choose_split, named_dataset
from snellen.datasets.options import FileOptions, Purpose
from snellen.datasets.records import Dataset, Instances
from snellen.formats.blame import Blame
from snellen.formats.limits import MAX_PIXELS
from snellen.formats.values import as_bool, as_finite, as_floats, as_int

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_Shape = tuple[list[float], entries.Segmentation | None]  # x, y, width, height; and the mask
_EXPORT = "export the task as `CVAT for images 1.1`"


class _ShapeError(Exception):
    """The problem, the fix and the code of one shape."""


def recognise(head: str) -> bool:
    """Whether a file starts as CVAT's XML does."""
    return head.lstrip().startswith("<") and "<annotations" in head


def read(source: Source, options: FileOptions, purpose: Purpose) -> Dataset:
    """Read every image, or those of the subset that `--split` names. Each shape is an object."""
    from snellen.formats.xml import read_xml

    document = read_xml(source)
    if (track := document.root.find("track")) is not None:
        raise InputError(
            source, document.line_of(track), "has video tracks", _EXPORT, code="video_tracks"
        )
    images = document.root.findall("image")
    if not images:
        raise InputError(source, "", "has no <image>", _EXPORT, code="empty_file")
    if options.split:
        subset = choose_split(
            source, {one.get("subset", "") for one in images} - {""}, options.split
        )
        images = [one for one in images if one.get("subset") == subset]
    files = [one.get("name", "") for one in images]
    if len(set(files)) < len(files):  # a project exports each subset's images to its own folder
        files = [f"{one.get('subset', '')}/{one.get('name', '')}".lstrip("/") for one in images]
    sides = [[as_int(one.get(side)) or 0 for side in ("height", "width")] for one in images]
    sizes = np.array([pair if 0 < min(pair) <= max(pair) < 2**31 else [0, 0] for pair in sides])
    listed = document.root.iterfind("meta/*/labels/label/name")
    ids = {
        name: place
        for place, name in enumerate(dict.fromkeys((one.text or "").strip() for one in listed))
    }

    masks = options.iou_type == "segm" or purpose == "audit"
    elements, owners, shapes, others = [], [], [], Counter[str]()
    with Faults() as faults:
        for place, (image, uses) in enumerate(
            zip(images, map(Counter(files).get, files), strict=True)
        ):
            if not image.get("name") or uses != 1:
                problem = (
                    f"{files[place]} stands twice" if image.get("name") else "an image has no name"
                )
                fix = "give each image a name of its own, or export one task"
                faults.add(source, document.line_of(image), problem, fix, code="duplicate_image")
                break
            for element in image:
                if element.tag not in ("box", "polygon", "mask"):
                    others[element.tag] += element.tag != "tag"
                    continue
                try:
                    shapes.append(_shape(element, sizes[place].tolist() if masks else None))
                except _ShapeError as error:
                    problem, fix, code = error.args
                    where = document.line_of(element)
                    faults.add(source, where, f"a <{element.tag}> {problem}", fix, code=code)
                elements.append(element)
                owners.append(place)
        faults.raise_any()
        objects = Instances(
            np.array(owners, np.int32),
            np.array(
                [ids.setdefault(one.attrib["label"].strip(), len(ids)) for one in elements],
                np.int64,
            ),
            np.array([box for box, _ in shapes], np.float64).reshape(-1, 4),
            difficult=np.array(
                [bool(as_bool(one.findtext("attribute[@name='difficult']"))) for one in elements],
                np.bool_,
            ),
            **entries.mask_columns([mask for _, mask in shapes]),
        )
        notices = []
        if kinds := [f"{count:,} <{tag}>" for tag, count in others.items() if count]:
            message = f"{source}: only boxes, polygons and masks are read. Left out: {some(kinds)}."
            notices.append(Notice("shapes_left_out", message))
        blame = Blame(str(source), lambda row: document.line_of(elements[row]), faults)
        categories = {key: name for name, key in ids.items()}
        return named_dataset(
            "cvat", files, sizes, categories, objects, blame, options, purpose, notices=notices
        )


def _shape(element: Element, size: list[int] | None) -> _Shape:
    """Read a shape. With its image's `size`, a mask is encoded too."""
    if not element.get("label", "").strip():
        raise _ShapeError("has no label", _EXPORT, "bad_category")
    if element.tag == "mask":
        return _mask(element, size)
    if element.tag == "polygon":
        points = as_floats([point.split(",") for point in element.get("points", "").split(";")])
        if points is None or points.shape[1:] != (2,) or not np.isfinite(points).all():
            raise _ShapeError(
                f"has the points {shown(element.get('points'))}", "write x,y;x,y;...", "bad_mask"
            )
        low, high = points.min(axis=0), points.max(axis=0)
        return [*low, *(high - low)], [points.ravel().tolist()]
    if (as_finite(element.get("rotation")) or 0) % 180:
        fix = "rotated boxes cannot be scored: draw it upright, or as a polygon"
        raise _ShapeError(f"is rotated by {element.get('rotation')} degrees", fix, "rotated_boxes")
    left, top, right, bottom = _numbers(element, "xtl", "ytl", "xbr", "ybr")
    return [left, top, right - left, bottom - top], None


def _numbers(element: Element, *keys: str) -> list[float]:
    numbers = [as_finite(element.get(key)) for key in keys]
    for key, number in zip(keys, numbers, strict=True):
        if number is None:
            raise _ShapeError(
                f"has {key}={shown(element.get(key))}", "make it a finite number", "bad_box"
            )
    return [number or 0 for number in numbers]


def _mask(element: Element, size: list[int] | None) -> _Shape:
    """CVAT's runs go row by row over the mask's own rectangle, and start with the background."""
    left, top, width, height = map(int, _numbers(element, "left", "top", "width", "height"))
    runs = [as_int(run) for run in element.get("rle", "").split(",")]
    counts = [run for run in runs if run is not None and run >= 0]
    fits = min(width, height) > 0 and sum(counts) == width * height <= MAX_PIXELS
    if len(counts) < len(runs) or not fits or max(abs(left), abs(top)) >= 2**31:
        raise _ShapeError("has runs that do not fill its width and height", _EXPORT, "bad_mask")
    filled = (np.arange(len(counts)) % 2 == 1).repeat(counts).reshape(height, width)
    x, y = np.flatnonzero(filled.any(axis=0)) + left, np.flatnonzero(filled.any(axis=1)) + top
    box = [x[0], y[0], x[-1] - x[0] + 1, y[-1] - y[0] + 1] if len(x) else [left, top, 0, 0]
    if size is None:
        return box, None
    columns, rows = np.nonzero(filled.T)  # COCO's runs go column by column over the whole image
    columns, rows = columns + left, rows + top
    pixels = (columns * size[0] + rows)[
        (columns >= 0) & (columns < size[1]) & (rows >= 0) & (rows < size[0])
    ]
    edges = np.setxor1d(pixels, pixels + 1, assume_unique=True)
    lengths = np.diff(edges, prepend=0, append=size[0] * size[1]).tolist()
    return box, entries.Rle(
        (size[0], size[1]), lengths[:-1] if len(edges) and not lengths[-1] else lengths
    )
