"""Detections as text files: one for each image, or as Pascal VOC has it, one for each class."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from snellen.core.errors import Faults, InputError, bad_option
from snellen.core.source import Source
from snellen.datasets.coco_entries import object_column
from snellen.datasets.folders import Folder, choose_split, is_rows_file
from snellen.datasets.options import FileOptions
from snellen.datasets.pose_rows import guess_pose, read_as_poses
from snellen.datasets.records import NO_CLASS, BoxFormat, Instances, Reading, Results, rotated_boxes
from snellen.datasets.rows import (
    TextRows,
    looks_like_rows,
    read_rows,
    turned_rectangles,
    yolo_shapes,
)
from snellen.formats.ids import base_name
from snellen.metrics.arrays import Floats

_BY_CLASS = re.compile(r"(?:comp\d.*?_det_([^_]+)|det_(train|val|trainval|test))_(.+)\.txt")
_NO_SCORE = "save the predictions again with save_conf=True, beside Ultralytics' save_txt=True"
_CLASS_NAMES = "classes.txt"
_SHORT_OUTLINE = re.compile(rb"(?m)^(\d+)((?: \S+ \S+){0,2}) (\S*\.\S+)(?=\r?$)")
_TRIED = 20

recognise = looks_like_rows


def find(folder: Folder, names: Sequence[str]) -> list[str]:
    """The folder itself, if it has such files. They may all be empty."""
    texts = list(filter(is_rows_file, names))
    heads = [folder.tree.head(name) for name in texts[:: len(texts) // _TRIED + 1]]
    return [""] if texts and (any(map(_has_rows, heads)) or not "".join(heads).strip()) else []


def _has_rows(head: str) -> bool:
    """The first row may be an empty outline."""
    return recognise(_SHORT_OUTLINE.sub(b"", head.encode()).decode()) or recognise(head)


def is_of_run(path: str) -> bool:
    """Whether a file holds detections, or the names of their classes."""
    return is_rows_file(path) or base_name(path) == _CLASS_NAMES


def read_files(name: str, files: Mapping[str, bytes], options: FileOptions, points: int) -> Results:
    """Read files by their paths. `points` is the number of keypoints in a pose, or 0."""
    by_class = {path: parts for path in files if (parts := _BY_CLASS.fullmatch(base_name(path)))}
    with Faults() as faults:
        if by_class:
            return _by_class(name, files, by_class, options, faults)
        tables = [path for path in files if base_name(path) == _CLASS_NAMES]
        files, labels = dict(files), None
        for path in tables:
            labels = Source(f"{name}/{path}", data=files.pop(path))
        rows = read_rows(name, _with_whole_outlines(files), "allowed", faults)
        results = _by_image(rows, options, points)
        stems = [path[:-4] if path.lower().endswith(".txt") else path for path in files]
        found = replace(results.found, image=object_column(stems)[rows.file], class_name=rows.words)
    return replace(
        results, found=found, named=stems, by_name=True, numbering="indices", labels=labels
    )


def _with_whole_outlines(files: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """Ultralytics writes an empty or tiny mask as an outline of under three points.

    Among polygons, which alone differ in length, such a row gets three points and no area.
    """
    tried = islice(filter(None, files.values()), _TRIED)
    rows = (line.split() for content in tried for line in content.split(b"\n", _TRIED)[:_TRIED])
    if len({len(row) for row in rows if len(row) > 7 and row[0].isdigit()}) < 2:
        return files

    def whole(row: re.Match[bytes]) -> bytes:
        points = row[2].split() or [b"0", b"0"]
        return b" ".join([row[1], *(points * 3)[:6], row[3]])

    return {path: _SHORT_OUTLINE.sub(whole, content) for path, content in files.items()}


def _by_class(
    name: str,
    files: Mapping[str, bytes],
    parts: Mapping[str, re.Match[str]],
    options: FileOptions,
    faults: Faults,
) -> Results:
    """Read ``stem score x1 y1 x2 y2`` from files named ``comp4_det_SET_CLASS.txt``."""
    sets = {path: part[1] or part[2] for path, part in parts.items()}
    known = set(sets.values())
    chosen = choose_split(name, known, options.split if len(known) > 1 else None)
    paths = {parts[path][3]: path for path in parts if sets[path] == chosen}
    for path in parts:
        if sets[path] == chosen and paths[parts[path][3]] != path:
            problem = f"has two files for one class: {path}, {paths[parts[path][3]]}"
            raise InputError(name, "", problem, "give one run's files", code="overlapping_files")
    rows = read_rows(name, {path: files[path] for path in paths.values()}, "always", faults)
    rows.blame.add(
        rows.length != 6, "lacks a number", "write `image score x1 y1 x2 y2`", "bad_record"
    )
    faults.raise_any()
    found = Instances(
        object_column([]) if rows.words is None else rows.words,
        np.full(len(rows.file), NO_CLASS),
        rows.cells(2, 4),
        rows.cells(1, 1)[:, 0],
        class_name=object_column(list(paths))[rows.file],
    )
    return Results(found, rows.blame.label, "xyxy", by_name=True)


def _by_image(rows: TextRows, options: FileOptions, points: int) -> Results:
    """Tell Ultralytics' fractions, which end with the score, from pixels, which start with it."""
    blame, length = rows.blame, rows.length
    category = rows.classes() if rows.words is None else np.full(len(length), NO_CLASS)
    blame.faults.raise_any()  # if rows do not start with a class, no other cell can be placed
    if not len(length):
        return Results(Instances(rows.file, category, np.zeros((0, 4)), np.zeros(0)), blame.label)
    in_fractions = np.mean(rows.cells(4, 1) > 2) < 0.5  # that cell is a height, a width or x2
    box_format = _format_after_score(rows, options) if in_fractions else "xyxy"
    if box_format is None:
        return _ultralytics(rows, category, options, points)
    fix = "write `class score x1 y1 x2 y2`"
    blame.add(length != 6, lambda row: f"has {length[row]} values", fix, "bad_record")
    blame.faults.raise_any()
    first, last = rows.cells(1, 1)[:, 0], rows.cells(5, 1)[:, 0]
    score_is_last = _are_scores(last) and not _are_scores(first)
    found = Instances(
        rows.file, category, rows.cells(2 - score_is_last, 4), last if score_is_last else first
    )
    return Results(found, blame.label, box_format, normalised=bool(in_fractions))


