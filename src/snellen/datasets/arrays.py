"""Detections that are already in memory: arrays, columns, torchvision's dicts or records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, InputError, shown
from snellen.core.source import Source
from snellen.datasets.coco_entries import object_column, quick_ids
from snellen.datasets.coco_results import from_document, from_records, records_in
from snellen.datasets.options import FileOptions
from snellen.datasets.records import BoxFormat, Instances, Results
from snellen.formats.blame import Blame
from snellen.formats.values import as_array, as_finite, as_floats, as_id, is_column
from snellen.metrics.arrays import Floats

_Output: TypeAlias = tuple[Any, Mapping[str, Any]]

_TORCHVISION_KEYS = ("boxes", "scores", "labels")
_COCO_KEYS = ("bbox", "score", "category_id")
_TORCHVISION = "give each image's boxes (n, 4), scores (n,) and labels (n,), and its image_id"


def recognise(head: str) -> bool:
    """Whether a file starts as NumPy's `.npy` does."""
    return head.startswith("\ufffdNUMPY")


def read(source: Source, options: FileOptions, faults: Faults) -> Results:
    """Read a Python object, or a matrix that NumPy saved."""
    if source.is_loaded:
        return read_loaded(source, options.iou_type or "bbox", faults)
    from snellen.formats.npy import read_npy

    return from_matrix(source, read_npy(source))


def read_loaded(source: Source, iou_type: str, faults: Faults) -> Results:
    """Recognise the form of a Python object. Nothing in it is changed or kept."""
    value = getattr(source.value, "dataset", source.value)  # what pycocotools' loadRes returns
    if isinstance(value, Results):
        return value
    if hasattr(value, "columns") and hasattr(value, "to_dict"):  # a data frame
        rows = value.to_dicts() if hasattr(value, "to_dicts") else value.to_dict("records")
        return from_records(source, rows, iou_type, faults)
    if hasattr(value, "shape") or _is_matrix(value):
        return from_matrix(source, value)
    if outputs := list(image_outputs(source, value)):
        named = [as_id(key) for key, _ in outputs]
        together = _together(source, named, outputs) if iou_type == "bbox" else None
        parts = [together] if together else _once_each(source, outputs, iou_type)
        found = Instances.join([part for part, _ in parts])
        label, names = lambda row: f"detection {row + 1}", list(filter(None, named)) or None
        return Results(found, label, parts[0][1], named=names)
    rows = [] if value == {} else records_in(source, value)
    results = from_document(source, value or [], iou_type, faults)
    if value is source.value or len(results.found) < len(rows):  # or some records have faults
        return results
    return replace(results, found=_with_loaded_areas(results.found, rows))


def _with_loaded_areas(found: Instances, rows: Sequence[Mapping[str, Any]]) -> Instances:
    """`loadRes` puts a box around a mask that has none, but sizes it by the mask's own area."""
    area = np.array([as_finite(row.get("area")) for row in rows], np.float64)  # None becomes NaN
    return replace(found, area=np.where(area == found.sizes(), np.nan, area))


def _is_matrix(value: object) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else None
    return isinstance(first, list | tuple) or hasattr(first, "shape")


def from_matrix(source: Source, value: object) -> Results:
    """Read rows of image id, four box numbers, score and class id, as pycocotools takes them."""
    matrix = as_floats(value)
    if matrix is None or (matrix.size and (matrix.ndim != 2 or matrix.shape[1] != 7)):
        form = "not a matrix of numbers" if matrix is None else f"an array of shape {matrix.shape}"
        fix = "give shape (n, 7): image_id, x, y, width, height, score, category_id"
        raise InputError(source, "", f"is {form}", fix, code="bad_shape")
    matrix = matrix.reshape(-1, 7)
    with Faults() as faults:
        blame = Blame(str(source), "row {}".format, faults)
        given = as_array(value).dtype
        exact = 2 ** (np.finfo(given if given.kind == "f" else np.float64).nmant + 1)
        image = _whole(matrix[:, 0], "image_id", "bad_id", blame, exact)
        category = _whole(matrix[:, 6], "category_id", "bad_category", blame, exact)
    return Results(
        Instances(image, category, matrix[:, 1:5].copy(), matrix[:, 5].copy()), blame.label
    )


