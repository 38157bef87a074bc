"""COCO results as JSON, JSON Lines or a loaded list of records."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import msgspec

from snellen.core import forks
from snellen.core.errors import Faults, InputError, some
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.datasets import coco_entries as entries
from snellen.datasets.reading import BoxFormat
from snellen.datasets.records import Instances
from snellen.formats.files import is_file
from snellen.formats.json import parse_json, paused_gc
from snellen.formats.json_pieces import PIECE_BYTES, array_pieces, range_blocks, split_array
from snellen.formats.text import iter_utf8, read_utf8

_BYTES_A_FORK = 8 << 20
_MAX_FORKS = 8
_POLYGON_COST = 4  # a byte of annotations whose polygons are drawn, against a byte of results
_RECORDS_A_PIECE = 2000
_UNREADABLE = (msgspec.MsgspecError, UnicodeError, RecursionError, struct.error, TypeError)


@dataclass(frozen=True, slots=True, eq=False)
class Results:
    """Detections as one source gave them, before they are checked against the truth."""

    found: Instances  # keypoints are still flat lists
    label: Callable[[int], str]
    box_format: BoxFormat = "xywh"


class _Boxed(msgspec.Struct, gc=False):
    """The usual record. Whatever else it holds is skipped unread."""

    image_id: int | str
    category_id: int
    bbox: entries.Box
    score: float


class _Shaped(msgspec.Struct, gc=False, kw_only=True):
    image_id: int | str
    category_id: int
    bbox: entries.Box = entries.NO_BOX
    score: float
    segmentation: entries.Segmentation | None = None
    keypoints: list[float] | None = None


@dataclass(frozen=True, slots=True)
class _Begun:
    """Rides in a source whose file forks are already reading."""

    kind: type[_Boxed | _Shaped]
    finish: Callable[[], list[Instances]]


def numbered(row: int) -> str:
    """Name a record, counting from 1."""
    return f"record {row + 1}"


def read_results(source: Source, iou_type: str, faults: Faults) -> Results:
    """Read a file a piece at a time; go over it again, slowly, only if that fails."""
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
    """Set forks to work on most of a big file. This process reads the truth, and then the rest."""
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
        yield [replace(sources[0], value=_Begun(kind, finish))] if len(ranges) > 1 else sources


def _size(source: Source) -> int:
    """The size of a file that can be read; otherwise 0, and its reader will say what is wrong."""
    path = source.path
    return path.stat().st_size if path and is_file(path) and os.access(path, os.R_OK) else 0


def _kinds(iou_type: str) -> Sequence[type[_Boxed | _Shaped]]:
    return (_Boxed, _Shaped) if iou_type == "bbox" else (_Shaped,)


def _read_pieces(source: Source, kind: type[_Boxed | _Shaped]) -> Instances:
    if isinstance(source.value, _Begun) and source.value.kind is kind:
        return Instances.join(source.value.finish())
    return _decode(iter_utf8(source, PIECE_BYTES), kind)


@paused_gc()
def _decode(blocks: Iterable[bytes], kind: type[_Boxed | _Shaped]) -> Instances:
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
    """Read parsed or loaded records, mending the forms that types refuse.

    Records with faults are left out, so that the others can still be checked against the truth.
    """
    kind = _Boxed if iou_type == "bbox" and all(map(_has_box, rows)) else _Shaped
    parts: list[Instances] = []
    places: list[int] = []
    with paused_gc():
        for start in range(0, len(rows) or 1, _RECORDS_A_PIECE):
            piece = rows[start : start + _RECORDS_A_PIECE]
            try:
                parts.append(_columns(_convert(piece, kind), kind))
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


def _convert(rows: Sequence[Any], kind: type[_Boxed | _Shaped]) -> Any:
    return msgspec.convert(rows, list[kind], strict=False)  # type: ignore[valid-type]


def _columns(records: Sequence[Any], kind: type[_Boxed | _Shaped]) -> Instances:
    shapes = {}
    if kind is _Shaped:
        shapes = entries.mask_columns([one.segmentation for one in records])
        shapes["keypoints"] = entries.object_column([one.keypoints for one in records])
    boxes = [one.bbox for one in records]
    box = entries.box_column(boxes)
    if entries.written_as_nan(boxes, box, entries.NO_BOX).any():
        raise msgspec.ValidationError("NaN")  # for the slow path to explain
    return Instances(
        entries.id_column([one.image_id for one in records]),
        entries.int_column([one.category_id for one in records]),
        box,
        entries.float_column([one.score for one in records]),
        **shapes,
    )
