"""The records of COCO files: typed for speed, and mended or explained where types fail."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, shown
from snellen.formats.values import as_bool, as_finite, as_floats, as_id, as_int

Box: TypeAlias = tuple[float, float, float, float]
StructT = TypeVar("StructT", bound=msgspec.Struct)

NO_BOX: Box = (np.nan,) * 4
_SIZED = (list, dict, str)  # an empty one of these stands for a field that is absent
_FLOAT_TAG = 0xCB  # in MessagePack, eight bytes of a float follow it


class Rle(msgspec.Struct, gc=False):
    """A mask as run lengths: a string, or a list in crowd annotations."""

    size: tuple[int, int]
    counts: str | list[int]


Segmentation: TypeAlias = Rle | list[list[float]]


@dataclass(frozen=True, slots=True)
class _Field:
    read: Callable[[Any], object]  # gives None for what cannot be read
    wanted: str
    code: str


def _box(value: object) -> Box | None:
    numbers = as_floats(value)
    if numbers is None or numbers.size != 4 or not np.isfinite(numbers).all():
        return None
    x, y, width, height = numbers.ravel().tolist()
    return x, y, width, height


def _keypoints(value: object) -> list[float] | None:
    numbers = as_floats(value)
    if numbers is None or numbers.size % 3 or not np.isfinite(numbers).all():
        return None
    return list(numbers.ravel().tolist())


def _segmentation(value: Any) -> Segmentation | None:
    if isinstance(value, Mapping):
        counts, size = value.get("counts"), as_floats(value.get("size"))
        counts = counts.decode(errors="replace") if isinstance(counts, bytes) else counts
        plain = {"counts": _listed(counts), "size": _listed(size)}
        try:
            return msgspec.convert(plain, Rle, strict=False)
        except msgspec.ValidationError:
            return None
    if not isinstance(value, list | tuple):
        return None
    flat = all(as_finite(item) is not None for item in value)  # one polygon, not in a list
    polygons = [as_floats(polygon) for polygon in ([value] if flat else value)]
    if any(polygon is None or not np.isfinite(polygon).all() for polygon in polygons):
        return None
    return [polygon.ravel().tolist() for polygon in polygons if polygon is not None]


def _listed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _whole_numbers(value: object) -> list[int | None] | None:
    numbers = list(map(as_int, value if isinstance(value, list | tuple) else [None]))
    return None if None in numbers else numbers


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else as_id(value)


_ID = _Field(as_id, "a whole number or text", "bad_id")
_SIDE = _Field(as_finite, "a number of pixels", "bad_image_size")
_FLAG = _Field(as_bool, "0 or 1", "bad_value")
_CATEGORIES = _Field(_whole_numbers, "a list of category ids", "bad_value")
_ANYTHING = _Field(lambda value: value, "anything", "bad_value")
_FIELDS = {
    "id": _ID,
    "image_id": _ID,
    "category_id": _Field(as_int, "a whole number", "bad_category"),
    "bbox": _Field(_box, "four finite numbers, [x, y, width, height]", "bad_box"),
    "score": _Field(as_finite, "a finite number", "bad_score"),
    "area": _Field(as_finite, "a finite number", "bad_value"),
    "iscrowd": _FLAG,
    "ignore": _FLAG,
    "num_keypoints": _Field(as_int, "a whole number", "bad_keypoints"),
    "keypoints": _Field(_keypoints, "finite numbers, x, y, v for each point", "bad_keypoints"),
    "segmentation": _Field(_segmentation, "polygons, or RLE with size and counts", "bad_mask"),
    "file_name": _Field(_text, "text", "bad_value"),
    "name": _Field(_text, "text", "bad_value"),
    "neg_category_ids": _CATEGORIES,
    "not_exhaustive_category_ids": _CATEGORIES,
    "category_name": _Field(_text, "text", "bad_value"),
    "width": _SIDE,
    "height": _SIDE,
}


def typed(
    rows: Sequence[Any],
    kind: type[StructT],
    source: object,
    label: Callable[[int], str],
    faults: Faults,
) -> dict[int, StructT]:
    """Convert parsed or loaded records, by place. Those with faults are reported and left out."""
    specs = msgspec.structs.fields(kind)
    entries = {}
    for place, row in enumerate(rows):
        if not isinstance(row, dict | Mapping):
            fix = "write each record as an object with named fields"
            problem = f"is {shown(row)}, not an object"
            faults.add(source, label(place), problem, fix, code="bad_record")
            continue
        values, complaints = _read_fields(row, specs)
        for problem, fix, code in complaints:
            owner = as_id(row.get("image_id"))
            where = label(place) + (f" (image {owner[:60]})" if owner else "")
            faults.add(source, where, problem, fix, code=code)
        if not complaints:
            entries[place] = kind(**values)
    return entries


def _read_fields(
    row: Mapping[str, Any], specs: Iterable[msgspec.structs.FieldInfo]
) -> tuple[dict[str, Any], list[tuple[str, str, str]]]:
    values, complaints = {}, []
    for spec in specs:
        name, field, given = spec.name, _FIELDS.get(spec.name, _ANYTHING), row.get(spec.name)
        if given is None or (isinstance(given, _SIZED) and not given and not spec.required):
            if spec.required:
                fix = f"give every record a {name}: {field.wanted}"
                complaints.append((f"has no {name}", fix, f"missing_{name}"))
        elif (value := field.read(given)) is None:
            count = f" ({len(given)} values)" if isinstance(given, list | tuple) else ""
            problem = f"{name} is {shown(given)}{count}"
            complaints.append((problem, f"make it {field.wanted}", field.code))
        else:
            values[name] = value
    return values, complaints


def id_column(ids: list[int | str]) -> NDArray[Any]:
    """Ids as integers if all of them are, and otherwise as objects."""
    try:
        return np.frombuffer(struct.pack(f"{len(ids)}q", *ids), np.int64)
    except struct.error:
        return np.array(ids, np.object_)


def quick_ids(ids: Sequence[Any]) -> NDArray[Any]:
    """Ids given as text. If all are plain numbers they become integers, which compare faster."""
    with suppress(ValueError):
        if list(map(str, numbers := list(map(int, ids)))) == list(ids):  # "007" is not 7
            return id_column([*numbers])
    return object_column(ids)


def int_column(numbers: list[int]) -> NDArray[np.int64]:
    """Whole numbers as a column; `struct.error` if one is too large. Faster than `np.array`."""
    return np.frombuffer(struct.pack(f"{len(numbers)}q", *numbers), np.int64)


def float_column(numbers: list[float]) -> NDArray[np.float64]:
    """Numbers as a column. Faster than `np.array`."""
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers), np.float64)


def float_fields(lists: Iterable[Sequence[object]], zeros: object) -> list[NDArray[np.float64]]:
    """A column for each float of the items in some lists, all built like `zeros`: (0.0, (0.0,)).

    MessagePack writes each such item in the same number of bytes, with its floats at the same
    places, where NumPy can read them. That is ten times faster than going number by number.
    """
    model, packed = msgspec.msgpack.encode(zeros), []
    for items in lists:
        data = memoryview(msgspec.msgpack.encode(items))
        packed.append(data[len(data) - len(items) * len(model) :])  # without the list's header
    rows = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, len(model))
    places = [place + 1 for place, byte in enumerate(model) if byte == _FLOAT_TAG]
    return [rows[:, place : place + 8].view(">f8")[:, 0] for place in places]


def box_column(boxes: list[Box]) -> NDArray[np.float64]:
    """Tuples of four floats as a matrix."""
    return np.stack(float_fields([boxes], (0.0,) * 4), axis=1, dtype=np.float64)


def written_as_nan(
    values: Sequence[object], column: NDArray[np.float64], absent: object
) -> NDArray[np.bool_]:
    """Mark the rows whose NaN is the file's own, and not the stand-in for an `absent` field."""
    if not np.isnan(column.min(initial=0)):
        return np.zeros(len(values), np.bool_)
    given = np.array([value is not absent for value in values])
    return np.asarray(given & np.isnan(column).reshape(len(values), -1).any(axis=1))


def object_column(values: Sequence[object]) -> NDArray[np.object_]:
    """Any values as a column, lists included, which `np.array` would unpack."""
    return np.fromiter(values, np.object_, len(values))


def mask_columns(shapes: Sequence[Segmentation | str | None]) -> dict[str, NDArray[Any]]:
    """The `mask` and `mask_size` of `Instances`, unchecked. Only RLE has a size; else it is 0."""
    masks = [shape.counts if isinstance(shape, Rle) else shape for shape in shapes]
    sides = [
        side for shape in shapes for side in (shape.size if isinstance(shape, Rle) else (0, 0))
    ]
    return {"mask": object_column(masks), "mask_size": int_column(sides).reshape(-1, 2)}
