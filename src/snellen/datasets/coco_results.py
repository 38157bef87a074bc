"""COCO results as JSON, JSON Lines or a loaded list of records.

A well-formed file is decoded a piece at a time into typed records, and from those into columns.
The plainest records take the shorter way of `coco_plain`. If typed decoding fails, the
whole file is parsed as plain JSON, so that each odd value can be converted or reported against
its record.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from operator import attrgetter
from sys import intern
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.core import forks
from snellen.core.errors import Faults, InputError, some
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.datasets import coco_entries as entries
from snellen.datasets.coco_plain import plain_boxes, plain_masks
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Instances, Results, distinct_ids
from snellen.formats.files import is_file
from snellen.formats.json import parse_json, paused_gc
from snellen.formats.json_pieces import PIECE_BYTES, array_pieces, range_blocks, split_array
from snellen.formats.text import iter_utf8, read_utf8
from snellen.formats.values import as_id

_BYTES_A_FORK = 8 << 20
_MAX_FORKS = 8
_PIECES_A_GROUP = 18
_BYTES_A_TASK = 16 * PIECE_BYTES  # so that a task is one group
_MAX_TASKS = 256
_RECORDS_A_PIECE = 2000
_UNREADABLE = (msgspec.MsgspecError, UnicodeError, RecursionError, struct.error, TypeError)


class _BoxRecord(msgspec.Struct, gc=False):
    """The usual record. Whatever else it holds is skipped unread."""

    image_id: int | str
    category_id: int
    bbox: entries.Box
    score: float
    file_name: str | None = None
    category_name: str | None = None


class _ShapeRecord(msgspec.Struct, gc=False, kw_only=True):
    image_id: int | str
    category_id: int
    bbox: entries.Box = entries.NO_BOX
    score: float
    segmentation: entries.Segmentation | None = None
    keypoints: list[float] | None = None
    file_name: str | None = None
    category_name: str | None = None


_Kind: TypeAlias = type[_BoxRecord | _ShapeRecord]


@dataclass(frozen=True, slots=True)
class _ReadAhead:
    """Decoding that `read_ahead` has started in forks. It is kept in the source's `value`."""

    iou_type: str
    finish: Callable[[], list[Instances]]


def numbered(row: int) -> str:
    """Name a record, counting from 1."""
    return f"record {row + 1}"


def read(source: Source, options: FileOptions, faults: Faults) -> Results:
    """Read a file of results."""
    iou_type = options.iou_type or "bbox"
    with paused_gc():
        for kind in _kinds(iou_type):
            try:
                found = _read_pieces(source, kind, iou_type)
                return Results(found, _labeller(source), numbering="either")
            except _UNREADABLE:
                continue
        documents, lines = parse_json(source, read_utf8(source))
        if lines:
            return from_records(
                source, documents, iou_type, faults, lambda row: f"line {lines[row]}"
            )
        return from_document(source, documents[0], iou_type, faults)


