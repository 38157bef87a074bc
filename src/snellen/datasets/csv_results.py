"""Detections as a table, with the column names that exporters commonly use."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, shown
from snellen.core.source import Source
from snellen.datasets.coco_entries import object_column
from snellen.datasets.options import FileOptions
from snellen.datasets.records import NO_CLASS, BoxFormat, Instances, Results
from snellen.formats.blame import Blame
from snellen.formats.csv import Sheet, read_sheet
from snellen.formats.values import as_float
from snellen.metrics.arrays import Floats, Integers

_FILE = ("file_name", "filename", "image_name", "image_path")
_IMAGE = ("image_id", "imageid", "image", *_FILE)
_CLASS_NAME = ("category_name", "class_name", "label_name")
_CLASS = ("category", "class", "label")  # these may hold numbers or names
_CATEGORY = ("category_id", "categoryid", "class_id", *_CLASS, *_CLASS_NAME)
_SCORE = ("score", "confidence", "conf")
_BOXES: Mapping[BoxFormat, str] = {
    "xyxy": "x1 y1 x2 y2, xmin ymin xmax ymax, x_min y_min x_max y_max, left top right bottom",
    "xywh": "x y w h, x y width height, xmin ymin width height, x_min y_min width height, "
    "left top width height, bbox_x bbox_y bbox_w bbox_h, bbox_x bbox_y bbox_width bbox_height",
    "cxcywh": "cx cy w h, x_center y_center width height",
}
_SIDES: Sequence[tuple[list[str], BoxFormat]] = [
    (["bbox"], "xywh"),
    *((sides.split(), form) for form, known in _BOXES.items() for sides in known.split(",")),
]
_NEEDS = "image_id, category_id, score, and either bbox, or x, y, w, h, or x1, y1, x2, y2"


def recognise(head: str) -> bool:
    """Whether a file starts with the header of a table of detections."""
    needed = (r"image|file", r"score|conf", r"box|x_?(1|min)|width|\bw\b")
    return "\0" not in head and all(re.search(word, head[:2000].lower()) for word in needed)


def read(source: Source, options: FileOptions, faults: Faults) -> Results:
    """Read boxes. The header says whether they are corners; a `bbox` cell holds four numbers."""
    sheet = read_sheet(source, _is_header, _NEEDS)
    image, file, score = (_pick(sheet.columns, names) for names in (_IMAGE, _FILE, _SCORE))
    sides, box_format = next(box for box in _SIDES if set(box[0]) <= sheet.columns.keys())
    with Faults() as own:
        blame = Blame(str(source), sheet.label, own)
        ids = object_column(sheet.columns[image])
        blame.add(ids == "", f"has no {image}", "fill the cell", "missing_image_id")
        classes, names = _classes(sheet, blame)
        scores = _numbers(sheet, score, "bad_score", blame)
        if len(sides) == 1:
            box = _box_cells(sheet.columns["bbox"], blame)
        else:
            box = np.stack([_numbers(sheet, side, "bad_box", blame) for side in sides], axis=1)
    files = object_column(sheet.columns[file]) if file not in ("", image) else None
    found = Instances(ids, classes, box, scores, file_name=files, class_name=names)
    return Results(found, sheet.label, box_format, by_name=file == image)


def _classes(sheet: Sheet, blame: Blame) -> tuple[Integers, NDArray[np.object_] | None]:
    """Each row's class id and class name. A table may have either, or both."""
    worded = (key for key in _CLASS if key in sheet.columns and _are_words(sheet.columns[key]))
    is_yolo = {"confidence", "class", "name"} <= sheet.columns.keys()  # Ultralytics' data frames
    named = _pick(sheet.columns, _CLASS_NAME) or next(worded, "name" * is_yolo)
    names = object_column(sheet.columns[named]) if named else None
    category = _pick(sheet.columns, _CATEGORY)
    if names is not None and category == named:
        blame.add(names == "", f"has no {named}", "fill the cell", "bad_category")
        return np.full(len(names), NO_CLASS), names
    classes = _numbers(sheet, category, "bad_category", blame)
    fractional = (np.abs(classes) >= 2**53) | (classes != np.floor(classes))
    blame.add(fractional, f"{category} is not a class id", "use whole numbers", "bad_category")
    return np.where(fractional, 0, classes).astype(np.int64), names


def _are_words(cells: Sequence[str]) -> bool:
    """One slip among numbers is a fault, so most of the different cells must be words."""
    spelt = set(cells)
    return 2 * sum(as_float(c) is None and any(map(str.isalpha, c)) for c in spelt) > len(spelt)


def _is_header(keys: Collection[str]) -> bool:
    has_box = any(set(sides) <= set(keys) for sides, _ in _SIDES)
    return has_box and all(_pick(keys, names) for names in (_IMAGE, _CATEGORY, _SCORE))


def _pick(keys: Collection[str], names: Sequence[str]) -> str:
    return next((name for name in names if name in keys), "")


def _numbers(sheet: Sheet, column: str, code: str, blame: Blame) -> Floats:
    cells = sheet.numerals(column)
    numbers = np.array([as_float(cell) for cell in cells], np.float64)  # None becomes NaN
    bad = ~np.isfinite(numbers)
    fix = "make it a finite number, with one kind of decimal mark and no thousands separator"
    blame.add(bad, lambda row: f"{sheet.titles[column]} is {shown(cells[row])}", fix, code)
    return np.where(bad, 0, numbers)


def _box_cells(cells: Sequence[str], blame: Blame) -> Floats:
    parts = (re.split(r"\s*[,;]\s*|\s+", cell.strip("[]() ")) for cell in cells)
    rows = [list(map(as_float, part)) if len(part) == 4 else [None] * 4 for part in parts]
    box = np.array(rows, np.float64).reshape(-1, 4)
    fix = "write four finite numbers, [x, y, width, height]"
    bad = np.asarray(~np.isfinite(box).all(axis=1))
    blame.add(bad, lambda row: f"bbox is {shown(cells[row])}", fix, "bad_box")
    return box