def _whole(
    numbers: Floats, name: str, code: str, blame: Blame, exact: int = 2**53
) -> NDArray[np.int64]:
    """From `exact` on, the matrix's floats may have rounded an id to its neighbour."""
    bad = ~(np.abs(numbers) < min(exact, 2**53)) | (numbers != np.floor(numbers))
    fix = "make it a whole number that the array's type holds exactly, and check the columns' order"
    blame.add(bad, lambda row: f"{name} is {numbers[row]}", fix, code)
    return np.where(bad, 0, numbers).astype(np.int64)


def image_outputs(source: Source, value: Any) -> Iterator[_Output]:
    """Yield an image id (or a column of them) and its columns, if `value` has such a form."""
    if isinstance(value, Mapping) and not _is_columns(value):
        if all(
            isinstance(one, Mapping) and (not one or _is_columns(one)) for one in value.values()
        ):
            yield from ((key, output) for key, output in value.items() if output)
        return
    outputs = value if isinstance(value, list | tuple) else [value]
    if not outputs or not _is_columns(outputs[0]):
        return
    for place, output in enumerate(outputs):
        if not _is_columns(output) or "image_id" not in output:
            problem = "has no image_id" if _is_columns(output) else "has no scores"
            raise InputError(
                source, f"item {place}", problem, _TORCHVISION, code="missing_image_id"
            )
        yield output["image_id"], output


