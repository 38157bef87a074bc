"""Text files with a row of numbers for each object, as YOLO and Pascal VOC's results have."""

from __future__ import annotations

import io
import re
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, shown
from snellen.core.workers import on_every_core, slices
from snellen.datasets.coco_entries import object_column
from snellen.datasets.records import Instances, Reading
from snellen.formats.blame import Blame
from snellen.formats.files import Unpacked
from snellen.formats.text import read_text
from snellen.metrics.arrays import Flags, Floats, Index

Words: TypeAlias = Literal["never", "allowed", "always"]  # whether a name may lead a row

_FILES_A_TASK = 500
_FEWEST_CELLS = 5
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_ROW = re.compile(
    rf"\s*[^\s,;{{\[<][^\r\n,;]{{0,80}}?(?:[ \t]+{_NUMBER}){{4,}}+[ \t]*(?:[\r\n]|\Z)"
)
_LINE = re.compile(r"[^\n]*\n?")


def looks_like_rows(head: str) -> bool:
    """Whether a file starts with a class or a name and then four or more numbers."""
    return bool(_ROW.match(head[:2000].rstrip("-+.eE")))


@dataclass(frozen=True, slots=True, eq=False)
class TextRows:
    """The rows of many files, whose numbers stand end to end because rows differ in length."""

    file: Index  # (n,), ascending
    start: Index  # (n,), where each row begins in `numbers`
    length: Index  # (n,), at least 5
    numbers: Floats  # finite; a leading name stands as -1
    words: NDArray[np.object_] | None  # (n,), the leading names, if any row has one
    blame: Blame

    def cells(self, first: int, count: int) -> Floats:
        """Some neighbouring cells of each row. A negative `first` counts from the row's end."""
        if len(self.start) and self.length.min() == self.length.max():
            return self.numbers.reshape(len(self.start), -1)[:, first:][:, :count]
        begin = self.start + first + (self.length if first < 0 else 0)
        return self.numbers[begin[:, None] + np.arange(count)]

    def classes(self) -> NDArray[np.int64]:
        """The leading numbers, which must be class indices."""
        given = self.cells(0, 1)[:, 0]
        bad = (given < 0) | (given >= 2**31) | (given != np.floor(given))
        fix = "start each row with its class, a whole number from 0"
        self.blame.add(bad, lambda row: f"its class is {given[row]:g}", fix, "bad_category")
        return np.where(bad, 0, given).astype(np.int64)


def read_rows(name: str, files: Mapping[str, bytes], words: Words, faults: Faults) -> TextRows:
    """Parse files, which are given by what messages should call them inside `name`."""
    paths, contents = list(files), list(files.values())
    tasks = slices(len(paths), _FILES_A_TASK)
    tables = on_every_core(
        lambda part: None if words == "always" else _table(contents[part]), tasks
    )
    counts, lengths, numbers, names = [], [], [], []
    for part, table in zip(tasks, tables, strict=True):
        found = table or _by_line(name, paths[part], contents[part], words, faults)
        counts += found[0]
        lengths.append(found[1])
        numbers.append(found[2])
        names.append(found[3])
    faults.raise_any()
    file, length = np.repeat(np.arange(len(paths)), counts), np.concatenate(lengths)

    def label(row: int) -> str:
        at = int(file[row])
        lines = enumerate(_LINE.findall(_text(name, paths[at], contents[at])), 1)
        filled = (number for number, line in lines if line.strip())
        return _where(paths[at], next(islice(filled, row - sum(counts[:at]), None)))

    rows = TextRows(
        file,
        np.cumsum(length) - length,
        length,
        np.concatenate(numbers),
        None,
        Blame(name, label, faults),
    )
    if any(names):  # among names, a class that is spelt as a number is a name too
        given = [
            word
            for part, size in zip(names, lengths, strict=True)
            for word in part or [""] * len(size)
        ]
        first = rows.cells(0, 1)[:, 0].tolist()
        spelt = [word or f"{number:g}" for word, number in zip(given, first, strict=True)]
        rows = replace(rows, words=object_column(spelt))
    return rows


_Parsed: TypeAlias = tuple[
    list[int], Index, Floats, list[str]
]  # rows a file, lengths, numbers, names


def _table(contents: Sequence[bytes]) -> _Parsed | None:
    """Parse all at once if the files are plain and their rows equally long, as most are."""
    texts = [content.strip() for content in contents]
    counts = [text.count(b"\n") + 1 if text else 0 for text in texts]
    whole = b"\n".join(filter(None, texts))
    if len(whole[:2000].partition(b"\n")[0].split()) >= _FEWEST_CELLS:
        with suppress(ValueError):
            table = np.loadtxt(io.BytesIO(whole), comments=None, ndmin=2, encoding="ascii")
            if len(table) == sum(counts) and np.isfinite(table).all():
                return counts, np.full(len(table), table.shape[1]), table.ravel(), []
    return None


