"""Columns from lists of dicts, with each fault laid at its record.

A pickle can hold a list many times over, or inside itself. So nothing here walks, prints or
converts a value beyond the depth that the layout has.
"""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import shown
from snellen.datasets.coco_entries import float_column
from snellen.formats.blame import Blame
from snellen.formats.files import too_large
from snellen.formats.pickle_tables import PickledRows, stacked
from snellen.formats.values import as_array, as_float
from snellen.metrics.arrays import Doubles, Flags, Index

LARGEST = 1e9  # no coordinate or score comes near, and products of it fit in float32
_FREE_REPEATS = 200_000
_SWEPT_VALUES = 8192
_BOX = "give it as [x1, y1, x2, y2] in pixels"
_LISTS = (list, tuple, PickledRows)
_UNFIT = (struct.error, TypeError, ValueError, OverflowError)


@dataclass(frozen=True, slots=True)
class Fields:
    """Records that are known to be dicts. They are only read, so a `defaultdict` never grows."""

    rows: Sequence[dict[Any, Any]]
    blame: Blame
    plain: bool = False  # whether no record is of a subclass, which might answer absent keys
    _ready: Mapping[str, Doubles] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Sequence[Any], blame: Blame) -> Self:
        """Check that all values are mappings; raise if not."""
        kinds = set(map(type, values))
        if all(issubclass(kind, dict) for kind in kinds):
            return cls(values, blame, plain=kinds == {dict})
        bad = np.array([not isinstance(value, Mapping) for value in values])
        fix = "see docs/hoi.md for the layouts"
        blame.add(bad, lambda row: f"is {brief(values[row])}, not a dict", fix, "bad_record")
        blame.faults.raise_any()
        return cls([dict(value) for value in values], blame)

    def __len__(self) -> int:
        return len(self.rows)

    def preloaded(self, scalars: Sequence[str], lists: Sequence[str] = (), width: int = 4) -> Self:
        """The same records, with these keys converted in one sweep if all of them are regular.

        A few records at a time stay in the processor's cache, which a pass per key would leave.
        """
        if not self.plain:
            return self
        numbers = np.empty((len(scalars), len(self)))
        rows = np.empty((len(lists), len(self), width))
        step = _SWEPT_VALUES // (1 + len(scalars) + len(lists) * width) + 1
        try:
            for start in range(0, len(self), step):
                part, places = self.rows[start : start + step], slice(start, start + step)
                swept = float_column(_values(part, scalars))
                numbers[:, places] = swept.reshape(len(part), len(scalars)).T
                swept = float_column(_flattened(_values(part, lists), width))
                rows[:, places] = swept.reshape(len(part), len(lists), width).swapaxes(0, 1)
        except (KeyError, *_UNFIT):
            return self
        return replace(self, _ready=dict(zip([*scalars, *lists], [*numbers, *rows], strict=True)))

    def get(self, key: str) -> list[Any]:
        """Each record's value, or None."""
        return list(map(dict.get, self.rows, repeat(key)))

    def has(self, key: str) -> bool:
        """Whether any record has the key."""
        return any(map(dict.__contains__, self.rows, repeat(key)))

    def only(self, keep: Flags) -> Self:
        """The marked records, still named by their places among all."""
        rows = list(compress(self.rows, keep.tolist()))
        ready = {key: column[keep] for key, column in self._ready.items()}
        return type(self)(rows, self.blame.within(keep), _ready=ready)

    def numbers(self, key: str, width: int = 0) -> Doubles:
        """A finite number from each record, or `width` of them."""
        values, bad = self._column(key, width)
        return self.finite(values, key, bad)

    def integers(self, key: str) -> NDArray[np.int64]:
        """A whole number from each record."""
        values, bad = self._column(key, 0)
        return self.whole(values, key, bad)

    def optional(self, key: str, width: int = 0) -> tuple[Doubles, Flags]:
        """The values under a key, unchecked, and which records have the key. None is NaN."""
        if key in self._ready:
            return self._ready[key], np.ones(len(self), np.bool_)
        marks = bytes(map(dict.__contains__, self.rows, repeat(key)))
        given, unknown = np.frombuffer(marks, np.bool_), [np.nan] * width or np.nan
        values = map(dict.get, compress(self.rows, marks), repeat(key))
        present = [unknown if value is None else value for value in values]
        return Fields([], self.blame.within(given))._convert(present, key, width)[0], given

    def finite(self, values: Doubles, key: str, reported: Flags | None = None) -> Doubles:
        """Report NaN and values out of all proportion, and put 0 in their place."""
        if values.min(initial=0) >= -LARGEST and values.max(initial=0) <= LARGEST:
            return values
        sound = np.abs(values) <= LARGEST
        bad = np.asarray(~sound.reshape(len(values), -1).all(axis=1))
        self.blame.add(
            bad if reported is None else bad & ~reported,
            lambda row: f"{key} is {shown(values[row])}",
            "write finite numbers; NaN often means that the model diverged",
            "not_finite",
        )
        return np.where(sound, values, 0)

    def whole(self, values: Doubles, key: str, reported: Flags | None = None) -> NDArray[np.int64]:
        """Report the values that are not whole numbers, and put 0 in their place."""
        with np.errstate(invalid="ignore"):
            numbers = values.astype(np.int64)
        bad = numbers != values
        numbers[bad] = 0
        self.blame.add(
            bad if reported is None else bad & ~reported,
            lambda row: f"{key} is {values[row]}, not a whole number",
            "write an integer",
            "bad_id",
        )
        return numbers

    def nested(self, key: str, box_key: str = "") -> tuple[Fields, Index]:
        """The dicts in each record's list, and how many each record has.

        Tables stay columns if their values are numbers, and four of them under `box_key`.
        """
        lists = self._lists(key)
        counts = np.fromiter(map(len, lists), np.intp, len(lists))
        blame = self.inside(key, counts)
        if columns := _table_columns(lists, counts, box_key, blame):
            return Fields(
                [dict.fromkeys(columns)] * int(counts.sum()), blame, _ready=columns
            ), counts
        return Fields.of(_joined(map(_dicts, lists)), blame), counts

    def arrays(self, key: str, width: int = 0) -> tuple[Doubles, Index]:
        """The rows of each record's array, unchecked for NaN, and how many each record has."""
        lists = self._lists(key)
        counts = np.fromiter(map(len, lists), np.intp, len(lists))
        filled = [one for one in lists if len(one)]
        shape = (width,) if width else ()
        if filled and all(_is_numeric(one, shape) for one in filled):
            return np.concatenate(filled, dtype=np.float64), counts
        inner = replace(self, blame=self.inside(key, counts))
        return inner._convert(_joined(map(_dicts, filled)), key, width)[0], counts

    def inside(self, key: str, counts: Index) -> Blame:
        """Name the items of all records' lists, as ``image a.jpg, predictions[3]``."""
        ends, outer = np.cumsum(counts), self.blame.label

        def label(row: int) -> str:
            owner = int(np.searchsorted(ends, row, "right"))
            return f"{outer(owner)}, {key}[{row - ends[owner] + counts[owner]}]"

        return replace(self.blame, label=label)

    def _lists(self, key: str) -> list[Any]:
        values = [as_array(one) if hasattr(one, "shape") else one for one in self.get(key)]
        fit = [isinstance(one, _LISTS) or getattr(one, "ndim", 0) > 0 for one in values]
        self.blame.add(
            ~np.array(fit, np.bool_),
            lambda row: _lacks(key, values[row], "a list"),
            "give a list, empty if there is nothing",
            "bad_record",
        )
        lists = [value if ok else () for value, ok in zip(values, fit, strict=True)]
        refuse_repeats(self.blame.source, lists)
        return lists

    def _column(self, key: str, width: int) -> tuple[Doubles, Flags | None]:
        if key in self._ready:
            return self._ready[key], None
        return self._convert(self.get(key), key, width)

    def _convert(self, values: list[Any], key: str, width: int) -> tuple[Doubles, Flags]:
        numbers, bad = _as_numbers(values, width)
        what = f"{width} numbers" if width else "a number"
        fix = _BOX if width == 4 else f"give {key} as {what}"
        code = "bad_box" if width else "bad_number"
        self.blame.add(bad, lambda row: _lacks(key, values[row], what), fix, code)
        return numbers, bad