@contextmanager
def read_ahead(
    sources: Sequence[Source], iou_type: str, workers: Workers
) -> Iterator[Sequence[Source]]:
    """Start decoding a large results file in forks. This process joins in after the truth."""
    path, size = sources[0].path, _size(sources[0])
    count = min(workers.count, size // _BYTES_A_FORK, _MAX_FORKS)
    if path is None or len(sources) > 1 or count < 2 or not forks.available():
        yield sources
        return
    tasks = min(size // _BYTES_A_TASK, _MAX_TASKS)
    ranges = split_array(path, [task / tasks for task in range(1, tasks)])
    if len(ranges) < 2:
        yield sources
        return

    def decode(span: tuple[int, int]) -> Instances:
        return _decode(range_blocks(path, *span), _kinds(iou_type)[0], iou_type)

    with forks.started(decode, ranges, count - 1) as finish:
        yield [replace(sources[0], value=_ReadAhead(iou_type, finish))]


def _size(source: Source) -> int:
    """The size of a file, or 0 if it cannot be read. Its reader reports that later."""
    path = source.path
    return path.stat().st_size if path and is_file(path) and os.access(path, os.R_OK) else 0


def _kinds(iou_type: str) -> Sequence[_Kind]:
    return (_BoxRecord, _ShapeRecord) if iou_type == "bbox" else (_ShapeRecord,)


def _read_pieces(source: Source, kind: _Kind, iou_type: str) -> Instances:
    begun = source.value
    if isinstance(begun, _ReadAhead) and (begun.iou_type, kind) == (iou_type, _kinds(iou_type)[0]):
        return Instances.join(begun.finish())
    return _decode(iter_utf8(source, PIECE_BYTES), kind, iou_type)


@paused_gc()
def _decode(blocks: Iterable[bytes], kind: _Kind, iou_type: str) -> Instances:
    decoder = msgspec.json.Decoder(list[kind], strict=False)  # type: ignore[valid-type]
    plain = plain_masks if iou_type == "segm" else plain_boxes if kind is _BoxRecord else None
    parts, pieces = [], array_pieces(blocks)
    while group := list(islice(pieces, _PIECES_A_GROUP)):
        if plain and (found := plain(group)):
            parts.append(found)
        else:
            parts += [_columns(decoder.decode(piece), kind) for piece in group]
    return Instances.join(parts)


def _labeller(source: Source) -> Callable[[int], str]:
    """Name records by line if the file is JSON Lines. The lines are counted only for a fault."""

    @cache
    def lines() -> list[int]:
        data = read_utf8(source)
        if data.lstrip().startswith(b"["):
            return []
        return parse_json(source, data)[1] or []

    return lambda row: f"line {lines()[row]}" if lines() else numbered(row)


def from_document(source: Source, document: Any, iou_type: str, faults: Faults) -> Results:
    """Read parsed or loaded results. A whole COCO file's own tables name its images and classes."""
    results = from_records(source, records_in(source, document), iou_type, faults)
    found = results.found
    if files := _table(source, document, "images", "file_name"):
        found = replace(found, file_name=_looked_up(found.image, files, found.file_name))
        results = replace(results, named=list(files), named_files=list(files.values()))
    if classes := _table(source, document, "categories", "name"):
        found = replace(found, class_name=_looked_up(found.category, classes, found.class_name))
    return replace(results, found=found)


def _table(source: Source, document: Any, key: str, field: str) -> dict[str, str]:
    rows = document.get(key) if isinstance(document, Mapping) else None
    names: dict[str, str] = {}
    for place, row in enumerate(rows if isinstance(rows, list | tuple) else ()):
        number, name = (
            as_id(row.get(k)) if isinstance(row, Mapping) else None for k in ("id", field)
        )
        if number and name and names.setdefault(number, name) != name:
            problem, fix = f"has the id {number} of {names[number]}", "give each an id of its own"
            code = "duplicate_image" if key == "images" else "duplicate_category"
            raise InputError(source, f"{key}[{place}]", problem, fix, code=code)
    return names


def _looked_up(
    ids: NDArray[Any], table: Mapping[str, str], own: NDArray[np.object_] | None
) -> NDArray[np.object_]:
    """Each row's name in a table. A name in the record itself comes first."""
    texts, inverse = distinct_ids(ids)
    names = entries.object_column([table.get(text, "") for text in texts])[inverse]
    return names if own is None else np.where(own == "", names, own)


def records_in(source: Source, document: Any) -> Sequence[Any]:
    """The records of a list, of a whole annotation file that has scores, or of a lone record."""
    if isinstance(document, Mapping) and "image_id" in document:
        return [document]
    rows = document.get("annotations") if isinstance(document, Mapping) else document
    if isinstance(rows, list | tuple):
        return rows
    keys = f" with the keys {some(document)}" if isinstance(document, Mapping) else ""
    problem = f"is a {type(document).__name__}{keys}, not a list of detections"
    fix = "write a list of objects with image_id, category_id, bbox and score"
    raise InputError(source, "", problem, fix, code="not_results")


def from_records(
    source: Source,
    rows: Sequence[Any],
    iou_type: str,
    faults: Faults,
    label: Callable[[int], str] = numbered,
) -> Results:
    """Read parsed or loaded records, converting odd values such as numbers written as text.

    Records with faults are left out, so that the others can still be checked against the truth.
    """
    kind = _BoxRecord if iou_type == "bbox" and all(map(_has_box, rows)) else _ShapeRecord
    many: Any = list[kind]  # type: ignore[valid-type]
    parts: list[Instances] = []
    places: list[int] = []
    with paused_gc():
        for start in range(0, len(rows) or 1, _RECORDS_A_PIECE):
            piece = rows[start : start + _RECORDS_A_PIECE]
            try:
                parts.append(_columns(msgspec.convert(piece, many, strict=False), kind))
                places += range(start, start + len(piece))
            except _UNREADABLE:
                named = partial(lambda start, row: label(start + row), start)
                sound = entries.typed(piece, kind, source, named, faults)
                parts.append(_columns(list(sound.values()), kind))
                places += [start + place for place in sound]
    return Results(Instances.join(parts), lambda row: label(places[row]), numbering="either")


def _has_box(row: Any) -> bool:
    box = row.get("bbox") if isinstance(row, dict) else None
    return box is not None and (not isinstance(box, list) or bool(box))


def _columns(records: Sequence[Any], kind: _Kind) -> Instances:
    shapes = {}
    if kind is _ShapeRecord:
        shapes = entries.mask_columns([one.segmentation for one in records])
        shapes["keypoints"] = entries.object_column([one.keypoints for one in records])
    if named := [one for one in records if one.file_name or one.category_name]:
        for column, key in (("file_name", "file_name"), ("class_name", "category_name")):
            if any(map(name_of := attrgetter(key), named)):
                shapes[column] = entries.object_column([intern(name_of(r) or "") for r in records])
    boxes = [one.bbox for one in records]
    box = entries.box_column(boxes)
    if entries.written_as_nan(boxes, box, entries.NO_BOX).any():
        raise msgspec.ValidationError("NaN")  # the slow path then names the record
    return Instances(
        entries.id_column([one.image_id for one in records]),
        entries.int_column([one.category_id for one in records]),
        box,
        entries.float_column([one.score for one in records]),
        **shapes,
    )
