"""The value of an answer field, from JSON or from arrays, checked and in one form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import masks
from snellen.benchmarks.grit.masks import Mask, Masks
from snellen.benchmarks.grit.normals import Colours, are_unit, encode_normals
from snellen.benchmarks.grit.tasks import GritTask
from snellen.core.errors import InputError, shown
from snellen.formats.limits import MAX_PIXELS
from snellen.formats.tree import is_confined
from snellen.formats.values import as_array, as_finite, as_floats, as_int, is_column

Boxes: TypeAlias = NDArray[np.float64]  # (boxes, 4), as x1, y1, x2, y2
People: TypeAlias = NDArray[np.float64]  # (people, 17, 3), as x, y, v
Words: TypeAlias = Sequence[str]

MAX_INSTANCES = 5000
"""The most boxes, masks or people in one answer."""
MAX_COORDINATE = 1e15
_RLE_FIX = "encode it with pycocotools.mask.encode, and write counts.decode(), not str(counts)"


def malformed(problem: str, fix: str, code: str) -> InputError:
    """A fault of a value. Whoever knows its file and record adds them with `Faults.absorb_at`."""
    return InputError("", "", problem, fix, code=code)


def parse_confidence(value: object) -> float:
    """A number from 0 to 1."""
    number = as_finite(value)
    if number is None or not 0 <= number <= 1:
        fix = "give a number from 0 to 1: divide a percentage by 100, and squash a logit"
        problem = "has no confidence" if value is None else f"has confidence {shown(value)}"
        raise malformed(problem, fix, "bad_confidence")
    return number


def parse_label(value: object) -> str:
    """A predicted category."""
    if not isinstance(value, str):
        fix = "give one string, not a list or a class number"
        raise malformed(f"words is {shown(value)}", fix, "bad_words")
    return str(value)


def parse_answer(value: object) -> str:
    """An answer to a question. A count may be written as a number."""
    count = None if isinstance(value, str) else as_int(value)
    return parse_label(value) if count is None else str(count)


def parse_words(value: object) -> Words:
    """A truth's answers."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple):
        raise malformed(f"words is {shown(value)}", "give a list of strings", "bad_words")
    return tuple(map(parse_answer, value))


def parse_boxes(value: object) -> Boxes:
    """A list of boxes. Null is an empty list."""
    return _rows(value, "bboxes", (4,), "give a list of [x1, y1, x2, y2], also for a single box")


def parse_people(value: object) -> People:
    """A list of people, each as 51 numbers or as 17 rows of 3."""
    fix = "give a list of people, each with 51 numbers: x, y, v for the 17 COCO keypoints"
    return _rows(value, "points", (17, 3), fix)


def _rows(value: object, field: str, shape: tuple[int, ...], fix: str) -> NDArray[np.float64]:
    rows = as_floats([] if value is None else value)
    if rows is not None and rows.shape == (0,):
        return rows.reshape(0, *shape)
    if rows is None or (rows.shape[1:] != shape and rows.shape[1:] != (np.prod(shape),)):
        found = shown(value) if rows is None else f"of shape {rows.shape}"
        raise malformed(f"{field} is {found}", fix, "bad_shape")
    _limit(len(rows), field)
    if not np.abs(rows).max(initial=0) <= MAX_COORDINATE:
        fix = "give finite coordinates in pixels, or leave the instance out"
        raise malformed(f"{field} holds NaN, infinity or a vast number", fix, "not_finite")
    return rows.reshape(-1, *shape)


def _limit(count: int, field: str) -> None:
    if count > MAX_INSTANCES:
        problem = f"{field} has {count:,} instances, over the limit of {MAX_INSTANCES:,}"
        raise malformed(problem, "keep the confident ones: extras lower the score", "too_large")


def parse_masks(value: object) -> Masks:
    """A list of RLE objects or of (height, width) arrays. `check_runs` must follow."""
    if value is None:
        return ()
    items = as_array(value) if hasattr(value, "shape") else value
    if not isinstance(items, list | tuple | np.ndarray) or getattr(items, "ndim", 1) == 0:
        raise malformed(f"masks is {shown(value)}", "give a list, also of one mask", "bad_shape")
    if isinstance(items, np.ndarray) and _counts_last(items.shape):
        fix = "give (masks, height, width), with masks.transpose(2, 0, 1), or a list of masks"
        raise malformed(f"masks is of shape {items.shape}", fix, "bad_shape")
    _limit(len(items), "masks")
    return tuple(_from_rle(one) if isinstance(one, Mapping) else _from_array(one) for one in items)


def _counts_last(shape: tuple[int, ...]) -> bool:
    """Whether this is surely (height, width, masks), as pycocotools decodes them."""
    return len(shape) == 3 and min(shape[:2]) >= max(4 * shape[2], 16)


def _from_array(value: object) -> Mask:
    pixels = as_array(value) if hasattr(value, "shape") else None
    if pixels is not None and pixels.ndim == 3 and len(pixels) == 1:
        pixels = pixels[0]  # as torchvision gives them
    if pixels is None or pixels.ndim != 2 or not pixels.size:
        found = shown(value) if pixels is None else f"of shape {pixels.shape}"
        fix = 'give each as {"counts": ..., "size": [height, width]}, or as a 2-D array'
        raise malformed(f"a mask is {found}", fix, "bad_shape")
    if pixels.dtype != np.bool_ and not np.isin(pixels, (0, 1, 255)).all():
        raise malformed("a mask is not binary", "threshold it first: mask > 0.5", "bad_mask")
    return masks.from_pixels(pixels.astype(np.bool_))