def refuse_repeats(source: object, containers: Sequence[Any]) -> None:
    """Refuse a small pickle that stands for vast data by holding the same objects many times."""
    total = sum(map(len, containers))
    if total > _FREE_REPEATS:
        distinct = dict(zip(map(id, containers), containers, strict=True))
        if total > 10 * sum(map(len, distinct.values())):
            raise too_large(source, "holds the same records many times over")


def brief(value: object) -> str:
    """Describe a value for a message, without looking deep into it."""
    if isinstance(value, list | tuple) and all(isinstance(x, str | float | int) for x in value[:9]):
        return shown(list(value[:9]))
    if value is None or isinstance(value, str | float | int | np.ndarray | np.generic):
        return shown(value)
    return "a nested list" if isinstance(value, list | tuple) else f"a {type(value).__name__}"


def _dicts(one: Any) -> Any:
    return one.dicts() if isinstance(one, PickledRows) else one


def _table_columns(
    lists: list[Any], counts: Index, box_key: str, blame: Blame
) -> dict[str, Doubles]:
    """The columns of lists among which are tables; none unless every dict is like theirs."""
    first = next((one for one in lists if isinstance(one, PickledRows)), None)
    if first is None:
        return {}
    kind = (first.keys, first.layout)
    alike = [isinstance(one, PickledRows) and (one.keys, one.layout) == kind for one in lists]
    lifted = stacked(list(compress(lists, alike)))
    rows = _joined(_dicts(one) for one, same in zip(lists, alike, strict=True) if not same)
    if any(one.shape[1:] != ((4,) if key == box_key else ()) for key, one in lifted.items()):
        return {}
    if set(map(type, rows)) - {dict} or set(map(len, rows)) - {len(lifted)}:
        return {}
    scalars, boxes = [key for key in lifted if key != box_key], [box_key] * (box_key in lifted)
    rest = Fields(rows, blame, plain=True).preloaded(scalars, boxes)._ready
    marks = np.repeat(alike, counts)
    columns = {key: np.empty((len(marks), *one.shape[1:])) for key, one in rest.items()}
    places, others = np.flatnonzero(marks), np.flatnonzero(~marks)
    for key, column in columns.items():
        column[places], column[others] = lifted[key], rest[key]
    return columns


