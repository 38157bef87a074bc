"""Lists of small dicts of numbers, lifted out of a pickle as columns instead of as objects.

Such a list is a run of records of equal length, so NumPy reads it where it lies. Each run is
swapped for a call that gives a `Table`, and the unpickler builds only what is left. This knows
protocols 4 and 5; any other list stays as it is.
"""

from __future__ import annotations

import re
import struct
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snellen.formats.pickle_values import Named

_SAMPLE = 1 << 18
_FRAME_ROOM = b" " * (1 << 17)  # a frame that lost its lists still claims its old length
_NUMBERS = {b"K": "u1", b"M": "<u2", b"J": "<i4", b"G": ">f8"}
_FIELD = re.compile(rb"(h.|j.{4})(K.|M..|J.{4}|G.{8}|\]\x94\((?:G.{8}){2,8}e)", re.DOTALL)
_FIRST_DICT = re.compile(rb"\]\x94\((\}\x94\((?:%b){2,8}u)" % _FIELD.pattern, re.DOTALL)


@dataclass(frozen=True, slots=True)
class Layout:
    """How one kind of dict is pickled."""

    pattern: bytes
    size: int
    places: int  # in the memo: one for the dict, and one for each list in it
    keys: bytes  # the opcodes that fetch its keys from the memo
    values: tuple[tuple[int, str, int], ...]  # offset, NumPy type, and a list's length or 0

    @classmethod
    def of(cls, pickled: bytes) -> Layout:
        """The layout of a dict that `_FIRST_DICT` found."""
        pattern, keys, values = rb"\}\x94\(", b"", []
        for field in _FIELD.finditer(pickled, 3):
            key, value = field.groups()
            keys += key
            if value.startswith(b"]"):
                width = len(value) // 9
                pattern += re.escape(key) + rb"\]\x94\(%be" % (b"G........" * width)
                values.append((field.start(2) + 4, _NUMBERS[b"G"], width))
            else:
                pattern += re.escape(key) + value[:1] + b"." * (len(value) - 1)
                values.append((field.start(2) + 1, _NUMBERS[value[:1]], 0))
        places = 1 + sum(width > 0 for _, _, width in values)
        return cls(pattern + b"u", len(pickled), places, keys, tuple(values))

    def columns(self, records: bytes | memoryview) -> list[NDArray[np.generic]]:
        """A view of each value in a run of such dicts."""
        count = len(records) // self.size
        return [
            np.ndarray((count, width), kind, records, offset, (self.size, 9))
            if width
            else np.ndarray(count, kind, records, offset, self.size)
            for offset, kind, width in self.values
        ]


@dataclass(frozen=True, slots=True, eq=False)
class Table:
    """Stands for a list of dicts that have the same keys, and numbers under them."""

    keys: tuple[str, ...]
    layout: Layout
    records: memoryview

    def __len__(self) -> int:
        return len(self.records) // self.layout.size

    def __setstate__(self, state: object) -> None:
        raise ValueError("it tries to change a list")

    def dicts(self) -> list[dict[str, object]]:
        """The list itself."""
        columns = [column.tolist() for column in self.layout.columns(self.records)]
        return [dict(zip(self.keys, row, strict=True)) for row in zip(*columns, strict=True)]


def stacked(tables: Sequence[Table]) -> dict[str, NDArray[np.generic]]:
    """The columns of tables that share their keys and layout, end to end."""
    columns = tables[0].layout.columns(b"".join(table.records for table in tables))
    return dict(zip(tables[0].keys, columns, strict=True))


class _Gap(Named):
    """Fills the memo's places of the lifted dicts, so that later places keep their numbers."""

    __slots__ = ("__weakref__",)


class Lifted:
    """A pickle without its tables. What it loads to counts only if `is_faithful` then holds."""

    def __init__(self, data: bytes) -> None:
        found = Counter(Layout.of(one[1]) for one in _FIRST_DICT.finditer(data, 0, _SAMPLE))
        self._layouts = [layout for layout, _ in found.most_common(3)]
        self._original, self._taken = memoryview(data), 0
        self._runs: list[tuple[Layout, memoryview]] = []
        self._gap: weakref.ref[_Gap] | None = None
        self.data = b""  # stays empty if there is no table
        if self._layouts:
            runs = b"|".join(rb"((?:%b)+)" % layout.pattern for layout in self._layouts)
            lists = re.compile(rb"\]\x94\((?:%b)e(?![(}])" % runs, re.DOTALL)
            self.data = lists.sub(self._lift, data) + _FRAME_ROOM

    def names(self) -> dict[tuple[str, str], Named]:
        """The names that the lifted pickle needs."""
        gap = _Gap()
        self._gap = weakref.ref(gap)
        return {("snellen", "table"): Named(self._table), ("snellen", "gap"): gap}

    def is_faithful(self) -> bool:
        """Whether each run was a list, not bytes that look like one, and none shared its dicts.

        Ask once the unpickler and the names are gone: then only the result can hold the gap.
        """
        return self._taken == len(self._runs) and self._gap is not None and self._gap() is None

    def _lift(self, match: re.Match[bytes]) -> bytes:
        group = match.lastindex or 0
        layout, records = self._layouts[group - 1], self._original[slice(*match.span(group))]
        places = len(records) // layout.size * layout.places
        call = b"csnellen\ntable\n(J%b%btR\x94" % (struct.pack("<i", len(self._runs)), layout.keys)
        self._runs.append((layout, records))
        return b"%bcsnellen\ngap\n%b0" % (call, b"\x94" * places)

    def _table(self, number: object, *keys: object) -> Table:
        names = tuple([key for key in keys if isinstance(key, str)])
        layout, records = self._runs[self._taken]
        if number != self._taken or len(set(names)) != len(layout.values):
            raise ValueError("it is not a table")
        self._taken += 1
        return Table(names, layout, records)
