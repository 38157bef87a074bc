"""Reading a pickle's one long list of dicts a batch at a time, so that it is never held whole.

The pickler writes a list as an empty one, followed by "append these" for each 1,000 items. With a
`BatchedList` in the place of the empty list, the unpickler hands over each batch as it goes.

The unpickler still remembers every dict and list, in case the file uses it again. So those of
a batch that has been read are emptied, which frees what they hold. A file that does use one again
then shows an empty dict or list there. The caller must refuse that, and read the file whole.
"""

from __future__ import annotations

import io
import pickletools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from snellen.formats.limits import MIB
from snellen.formats.pickle_tables import FRAME_ROOM
from snellen.formats.pickle_values import Named

NAME = ("snellen", "batches")
# The protocol, from protocol 4 the first frame's length, which may be dropped, and an empty list.
_LIST_START = re.compile(rb"(\x80[\x02-\x05])(?:\x95.{8})?\]", re.DOTALL)
_LARGE = 200 * MIB  # a smaller file is quicker to read whole
_HEAD, _PIECE = 1 << 14, 1 << 18
_PUTS = ("BINPUT", "LONG_BINPUT", "MEMOIZE")
_SHORTEST_KEY = 8  # so that its bytes stand nowhere else by chance


def with_batched_list(data: bytes) -> bytes:
    """Put `NAME` in the place of a large pickle's outermost list. Others stay as they are."""
    start = _LIST_START.match(data)
    if start is None or len(data) < _LARGE:
        return data
    fetches = dict(_repeated_keys(data[:_HEAD]))
    keys = re.compile(b"(%b)" % b"|".join(map(re.escape, fetches)))
    out = io.BytesIO()
    out.write(start[1] + "c{}\n{}\n".format(*NAME).encode() + data[start.end() : _HEAD])
    for at in range(_HEAD, len(data), _PIECE):  # a key across two pieces merely stays spelt out
        parts = keys.split(data[at : at + _PIECE]) if fetches else [data[at : at + _PIECE]]
        parts[1::2] = map(fetches.__getitem__, parts[1::2])
        out.write(b"".join(parts))
    out.write(FRAME_ROOM)
    return out.getvalue()


def _repeated_keys(head: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The opcodes of each key that records spell out afresh, and those that fetch its first copy.

    A key such as ``f"{action}_agent"`` is a new string in every record. The unpickler remembers
    them all, and a string cannot be emptied. Fetching the first copy takes no memory.
    """
    opcodes = []
    with suppress(ValueError):  # the head ends in the middle of the pickle
        for opcode in pickletools.genops(head):
            opcodes.append(opcode)
    puts = [at for at, (opcode, _, _) in enumerate(opcodes) if opcode.name in _PUTS]
    for count, at in enumerate(puts[:256]):  # those that a fetch of two bytes can reach
        (_, text, start), (_, index, stop) = opcodes[at - 1 : at + 1]
        spelt = head[start:stop]
        is_key = isinstance(text, str) and len(text) >= _SHORTEST_KEY
        if is_key and head.count(spelt) > 2 and index in (None, count):
            yield spelt, b"h%c" % count


class BatchedList(Named):
    """Passes each batch to `take`, which must keep none of its dicts and lists."""

    __slots__ = ("_dicts", "_lists", "_take")

    def __init__(self, take: Callable[[list[Any]], None]) -> None:
        super().__init__()
        self._take = take
        self._dicts: list[dict[Any, Any]] = []
        self._lists: dict[int, list[Any]] = {}  # by id, those that only one record has

    def extend(self, batch: list[Any]) -> None:
        """Take a batch, and empty the one before, except for lists that records share."""
        self._take(batch)
        dicts = [record for record in batch if isinstance(record, dict)]
        values = chain.from_iterable(map(dict.values, dicts))
        lists = [value for value in values if isinstance(value, list)]
        ids = np.fromiter(map(id, lists), np.uint64, len(lists))
        used, first, uses = np.unique(ids, return_index=True, return_counts=True)
        for record in self._dicts:
            record.clear()
        for key in self._lists.keys() - used.tolist():
            self._lists[key].clear()
        self._dicts = dicts
        self._lists = {id(lists[at]): lists[at] for at in first[uses == 1].tolist()}