def _is_columns(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return "scores" in value or "boxes" in value or is_column(value.get("score"))


def _together(
    source: Source, names: list[str | None], outputs: Sequence[_Output]
) -> tuple[Instances, BoxFormat] | None:
    """Read torchvision's boxes of many images as if of one, which is several times faster.

    Anything unusual gives None. `_once_each` then converts it, or names the image at fault.
    """
    has_names = any("file_name" in one or "category_name" in one for _, one in outputs)
    if has_names or not 1 < len(names) == len(set(names) - {None}):
        return None
    try:
        boxes, scores, labels = (
            [as_array(one[k]) for _, one in outputs] for k in _TORCHVISION_KEYS
        )
        counts = list(map(len, scores))
        shapes = [(count,) for count in counts]
        if not shapes == [one.shape for one in scores] == [one.shape for one in labels]:
            return None
        boxes = [box if box.size else box.reshape(0, 4) for box in boxes]
        if [one.shape for one in boxes] != [(count, 4) for count in counts]:
            return None
        if any(dtype.kind not in "iuf" for dtype in {a.dtype for a in (*boxes, *scores, *labels)}):
            return None
        stacked = [np.concatenate(one, dtype=np.float64) for one in (boxes, scores, labels)]
        whole = dict(zip(_TORCHVISION_KEYS, stacked, strict=True))
        found, box_format = _from_columns(source, 0, whole, "bbox")
    except (InputError, KeyError, ValueError, TypeError, OverflowError, MemoryError):
        return None
    return replace(found, image=quick_ids(names).repeat(counts)), box_format


def _once_each(
    source: Source, outputs: Sequence[_Output], iou_type: str
) -> list[tuple[Instances, BoxFormat]]:
    """Outputs gathered from several ranks repeat the images that the sampler padded with."""
    parts: dict[str | int, tuple[Instances, BoxFormat]] = {}
    for place, (key, output) in enumerate(outputs):
        part = _from_columns(source, key, output, iou_type)
        name = as_id(key) if "scores" in output else None
        if not _equal(parts.setdefault(name or place, part)[0], part[0]):
            problem = "comes twice, with different detections"
            fix = "give each image once: a dict by plain image ids drops a sampler's padding"
            raise InputError(source, f"image {name}", problem, fix, code="duplicate_image")
    if len({box_format for _, box_format in parts.values()}) > 1:
        problem, fix = "gives boxes in different formats", "use one form for all images"
        raise InputError(source, "", problem, fix, code="bad_box")
    return list(parts.values())


def _equal(first: Instances, second: Instances) -> bool:
    def content(found: Instances) -> list[object]:
        columns = (getattr(found, field.name) for field in fields(found))
        return [c.tolist() if c.dtype == object else c.tobytes() for c in columns if c is not None]

    return first is second or content(first) == content(second)


def _from_columns(
    source: Source, key: Any, output: Mapping[str, Any], iou_type: str
) -> tuple[Instances, BoxFormat]:
    is_torchvision = "scores" in output
    boxes, scores, labels = _TORCHVISION_KEYS if is_torchvision else _COCO_KEYS
    where = f"image {as_id(key)}" if as_id(key) else ""
    if scores not in output:
        raise InputError(source, where, "has no scores", _TORCHVISION, code="missing_score")

    def column(name: str, *shape: int) -> Floats:
        numbers = as_floats(output.get(name, "none"))
        try:
            if numbers is not None and (numbers.ndim < 2 or len(numbers) == shape[0]):
                return numbers.reshape(shape)
        except ValueError:
            pass
        found = shown(output.get(name)) if numbers is None else f"of shape {numbers.shape}"
        problem = f"{name} is {found}, where numbers of shape {shape} are needed"
        raise InputError(source, where, problem, _TORCHVISION, code="bad_shape")

    count = np.size(as_floats(output[scores]))  # type: ignore[arg-type]
    with Faults() as faults:
        blame = Blame(str(source), lambda row: f"{where} row {row}".strip(), faults)
        category = _whole(column(labels, count), labels, "bad_category", blame)
    # torchvision's own evaluation sizes a mask or a pose by itself, and not by its box.
    boxed = iou_type == "bbox" or (not is_torchvision and "bbox" in output)
    box = column(boxes, count, 4) if boxed else np.full((count, 4), np.nan)
    if boxed and np.isnan(box).any():
        fix = "find where the model gives NaN"
        raise InputError(source, where, f"{boxes} has NaN", fix, code="bad_box")
    shapes = _shapes(source, where, output, iou_type, count)
    image = _text_column(source, key, count)
    for field, name in (("file_name", "file_name"), ("class_name", "category_name")):
        if _is_text(output.get(name)):
            shapes[field] = _text_column(source, output[name], count, name)
    found = Instances(image, category, box, column(scores, count), **shapes)
    return found, "xyxy" if boxed and is_torchvision else "xywh"


def _is_text(value: object) -> bool:
    """A loop's dicts carry all kinds of things, and only text is taken for a name."""
    cells = as_array(value).ravel().tolist() if is_column(value) else [value]
    return bool(cells) and all(isinstance(cell, str) and cell for cell in cells)


def _text_column(
    source: Source, key: Any, count: int, name: str = "image_id"
) -> NDArray[np.object_]:
    if single := as_id(key):
        return object_column([single]).repeat(count)
    ids = [as_id(one) for one in as_array(key).ravel().tolist()]
    if len(ids) != count or None in ids:
        fix = "give one for the image, or one for each detection"
        raise InputError(source, "", f"{name} is {shown(key)}", fix, code="bad_id")
    return object_column(ids)


def _shapes(
    source: Source, where: str, output: Mapping[str, Any], iou_type: str, count: int
) -> dict[str, Any]:
    if iou_type == "bbox" or not count:
        return {}
    name, form = ("masks", "height, width") if iou_type == "segm" else ("keypoints", "points, 3")
    array = as_array(output[name]) if name in output else np.empty(0)
    array = array[:, 0] if array.ndim == 4 and array.shape[1] == 1 else array
    fits = array.ndim == 3 and len(array) == count and (iou_type == "segm" or array.shape[2] == 3)
    if not fits or array.dtype.kind not in "biuf":
        problem = f"{name} has shape {array.shape}" if name in output else f"has no {name}"
        raise InputError(source, where, problem, f"give ({count}, {form})", code="bad_shape")
    if iou_type == "keypoints":
        return {"keypoints": object_column(array.reshape(count, -1).tolist())}
    if array.dtype.kind == "f" and array.min(initial=0) < -1:  # resizing overshoots by less
        problem = "masks has values below -1, as logits do, but masks are cut at 0.5"
        raise InputError(source, where, problem, "give masks > 0, or a sigmoid", code="bad_mask")
    return {"mask": _encoded(array), "mask_size": np.tile(array.shape[1:], (count, 1))}


def _encoded(masks: NDArray[Any]) -> NDArray[np.object_]:
    from pycocotools import mask as codec

    binary = np.asfortranarray(masks.transpose(1, 2, 0) > 0.5).view(np.uint8)
    encoded: Sequence[Mapping[str, Any]] = codec.encode(binary)
    return object_column([one["counts"].decode() for one in encoded])