def _format_after_score(rows: TextRows, options: FileOptions) -> BoxFormat | None:
    """Fractions may also follow the score. Then only that reading keeps the boxes in the image."""
    if np.any(rows.length != 6):
        return None

    def inside(first: int, reading: Reading) -> float:
        corners = reading.corners(rows.cells(first, 4)[:: len(rows.length) // 1000 + 1])
        valid = (np.abs(corners - 0.5) < 0.55).all(axis=1) & (corners[:, 2:] >= corners[:, :2]).all(
            axis=1
        )
        return float(valid.mean())

    least = max(inside(1, Reading(options.box_format or "cxcywh")) + 0.1, 0.95)
    tried: list[BoxFormat] = [options.box_format] if options.box_format else ["xyxy", "cxcywh"]
    return next((one for one in tried if inside(2, Reading(one)) > least), None)


def _ultralytics(
    rows: TextRows, category: np.ndarray, options: FileOptions, points: int
) -> Results:
    blame, length, iou_type = rows.blame, rows.length, options.iou_type or "bbox"
    width = int(length[0]) if length.min() == length.max() else 0
    last = rows.cells(-1, 1)[:, 0]
    ends_with_id = bool(np.all((last >= 1) & (last == np.floor(last))))  # that of a track
    extras = [0, 1, 2] if ends_with_id else [0, 1]
    # Rows of one length that fits the skeleton are poses. COCO's 17 points are the usual one.
    poses = [(points, 3), (points, 2)] if points else [(17, 3)] * (iou_type != "segm")
    pose = next((pose for pose in poses if width - 5 - pose[0] * pose[1] in extras), None)
    notices = []
    if width and not pose and (guess := guess_pose(rows, extras)):
        pose = guess.points, guess.cells
        notices.append(read_as_poses(blame.source, guess))
    if pose:
        is_tracked = width == 7 + pose[0] * pose[1]
    else:  # a lone outline without a score may well end at the image's lower edge, 1
        is_odd = bool(np.all((length % 2 == 1) & (length > 5)))
        is_tracked = ends_with_id and is_odd and (width == 7 or bool(last.max() > 1))
    score = rows.cells(-2, 1)[:, 0] if is_tracked else last
    if pose:
        unscored = length == 5 + pose[0] * pose[1]
    else:  # a track's id stands where the score would; a percentage is only now and then whole
        is_whole = (score > 1) & (score == np.floor(score))
        are_percentages = np.any((score > 1) & ~is_whole)
        unscored = ((length % 2 == 1) & (not is_tracked)) | (is_whole & ~are_percentages)
    blame.add(unscored, "has no score", _NO_SCORE, "missing_score")
    blame.faults.raise_any()
    found = replace(yolo_shapes(rows, category, 1 + is_tracked, pose, iou_type), score=score)
    if options.box_format not in (None, "cxcywh") and (length.max() > 7 or iou_type != "bbox"):
        raise bad_option(
            "--box-format", f"does not apply to the shapes in {blame.source}", "drop it"
        )
    if not pose and iou_type != "segm" and (turned := turned_rectangles(rows, 1 + is_tracked)):
        notices.append(rotated_boxes(blame.source, turned))
    return Results(found, blame.label, "cxcywh", normalised=True, notices=tuple(notices))


def _are_scores(values: Floats) -> bool:
    return bool(0 <= values.min() <= values.max() <= 1)
