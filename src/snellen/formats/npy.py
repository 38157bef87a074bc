"""NumPy's .npy and .npz files, without pickle, and a block of rows at a time if they are large."""

from __future__ import annotations

import io
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.files import read_bytes, too_large
from snellen.formats.limits import MAX_ARRAY_HEADER_BYTES, MIB
from snellen.formats.tree import Tree, is_tree, open_tree


class _ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]


class StoredArray:
    """One array of an open .npz file. Its header has been checked against the bytes it has."""

    def __init__(self, tree: Tree, member: str) -> None:
        self._tree, self._member, self._label = tree, member, f"{tree.source}/{member}"
        with tree.stream(member) as stream:
            self._header = _read_header(self._label, stream, tree.size(member))
            self._start = stream.tell()
        self.shape, self.dtype = self._header.shape, self._header.dtype

    def read(self) -> NDArray[Any]:
        """The whole array."""
        with self._tree.stream(self._member) as stream:
            stream.seek(self._start)
            return _read_values(self._label, stream, self._header)

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]:
        """Yield so many rows at a time. An array that is stored by columns is read whole first."""
        total, *rest = self.shape
        if self._header.fortran:
            yield from np.split(self.read(), range(rows, total, rows))
            return
        with self._tree.stream(self._member) as stream:
            stream.seek(self._start)
            for start in range(0, total, rows):
                part = self._header._replace(shape=(min(rows, total - start), *rest))
                yield _read_values(self._label, stream, part)


@contextmanager
def open_npz(source: Source, wanted: tuple[str, ...]) -> Iterator[Mapping[str, StoredArray]]:
    """Open the wanted arrays of an .npz file, or of a folder of .npy files. All must be there."""
    fix = f"save it with np.savez(path, {', '.join(f'{one}=...' for one in wanted)})"
    if not is_tree(source):
        raise InputError(source, "", "is not an .npz file", fix, code="bad_array")
    with open_tree(source) as tree:
        members = [name for name in tree.list(1) if name.endswith(".npy")]
        stems = [PurePosixPath(name).stem for name in members]
        for name in wanted:
            if stems.count(name) != 1:
                problem = f"needs one array named {name}, but holds {shown(stems, 120)}"
                raise InputError(source, "", problem, fix, code="missing_array")
        yield {name: StoredArray(tree, members[stems.index(name)]) for name in wanted}


def read_npy(source: Source) -> NDArray[Any]:
    """Read one .npy file of numbers, booleans or text."""
    data = read_bytes(source)
    stream = io.BytesIO(data)
    return _read_values(source, stream, _read_header(source, stream, len(data)))


def _read_header(source: object, stream: IO[bytes], size: int) -> _ArrayHeader:
    start = stream.read(MAX_ARRAY_HEADER_BYTES + 12)  # NumPy would read as much as a file asks
    if not start.startswith(npy_format.MAGIC_PREFIX):
        raise _damaged(source, "it does not start as one")
    is_first = start[6:7] == b"\x01"  # later versions state the length in four bytes, not two
    if int.from_bytes(start[8 : 10 if is_first else 12], "little") > MAX_ARRAY_HEADER_BYTES:
        raise too_large(source, f"has a header over the limit of {MAX_ARRAY_HEADER_BYTES:,} bytes")
    parse = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
    try:
        shape, fortran, dtype = parse(rest := io.BytesIO(start[8:]))
    except Exception:  # Python's parser and NumPy raise many kinds on damaged text
        raise _damaged(source, "its header cannot be read") from None
    if dtype.kind == "O":
        problem = "holds pickled Python objects, which are never loaded"
        fix = "save numbers or text: np.array(names, dtype=str), or np.stack(vectors)"
        raise InputError(source, "", problem, fix, code="bad_array")
    if dtype.kind not in "biufSU" or not dtype.itemsize:
        problem, fix = f"holds values of type {dtype.str!r}", "save plain numbers or text"
        raise InputError(source, "", problem, fix, code="bad_array")
    if len(shape) > 32 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 2**40:
        raise _damaged(source, f"it states the shape {shown(shape)}")
    held = size - stream.seek(8 + rest.tell())
    if math.prod(shape) * dtype.itemsize != held:
        raise _damaged(source, f"shape {shown(shape)} does not fit its {held:,} bytes of data")
    return _ArrayHeader(tuple(map(int, shape)), fortran, dtype)


def _read_values(source: object, stream: IO[bytes], header: _ArrayHeader) -> NDArray[Any]:
    try:
        data = np.empty(math.prod(header.shape) * header.dtype.itemsize, np.uint8)
    except MemoryError:
        raise too_large(source, "does not fit in memory") from None
    for start in range(0, len(data), MIB):
        part = data[start : start + MIB]
        if len(piece := stream.read(len(part))) != len(part):
            raise _damaged(source, "it is cut short")
        part[:] = np.frombuffer(piece, np.uint8)
    if header.dtype.kind == "U":
        points = data.view(header.dtype.str[0] + "u4")
        if np.any((points > sys.maxunicode) | (points >> 11 == 0xD800 >> 11)):
            raise _damaged(source, "its text is not Unicode")
    return data.view(header.dtype).reshape(header.shape, order="F" if header.fortran else "C")


def _damaged(source: object, reason: str) -> InputError:
    problem, fix = f"is not a whole NumPy array: {reason}", "save or copy it again"
    return InputError(source, "", problem, fix, code="bad_array")
