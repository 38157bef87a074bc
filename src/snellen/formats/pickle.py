"""Pickles of data, read without importing or running anything that they name.

Only names on an allow-list resolve, and each to a stand-in of ours. NumPy arrays and torch
tensors come out as nested lists, and their scalars as Python numbers.
"""

from __future__ import annotations

import io
import pickle
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.files import check_values, read_bytes, too_large
from snellen.formats.json import paused_gc
from snellen.formats.pickle_batches import NAME, BatchedList, with_batched_list
from snellen.formats.pickle_scan import check_opcodes
from snellen.formats.pickle_tables import Lifted
from snellen.formats.pickle_values import Builder, Named

_STARTS = (b"\x80", b"(lp", b"(dp", b"]q", b"}q", b"ccollections\n")  # protocols 2 to 5, 0 and 1
_DAMAGE = (
    pickle.UnpicklingError,
    struct.error,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_PLAIN = "save only lists, dicts, numbers, text, NumPy arrays and tensors, with pickle.dump"


def is_pickle(head: bytes) -> bool:
    """Whether a file that starts with these bytes is a pickle of a list or a dict."""
    return head.startswith(_STARTS)


def read_pickle(
    source: Source,
    extra: Mapping[tuple[str, str], Callable[[], object]] | None = None,
    *,
    tables: bool = False,
    take: Callable[[list[Any]], None] | None = None,
) -> object:
    """Read a pickle, gzipped or not. `extra` allows more names, each a maker of an empty object.

    The result may hold one object many times, or hold itself: walk it to a fixed depth only.
    With `tables`, a list of small dicts of numbers may come, much faster, as `PickledRows`.
    With `take`, a large file's outermost list goes there in batches, and a `BatchedList` is given.
    """
    if source.upload:
        fix = "send it with `snellen submit`, which converts it to JSON"
        problem = "is a pickle, and a server never opens one"
        raise InputError(source, "", problem, fix, code="pickle_upload")
    data = read_bytes(source)
    check_values(source, data, b"}]")  # the opcodes of a new dict and a new list
    more = {name: Named(make) for name, make in (extra or {}).items()}
    if take is not None:
        data, more[NAME] = with_batched_list(data), BatchedList(take)
    if tables and (lifted := Lifted(data)).data:
        with suppress(InputError):  # the file itself says best what is wrong with it
            value = _load(source, lifted.data, Builder(len(data)).names() | more | lifted.names())
            if lifted.is_faithful():
                return value
    return _load(source, data, Builder(len(data)).names() | more)


def _load(source: Source, data: bytes, names: Mapping[tuple[str, str], Named]) -> object:
    try:
        if data[check_opcodes(data) :].strip():
            problem = "has more data after its first pickle, as torch.save and repeated dumps write"
            fix = "put everything in one list, and save it with one pickle.dump"
            raise InputError(source, "", problem, fix, code="bad_pickle")
        with paused_gc():
            return _AllowListed(source, data, names).load()
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None
    except EOFError:
        problem, fix = "the pickle is cut short", "write or copy the file again"
        raise InputError(source, "", problem, fix, code="bad_pickle") from None
    except _DAMAGE as error:
        problem = f"is not a pickle that can be read safely ({str(error)[:120]})"
        fix = f"copy it again if it is damaged; otherwise {_PLAIN}"
        raise InputError(source, "", problem, fix, code="bad_pickle") from None


class _Whole(io.BytesIO):
    """Shows the unpickler everything at once.

    That is fast. It also keeps the unpickler on the opcodes that were checked: reading frame by
    frame, it skips bytes where an opcode crosses a frame's end.
    """

    def peek(self, size: int = 0) -> bytes:
        return self.getvalue()[self.tell() :]

    def read(self, size: int) -> memoryview:  # type: ignore[override]
        """At its end the unpickler reads again all that it was shown, so spare it a copy."""
        view = memoryview(self.getvalue())[self.tell() :][:size]
        self.seek(len(view), io.SEEK_CUR)
        return view


class _AllowListed(pickle.Unpickler):
    def __init__(self, source: Source, data: bytes, names: Mapping[tuple[str, str], Named]) -> None:
        super().__init__(_Whole(data), encoding="latin1")  # type: ignore[arg-type]
        self._source, self._names = source, names

    def find_class(self, module: str, name: str) -> Named:
        if (module, name) not in self._names:
            problem = f"names {shown(f'{module}.{name}', 100)}, which is not data; nothing was run"
            raise InputError(self._source, "", problem, _PLAIN, code="unsafe_pickle")
        return self._names[module, name]