def _lacks(key: str, value: object, what: str) -> str:
    return f"has no {key}" if value is None else f"{key} is {brief(value)}, not {what}"


def _values(rows: Sequence[dict[Any, Any]], keys: Sequence[str]) -> list[Any]:
    picked = map(itemgetter(*keys), rows) if keys else ()
    return _joined(picked) if len(keys) > 1 else list(picked)


def _joined(lists: Iterable[Any]) -> list[Any]:
    """Join lists, tuples or arrays. On short ones this is faster than `chain`."""
    joined: list[Any] = []
    deque(map(joined.extend, lists), maxlen=0)
    return joined


def _is_numeric(value: object, shape: tuple[int, ...]) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.shape[1:] == shape


def _as_numbers(values: list[Any], width: int) -> tuple[Doubles, Flags]:
    """Convert values that should each be a number or `width` numbers, and mark those that fail."""
    shape = (len(values), width) if width else (len(values),)
    with suppress(*_UNFIT):
        flat = _flattened(values, width) if width else values
        return float_column(flat).reshape(shape), np.zeros(len(values), np.bool_)
    if width and set(map(type, values)) == {list}:  # JSON writes NaN as null
        with suppress(*_UNFIT):
            flat = [np.nan if item is None else item for item in _flattened(values, width)]
            return float_column(flat).reshape(shape), np.zeros(len(values), np.bool_)
    rows = [_as_row(value, width or 1) for value in values]
    numbers = np.array([row or [np.nan] * (width or 1) for row in rows], np.float64)
    return numbers.reshape(shape), np.array([row is None for row in rows], np.bool_)


def _flattened(values: list[Any], width: int) -> list[Any]:
    lengths = set(map(len, values))
    if lengths == {1}:  # boxes of shape (1, 4)
        values = _joined(values)
        lengths = set(map(len, values))
    if lengths - {width}:
        raise ValueError("rows of another width")
    return _joined(values)


def _as_row(value: Any, width: int) -> list[float] | None:
    if hasattr(value, "shape"):
        value = as_array(value).ravel().tolist()
    if isinstance(value, list | tuple) and len(value) == 1 and width > 1:
        value = value[0]
    items = value if isinstance(value, list | tuple) else [value]
    if value is None or len(items) != width:
        return None
    row = [np.nan if item is None else as_float(item) for item in items]
    return None if None in row else [number for number in row if number is not None]