def _from_rle(value: Mapping[str, Any]) -> Mask:
    size, counts = value.get("size", value.get("shape")), value.get("counts")
    sides = list(map(as_int, size)) if is_column(size) else []
    height, width = (side or 0 for side in (sides if len(sides) == 2 else (0, 0)))
    if height < 1 or width < 1:
        raise malformed(f"a mask has size {shown(size)}", "give [height, width]", "bad_rle")
    if height * width > MAX_PIXELS:
        problem = f"a mask has more than {MAX_PIXELS:,} pixels"
        raise malformed(problem, "give it the size of the image", "too_many_pixels")
    if isinstance(counts, str | bytes):
        return Mask(counts if isinstance(counts, str) else counts.decode("latin-1"), height, width)
    runs = as_floats(counts)
    if runs is None or runs.ndim != 1 or not ((runs >= 0) & (runs == runs.round())).all():
        raise malformed(f"a mask has counts {shown(counts)}", _RLE_FIX, "bad_rle")
    if runs.sum() != height * width:
        raise _bad_runs(height, width)
    return masks.from_runs(runs.astype(np.int64), height, width)


def check_runs(answers: Sequence[Masks]) -> Iterator[tuple[int, InputError]]:
    """Decode all masks at once, and yield the place and fault of each answer with a bad one."""
    flat = [mask for answer in answers for mask in answer]
    owner = np.repeat(np.arange(len(answers)), [len(answer) for answer in answers])
    bad = np.flatnonzero(~masks.measure(flat).valid)
    for place, first in zip(*np.unique(owner[bad], return_index=True), strict=True):
        yield int(place), _bad_runs(*flat[bad[first]][1:])


def checked_masks(value: object) -> Masks:
    """Read a single answer's masks, with their runs checked."""
    parsed = parse_masks(value)
    for _, fault in check_runs([parsed]):
        raise fault
    return parsed


def _bad_runs(height: int, width: int) -> InputError:
    problem = f"a mask's counts are not run lengths that sum to {height} × {width} pixels"
    return malformed(problem, _RLE_FIX, "bad_rle")


def parse_normal(value: object) -> str | Colours:
    """A path under the normals folder, or an array of colours (uint8) or of vectors (floats)."""
    if isinstance(value, str):
        if not is_confined(value):
            problem = f"the normal map {shown(value)} is outside the normals folder"
            raise malformed(problem, "give a path relative to that folder", "bad_path")
        return PurePosixPath(value.replace("\\", "/")).as_posix()
    array = as_array(value) if hasattr(value, "__array__") or hasattr(value, "shape") else None
    if array is None:
        fix = "give the path of an RGB image under the normals folder; in Python, an array"
        raise malformed(f"the normal map is {shown(value)}", fix, "bad_path")
    vectors = array.dtype.kind == "f"
    channels = (3,) if vectors else (3, 4) if array.dtype == np.uint8 else ()
    if array.ndim != 3 or array.shape[2] not in channels or not array.size:
        fix = "give (height, width, 3), as uint8 colours or as float vectors"
        raise malformed(f"the normal map is {array.dtype} of shape {array.shape}", fix, "bad_shape")
    if vectors and not np.isfinite(array).all():
        fix = "put zeros where there is no normal"
        raise malformed("the normal map holds NaN or infinity", fix, "not_finite")
    return _encoded(array.astype(np.float64)) if vectors else array[..., :3].copy()


def _encoded(vectors: NDArray[np.float64]) -> Colours:
    """Refuse colours held as floats, up to 1 or to 255: read as vectors, they would all be off."""
    if vectors.min() >= 0:
        given = vectors[vectors.any(axis=-1)]
        if not are_unit(given) and any(are_unit(given / half - 1) for half in (0.5, 127.5)):
            fix = "give colours as uint8, or give vectors, whose parts run from -1 to 1"
            raise malformed("the normal map holds colours as floats", fix, "bad_normals")
    return encode_normals(vectors)


_PREDICTED: Mapping[str, Callable[[object], object]] = {
    "categorization": parse_label,
    "localization": parse_boxes,
    "vqa": parse_answer,
    "refexp": parse_boxes,
    "segmentation": parse_masks,
    "keypoint": parse_people,
    "normal": parse_normal,
}


def predicted_answer(task: GritTask, record: Mapping[str, object]) -> object:
    """Read the answer of a prediction."""
    return _PREDICTED[task.name](_field(record, task.field))


def true_answer(task: GritTask, record: Mapping[str, object]) -> object:
    """Read the answer of a truth, and refuse one that the task's metric cannot use."""
    value = _field(record, task.truth_field)
    answer = parse_words(value) if task.field == "words" else _PREDICTED[task.name](value)
    if problem := _unusable(task.name, answer):
        raise malformed(problem, "correct the sample, or leave it out", "bad_truth")
    return answer


def _unusable(task: str, answer: Any) -> str | None:
    if task in ("categorization", "refexp") and not len(answer):
        return "the truth is empty, but this task needs an answer"
    if task == "keypoint" and not (answer[..., 2] > 0).any(axis=1).all():
        return "a true person has no labelled keypoint"
    if task == "segmentation" and len({mask[1:] for mask in answer}) > 1:
        return "the true masks differ in size"
    return None


def _field(record: Mapping[str, object], name: str) -> object:
    if name not in record:
        problem = f"has no {name} (its keys: {shown(list(record), 80)})"
        raise malformed(problem, f'put the answer under "{name}"', "missing_field")
    return record[name]


def as_json(answer: object) -> object:
    """Write a parsed answer, other than a normal map, as GRIT's files hold it."""
    if isinstance(answer, np.ndarray):
        return answer.reshape(len(answer), -1).tolist() if len(answer) else []
    if isinstance(answer, tuple):
        return [one.as_json() if isinstance(one, Mask) else one for one in answer]
    return answer