def _by_line(
    name: str, paths: Sequence[str], contents: Sequence[bytes], words: Words, faults: Faults
) -> _Parsed:
    counts, numbers, names = [], array("d"), []
    lengths: list[int] = []
    for path, content in zip(paths, contents, strict=True):
        before = len(lengths)
        for number, line in enumerate(_LINE.finditer(_text(name, path, content)), 1):
            if not (cells := line[0].split()):
                continue
            word, values = _split(cells, words)
            if values is None or len(values) < _FEWEST_CELLS:
                fix = (
                    "write a class and finite numbers, with spaces between them and . for decimals"
                )
                problem = f"cannot be read: {shown(line[0].strip())}"
                faults.add(name, _where(path, number), problem, fix, code="bad_record")
                continue
            lengths.append(len(values))
            numbers.extend(values)
            names.append(word)
        counts.append(len(lengths) - before)
    return counts, np.array(lengths, np.intp), np.array(numbers), names if any(names) else []


def _split(cells: list[str], words: Words) -> tuple[str, list[float] | None]:
    """A name may hold spaces, as `traffic light` does, so it ends before the last five cells."""
    if words != "always" and (values := _finite(cells)):
        return "", values
    is_named = words == "always" or (words == "allowed" and any(map(str.isalpha, cells[0])))
    if not is_named or len(cells) < _FEWEST_CELLS:
        return "", None
    size = max(len(cells) - 5, 1)
    return " ".join(cells[:size]), _finite(["-1", *cells[size:]])


def _finite(cells: list[str]) -> list[float] | None:
    with suppress(ValueError):
        values = list(map(float, cells))
        return values if sum(values) * 0 == 0 else None  # NaN and infinity times 0 are NaN
    return None


def _text(name: str, path: str, content: bytes) -> str:
    label = f"{name}: {path}" if path else name
    # The content is already expanded, and gets no more room if it is compressed once more.
    return read_text(Unpacked(label, data=content, allowance=len(content), packed=len(content)))


def _where(path: str, line: int) -> str:
    return f"{path}, line {line}" if path else f"line {line}"


def yolo_shapes(
    rows: TextRows,
    category: NDArray[np.int64],
    extra: int,
    pose: tuple[int, int] | None,
    shapes: str,
) -> Instances:
    """Read YOLO's rows, in fractions: a box, a box and keypoints, or a polygon.

    Boxes stay centre, width and height. `extra` cells at the end of a row are passed over, `pose`
    is the number of keypoints and of cells for each, and `shapes` is the IoU type to read for.
    """
    size, box = rows.length - 1 - extra, rows.cells(1, 4).copy()
    found = Instances(rows.file, category, box)
    if pose:
        if shapes != "keypoints":
            return found
        points = rows.cells(5, pose[0] * pose[1]).reshape(len(box), *pose)
        if pose[1] == 2:  # without a flag, a negative coordinate marks a point as not labelled
            points = np.dstack([points, (points >= 0).all(axis=2) * 2.0])
        return replace(found, keypoints=points)
    if len(polygons := np.flatnonzero(size > 4)):
        x, y, bounds = _corners(rows, polygons, size[polygons] // 2)
        low, high = (
            np.stack([f.reduceat(v, bounds) for v in (x, y)], 1) for f in (np.minimum, np.maximum)
        )
        box[polygons] = np.hstack([(low + high) / 2, high - low])
        if shapes == "segm":
            mask = np.full(len(box), None)
            mask[polygons] = object_column(np.split(np.stack([x, y], axis=1), bounds[1:]))
            found = replace(found, mask=mask)
    return found


def _corners(rows: TextRows, polygons: Index, counts: Index) -> tuple[Floats, Floats, Index]:
    bounds = np.cumsum(counts) - counts
    at = np.repeat(rows.start[polygons] + 1 - 2 * bounds, counts) + 2 * np.arange(counts.sum())
    return rows.numbers[at], rows.numbers[at + 1], bounds


def turned_rectangles(rows: TextRows, extra: int) -> int:
    """If the rows are YOLO's oriented boxes, which are four corners each, how many are turned."""
    if not len(rows.length) or np.any(rows.length != 9 + extra):
        return 0
    a, b, c, d = rows.cells(1, 8).reshape(-1, 4, 2).transpose(1, 0, 2)
    # Fractions stretch a rectangle into a parallelogram, whose diagonals share their middle.
    is_rectangle: Flags = np.abs(a + c - b - d).max(axis=1) < 1e-3
    turned = is_rectangle & (np.abs(a - b).min(axis=1) > 1e-3)
    return int(turned.sum()) if is_rectangle.mean() > 0.5 else 0


def in_pixels(found: Instances, sizes: NDArray[np.int64]) -> Instances:
    """Scale what `yolo_shapes` gave to each row's height and width, into COCO's forms."""
    scale = sizes[:, ::-1].astype(np.float64)
    found = replace(found, box=Reading("cxcywh").boxes(found.box) * np.tile(scale, 2))
    if found.mask is not None:
        pairs = zip(found.mask, scale, strict=True)
        masks = [None if xy is None else [(xy * by).ravel().tolist()] for xy, by in pairs]
        found = replace(found, mask=object_column(masks))
    if found.keypoints is not None:
        points = found.keypoints * np.pad(scale, ((0, 0), (0, 1)), constant_values=1)[:, None]
        found = replace(found, keypoints=object_column([one.ravel().tolist() for one in points]))
    return found
