"""Detections as a table, with the column names that exporters commonly use."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from snellen.core.errors import Faults, shown
from snellen.core.source import Source
from snellen.datasets.coco_entries import object_column
from snellen.datasets.options import FileOptions
from snellen.datasets.records import BoxFormat, Instances, Results
from snellen.formats.blame import Blame
from snellen.formats.csv import Sheet, read_sheet
from snellen.formats.values import as_float
from snellen.metrics.arrays import Floats

_IMAGE = ("image_id", "imageid", "image", "file_name", "filename")
_CATEGORY = ("category_id", "categoryid", "class_id", "category", "class", "label")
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
    image, category, score = (_pick(sheet.columns, names) for names in (_IMAGE, _CATEGORY, _SCORE))
    sides, box_format = next(box for box in _SIDES if set(box[0]) <= sheet.columns.keys())
    with Faults() as own:
        blame = Blame(str(source), sheet.label, own)
        ids = object_column(sheet.columns[image])
        blame.add(ids == "", f"has no {image}", "fill the cell", "missing_image_id")
        classes = _numbers(sheet, category, "bad_category", blame)
        fractional = (np.abs(classes) >= 2**53) | (classes != np.floor(classes))
        blame.add(fractional, f"{category} is not a class id", "use whole numbers", "bad_category")
        scores = _numbers(sheet, score, "bad_score", blame)
        if len(sides) == 1:
            box = _box_cells(sheet.columns["bbox"], blame)
        else:
            box = np.stack([_numbers(sheet, side, "bad_box", blame) for side in sides], axis=1)
    return Results(Instances(ids, classes.astype(np.int64), box, scores), sheet.label, box_format)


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
