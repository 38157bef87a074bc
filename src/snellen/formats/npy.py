"""NumPy's .npy and .npz files, without pickle, and a block of rows at a time if they are large."""

from __future__ import annotations

import ast
import io
import math
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import InputError, shown
from snellen.core.source import Source
from snellen.formats.files import read_bytes, too_large
from snellen.formats.limits import MAX_ARRAY_HEADER_BYTES, MIB
from snellen.formats.tree import Tree, is_tree, open_tree

NPY_MAGIC = b"\x93NUMPY"
_PLAIN_TYPE = re.compile(r"[<>|=]?[biufSU]\d{1,6}")
_MAX_AXES = 32


@dataclass(frozen=True, slots=True)
class _Header:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran: bool


class StoredArray:
    """One array of an open .npz file. Its header has been checked against the bytes it has."""

    def __init__(self, tree: Tree, member: str) -> None:
        self._tree, self._member, self._label = tree, member, f"{tree.source}/{member}"
        with tree.stream(member) as stream:
            self._header = _read_header(self._label, stream, tree.size(member))
        self.shape, self.dtype = self._header.shape, self._header.dtype

    def read(self) -> NDArray[Any]:
        """The whole array."""
        with self._data() as stream:
            return _read_values(self._label, stream, self._header)

    def blocks(self, rows: int) -> Iterator[NDArray[Any]]:
        """Yield so many rows at a time. An array that is stored by columns is read whole first."""
        total, *rest = self.shape
        if self._header.fortran:
            yield from np.split(self.read(), range(rows, total, rows))
            return
        with self._data() as stream:
            for start in range(0, total, rows):
                part = _Header((min(rows, total - start), *rest), self.dtype, fortran=False)
                yield _read_values(self._label, stream, part)

    @contextmanager
    def _data(self) -> Iterator[IO[bytes]]:
        with self._tree.stream(self._member) as stream:
            _read_header(self._label, stream, self._tree.size(self._member))
            yield stream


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


def _read_header(source: object, stream: IO[bytes], size: int) -> _Header:
    start = stream.read(8)
    if len(start) < 8 or not start.startswith(NPY_MAGIC):
        raise _damaged(source, "it does not start as one")
    width = 2 if start[6] == 1 else 4
    length = int.from_bytes(stream.read(width), "little")
    if length > MAX_ARRAY_HEADER_BYTES:
        raise too_large(source, f"has a header over the limit of {MAX_ARRAY_HEADER_BYTES:,} bytes")
    header = _parse_header(source, stream.read(length).decode("latin-1"))
    stated, held = math.prod(header.shape) * header.dtype.itemsize, size - 8 - width - length
    if stated != held:
        sizes = f"shape {shown(header.shape)} does not fit its {max(held, 0):,} bytes of data"
        raise _damaged(source, sizes)
    return header


def _parse_header(source: object, text: str) -> _Header:
    try:
        fields = ast.literal_eval(text.replace("\\", ""))
        descr, fortran, shape = fields["descr"], fields["fortran_order"], fields["shape"]
        plain = isinstance(descr, str) and _PLAIN_TYPE.fullmatch(descr)
        dtype = np.dtype(descr) if plain else None
    except (ValueError, SyntaxError, TypeError, LookupError, MemoryError, RecursionError):
        raise _damaged(source, "its header cannot be read") from None
    if descr == "|O":
        problem = "holds pickled Python objects, which are never loaded"
        fix = "save numbers or text: np.array(names, dtype=str), or np.stack(vectors)"
        raise InputError(source, "", problem, fix, code="bad_array")
    if dtype is None or not dtype.itemsize:
        problem, fix = f"holds values of type {shown(descr)}", "save plain numbers or text"
        raise InputError(source, "", problem, fix, code="bad_array")
    sizes = isinstance(shape, tuple) and all(type(n) is int and n >= 0 for n in shape)
    if not sizes or len(shape) > _MAX_AXES or math.prod(filter(None, shape)) > 2**40:
        raise _damaged(source, f"it states the shape {shown(shape)}")
    return _Header(shape, dtype, bool(fortran))


def _read_values(source: object, stream: IO[bytes], header: _Header) -> NDArray[Any]:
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
