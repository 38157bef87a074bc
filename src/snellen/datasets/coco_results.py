"""COCO results as JSON, JSON Lines or a loaded list of records.

A well-formed file is decoded a piece at a time into typed records, and from those into columns.
If that fails, the whole file is parsed as plain JSON, so that each odd value can be converted or
reported against its record.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeAlias

import msgspec

from snellen.core import forks
from snellen.core.errors import Faults, InputError, some
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.datasets import coco_entries as entries
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Instances, Results
from snellen.formats.files import is_file
from snellen.formats.json import parse_json, paused_gc
from snellen.formats.json_pieces import PIECE_BYTES, array_pieces, range_blocks, split_array
from snellen.formats.text import iter_utf8, read_utf8

_BYTES_A_FORK = 8 << 20
_MAX_FORKS = 8
_POLYGON_COST = 4  # a truth with polygons takes this many times as long a byte as results do
_RECORDS_A_PIECE = 2000
_UNREADABLE = (msgspec.MsgspecError, UnicodeError, RecursionError, struct.error, TypeError)


class _BoxRecord(msgspec.Struct, gc=False):
    """The usual record. Whatever else it holds is skipped unread."""

    image_id: int | str
    category_id: int
    bbox: entries.Box
    score: float


class _ShapeRecord(msgspec.Struct, gc=False, kw_only=True):
    image_id: int | str
    category_id: int
    bbox: entries.Box = entries.NO_BOX
    score: float
    segmentation: entries.Segmentation | None = None
    keypoints: list[float] | None = None


_Kind: TypeAlias = type[_BoxRecord | _ShapeRecord]


@dataclass(frozen=True, slots=True)
class _ReadAhead:
    """Decoding that `read_ahead` has started in forks. It is kept in the source's `value`."""

    kind: _Kind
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
                return Results(_read_pieces(source, kind), _labeller(source))
            except _UNREADABLE:
                continue
        documents, lines = parse_json(source, read_utf8(source))
        if lines:
            return from_records(
                source, documents, iou_type, faults, lambda row: f"line {lines[row]}"
            )
        return from_records(source, records_in(source, documents[0]), iou_type, faults)


@contextmanager
def read_ahead(
    truth: Source, sources: Sequence[Source], iou_type: str, workers: Workers
) -> Iterator[Sequence[Source]]:
    """Start decoding a large results file in forks, while this process reads the truth.

    The file is split so that all finish together. With two processes and a truth a fifth of the
    file's size, each has 0.6 of work: the fork takes 0.6 of the file, and this process 0.4.
    """
    path, size = sources[0].path, _size(sources[0])
    count = min(workers.count, size // _BYTES_A_FORK, _MAX_FORKS)
    if path is None or len(sources) > 1 or count < 2 or not forks.available():
        yield sources
        return
    head_start = _size(truth) * (_POLYGON_COST if iou_type == "segm" else 1) / size
    own = max((1 + head_start) / count - head_start, 0)
    ranges = split_array(path, [own + (1 - own) * n / (count - 1) for n in range(count - 1)])
    kind = _kinds(iou_type)[0]
    with forks.started(lambda span: _decode(range_blocks(path, *span), kind), ranges) as finish:
        yield [replace(sources[0], value=_ReadAhead(kind, finish))] if len(ranges) > 1 else sources


def _size(source: Source) -> int:
    """The size of a file, or 0 if it cannot be read. Its reader reports that later."""
    path = source.path
    return path.stat().st_size if path and is_file(path) and os.access(path, os.R_OK) else 0


def _kinds(iou_type: str) -> Sequence[_Kind]:
    return (_BoxRecord, _ShapeRecord) if iou_type == "bbox" else (_ShapeRecord,)


def _read_pieces(source: Source, kind: _Kind) -> Instances:
    if isinstance(source.value, _ReadAhead) and source.value.kind is kind:
        return Instances.join(source.value.finish())
    return _decode(iter_utf8(source, PIECE_BYTES), kind)


@paused_gc()
def _decode(blocks: Iterable[bytes], kind: _Kind) -> Instances:
    decoder = msgspec.json.Decoder(list[kind], strict=False)  # type: ignore[valid-type]
    return Instances.join([_columns(decoder.decode(piece), kind) for piece in array_pieces(blocks)])


def _labeller(source: Source) -> Callable[[int], str]:
    """Name records by line if the file is JSON Lines. The lines are counted only for a fault."""

    @cache
    def lines() -> list[int]:
        data = read_utf8(source)
        if data.lstrip().startswith(b"["):
            return []
        return parse_json(source, data)[1] or []

    return lambda row: f"line {lines()[row]}" if lines() else numbered(row)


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
    return Results(Instances.join(parts), lambda row: label(places[row]))


def _has_box(row: Any) -> bool:
    box = row.get("bbox") if isinstance(row, dict) else None
    return box is not None and (not isinstance(box, list) or bool(box))


def _columns(records: Sequence[Any], kind: _Kind) -> Instances:
    shapes = {}
    if kind is _ShapeRecord:
        shapes = entries.mask_columns([one.segmentation for one in records])
        shapes["keypoints"] = entries.object_column([one.keypoints for one in records])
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
