"""Reading a pickle's long lists of small dicts as NumPy columns, without making the dicts.

Dicts with the same keys and the same types of number pickle to the same number of bytes. Once
the keys are in the pickle's memo, ``[{"id": 7, "p": 0.5}, {"id": 9, "p": 0.25}]`` is stored as::

    ] 94 (                                   an empty list; 94 adds the last object to the memo
    } 94 (  h 01  K 07  h 02  G <0.5>   u    19 bytes; h fetches a key, and K and G are numbers
    } 94 (  h 01  K 09  h 02  G <0.25>  u    19 bytes
    e                                        put the dicts in the list

So ``id`` is the byte at offset 6 of every 19, and NumPy can view it where it lies. `Lifted`
replaces each such list with a call that gives a `PickledRows`, and the unpickler builds only what
is left. This works on protocols 4 and 5. Any other list is unpickled as usual.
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
# A pickle is cut into frames that state their lengths. Taking lists out makes the data shorter
# than the last frames claim, which the unpickler refuses, so it is padded by two frames.
FRAME_ROOM = b" " * (1 << 17)
_NUMBERS = {b"K": "u1", b"M": "<u2", b"J": "<i4", b"G": ">f8"}
_FIELD = re.compile(rb"(h.|j.{4})(K.|M..|J.{4}|G.{8}|\]\x94\((?:G.{8}){2,8}e)", re.DOTALL)
_FIRST_DICT = re.compile(rb"\]\x94\((\}\x94\((?:%b){2,8}u)" % _FIELD.pattern, re.DOTALL)


@dataclass(frozen=True, slots=True)
class RowFormat:
    """How one kind of dict is pickled."""

    pattern: bytes  # a regular expression for one dict, whatever its numbers are
    size: int  # in bytes
    places: int  # how many memo entries it takes: one for the dict, and one for each list in it
    keys: bytes  # the opcodes that fetch its keys from the memo
    values: tuple[tuple[int, str, int], ...]  # for each: offset, NumPy type, a list's length or 0

    @classmethod
    def of(cls, pickled: bytes) -> RowFormat:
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
class PickledRows:
    """Stands for a list of dicts that have the same keys, and numbers under them."""

    keys: tuple[str, ...]
    layout: RowFormat
    records: memoryview

    def __len__(self) -> int:
        return len(self.records) // self.layout.size

    def __setstate__(self, state: object) -> None:
        raise ValueError("it tries to change a list")

    def dicts(self) -> list[dict[str, object]]:
        """Build the dicts that the unpickler would have built."""
        columns = [column.tolist() for column in self.layout.columns(self.records)]
        return [dict(zip(self.keys, row, strict=True)) for row in zip(*columns, strict=True)]


def stacked(tables: Sequence[PickledRows]) -> dict[str, NDArray[np.generic]]:
    """The columns of tables that share their keys and layout, end to end."""
    columns = tables[0].layout.columns(b"".join(table.records for table in tables))
    return dict(zip(tables[0].keys, columns, strict=True))


class _Gap(Named):
    """Takes the memo entries of the lifted dicts, so that later ones keep their numbers."""

    __slots__ = ("__weakref__",)


class Lifted:
    """A pickle with such lists taken out. Load `data` with `names`, then ask `is_faithful`."""

    def __init__(self, data: bytes) -> None:
        found = Counter(RowFormat.of(one[1]) for one in _FIRST_DICT.finditer(data, 0, _SAMPLE))
        self._layouts = [layout for layout, _ in found.most_common(3)]
        self._original, self._taken = memoryview(data), 0
        self._runs: list[tuple[RowFormat, memoryview]] = []
        self._gap: weakref.ref[_Gap] | None = None
        self.data = b""  # stays empty if there is no such list
        if self._layouts:
            runs = b"|".join(rb"((?:%b)+)" % layout.pattern for layout in self._layouts)
            lists = re.compile(rb"\]\x94\((?:%b)e(?![(}])" % runs, re.DOTALL)
            self.data = lists.sub(self._lift, data) + FRAME_ROOM

    def names(self) -> dict[tuple[str, str], Named]:
        """The names that the lifted pickle needs."""
        gap = _Gap()
        self._gap = weakref.ref(gap)
        return {("snellen", "table"): Named(self._table), ("snellen", "gap"): gap}

    def is_faithful(self) -> bool:
        """Whether the loaded value is what the original pickle holds. Two things can spoil it.

        A match may have been the inside of a string, and then its call never ran. Or the pickle
        may use a lifted dict a second time, and then the value holds the `_Gap` in its place.
        Ask once the unpickler and the names are gone, so that nothing else keeps the gap alive.
        """
        return self._taken == len(self._runs) and self._gap is not None and self._gap() is None

    def _lift(self, match: re.Match[bytes]) -> bytes:
        """Write ``table(number, *keys)`` in place of a list, then a gap for each memo entry."""
        group = match.lastindex or 0
        layout, records = self._layouts[group - 1], self._original[slice(*match.span(group))]
        places = len(records) // layout.size * layout.places
        call = b"csnellen\ntable\n(J%b%btR\x94" % (struct.pack("<i", len(self._runs)), layout.keys)
        self._runs.append((layout, records))
        return b"%bcsnellen\ngap\n%b0" % (call, b"\x94" * places)

    def _table(self, number: object, *keys: object) -> PickledRows:
        names = tuple([key for key in keys if isinstance(key, str)])
        layout, records = self._runs[self._taken]
        if number != self._taken or len(set(names)) != len(layout.values):
            raise ValueError("it is not a table")
        self._taken += 1
        return PickledRows(names, layout, records)
