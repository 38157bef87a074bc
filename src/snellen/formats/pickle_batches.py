"""Reading a pickle's one long list of dicts a batch at a time, so that it is never held whole.

The pickler writes a list as an empty one, followed by "append these" for each 1,000 items. With a
`BatchedList` in the place of the empty list, the unpickler hands over each batch as it goes.

The unpickler still remembers every dict and list, in case the file uses it again. So those of
a batch that has been read are emptied, which frees what they hold. A file that does use one again
then shows an empty dict or list there. The caller must refuse that, and read the file whole.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any

from snellen.formats.pickle_values import Named

NAME = ("snellen", "batches")
# The protocol, from protocol 4 the first frame's length, which may be dropped, and an empty list.
_LIST_START = re.compile(rb"(\x80[\x02-\x05])(?:\x95.{8})?\]", re.DOTALL)


def is_list(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a list, pickled with protocol 2 or later."""
    return bool(_LIST_START.match(head))


def with_batched_list(data: bytes) -> bytes:
    """Put `NAME` in the place of the outermost list. Any other pickle stays as it is."""
    start = _LIST_START.match(data)
    if start is None:
        return data
    return b"".join([start[1], "c{}\n{}\n".format(*NAME).encode(), memoryview(data)[start.end() :]])


class BatchedList(Named):
    """Passes each batch to `take`, which must keep none of its dicts and lists."""

    __slots__ = ("_dicts", "_lists", "_take")

    def __init__(self, take: Callable[[list[Any]], None]) -> None:
        super().__init__()
        self._take = take
        self._dicts: list[dict[Any, Any]] = []
        self._lists: list[list[Any]] = []

    def extend(self, batch: list[Any]) -> None:
        """Take a batch, and empty the one before, except for lists that records share."""
        self._take(batch)
        dicts = [record for record in batch if isinstance(record, dict)]
        values = chain.from_iterable(map(dict.values, dicts))
        lists = [value for value in values if isinstance(value, list)]
        uses = Counter(map(id, chain(self._lists, lists)))
        for record in self._dicts:
            record.clear()
        for one in self._lists:
            if uses[id(one)] == 1:
                one.clear()
        self._dicts, self._lists = dicts, lists
