"""Stand-ins for the few functions that data pickles name. They build plain lists and numbers.

NumPy never sees a file's dtype or array state: types come from a table here, and every shape
is checked against the bytes that back it. Anything unexpected raises `ValueError`.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

_MAX_AXES = 8
_NUMBERS = ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
_STRUCT_CODES = dict(zip(_NUMBERS, "?bhiqBHIQefd", strict=True))
_STORAGES = {
    b"Bool": "b1", b"Char": "i1", b"Short": "i2", b"Int": "i4", b"Long": "i8", b"Byte": "u1",
    b"Half": "f2", b"Float": "f4", b"Double": "f8", b"BFloat16": "u2",
}  # fmt: skip
# A storage is saved as a few small pickles, the last a list of its key; then a count and the data.
_STORAGE_HEADER = re.compile(
    rb"ctorch\n(\w+)Storage\n.*?\x80\x02\]q\x00[XU].{1,4}?\d+q\x01a\.", re.DOTALL
)
_STORAGE_HEADER_BYTES = 512


class Named:
    """What a name in a pickle resolves to. A file can call it, but cannot change it."""

    __slots__ = ("_build",)

    def __init__(self, build: Callable[..., object] | None = None) -> None:
        self._build = build

    def __call__(self, *arguments: object) -> object:
        if self._build is None:
            raise ValueError("it calls a type that may only be named")
        _refuse_nested(arguments)
        return self._build(*arguments)

    def __setstate__(self, state: object) -> NoReturn:
        raise ValueError("it tries to change a function")


class _Dtype:
    __slots__ = ("code", "order", "unpack")

    def __init__(self, code: object, align: object = False, copy: object = True) -> None:
        if not isinstance(code, str) or not (code in _STRUCT_CODES or re.fullmatch(r"U\d+", code)):
            raise ValueError("it holds a NumPy type other than numbers and text")
        self.code = code
        self._set_order("<")

    def __setstate__(self, state: tuple[object, ...]) -> None:
        _refuse_nested(state)
        self._set_order(">" if state[1] == ">" else "<")

    def _set_order(self, order: str) -> None:
        self.order = order
        number = _STRUCT_CODES.get(self.code)
        self.unpack = struct.Struct(order + number).unpack if number else None


class _Storage:
    __slots__ = ("values",)

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values

    def __setstate__(self, state: object) -> NoReturn:
        raise ValueError("it tries to change a tensor's storage")


class Array(list[object]):
    """An array's values, as nested lists. A pickle makes it empty, and then fills it."""

    __slots__ = ("_builder",)
    _builder: Builder

    def __setstate__(self, state: tuple[object, ...]) -> None:
        _refuse_nested(state)
        shape, dtype, fortran, data = state[-4:]
        values = self._builder.from_buffer(data, dtype, shape, "F" if fortran is True else "C")
        self[:] = values if isinstance(values, list) else [values]
        del self._builder


class Builder:
    """Builds one file's values, and no more of them than a file of its size could hold."""

    def __init__(self, size: int) -> None:
        self._left = 8 * size + 4096  # bytes that are stored once can be used many times

    def names(self) -> dict[tuple[str, str], Named]:
        """The allow-list: what each permitted module and name stands for."""
        builds: dict[tuple[str, str], Callable[..., object] | None] = {
            ("numpy", "dtype"): _Dtype,
            ("numpy", "ndarray"): None,
            ("_codecs", "encode"): lambda text, encoding: self._bytes(text),
            ("collections", "defaultdict"): lambda factory=None: {},
            ("collections", "OrderedDict"): dict,
            ("collections", "Counter"): lambda counts: _exactly(dict, counts),
            ("torch._utils", "_rebuild_tensor_v2"): self._tensor,
            ("torch.storage", "_load_from_bytes"): self._storage,
        }
        for core in ("numpy.core", "numpy._core"):
            builds[f"{core}.multiarray", "scalar"] = self._scalar
            builds[f"{core}.multiarray", "_reconstruct"] = self._empty_array
            builds[f"{core}.numeric", "_frombuffer"] = self.from_buffer
        for module in ("builtins", "__builtin__"):
            builds |= {(module, name): None for name in ("int", "long", "float", "list", "dict")}
            builds[module, "bytes"] = lambda: b""
            for name in ("set", "frozenset"):  # left as a list, so that nothing is hashed
                builds[module, name] = lambda members: _exactly(list, members)
        return {name: Named(build) for name, build in builds.items()}

    def from_buffer(
        self, data: object, dtype: object, shape: object, order: object, axes: object = None
    ) -> object:
        """The values of a NumPy array, from its bytes."""
        sizes, raw = self._shape(shape), self._bytes(data)
        if not isinstance(dtype, _Dtype) or dtype.unpack is None:
            raise ValueError("it holds an array of something other than numbers")
        if len(sizes) == 1 and sizes[0] * int(dtype.code[1]) == len(raw):  # a box: be quick
            return list(struct.unpack(f"{dtype.order}{sizes[0]}{_STRUCT_CODES[dtype.code]}", raw))
        if math.prod(sizes) * int(dtype.code[1]) != len(raw):
            raise ValueError("an array's shape does not fit its data")
        flat = np.frombuffer(raw, dtype.order + dtype.code)
        array = flat.reshape(sizes, order="F" if order == "F" else "C")
        return (array if axes is None else array.transpose(_counts(axes))).tolist()

    def _empty_array(self, kind: object, shape: object, code: object) -> Array:
        array = Array()
        array._builder = self
        return array

    def _scalar(self, dtype: object, data: object) -> object:
        if not isinstance(dtype, _Dtype):
            raise ValueError("a NumPy number has no type")
        if dtype.unpack is not None:
            return dtype.unpack(data if type(data) is bytes else self._bytes(data))[0]
        raw = self._bytes(data)
        self._spend(len(raw))
        return raw.decode("utf-32-be" if dtype.order == ">" else "utf-32-le").rstrip("\0")

    def _storage(self, data: object) -> _Storage:
        raw = self._bytes(data)
        header = _STORAGE_HEADER.search(raw, 0, _STORAGE_HEADER_BYTES)
        if header is None or header[1] not in _STORAGES:
            raise ValueError("it holds a tensor of something other than plain numbers")
        values = np.frombuffer(raw, "<" + _STORAGES[header[1]], offset=header.end() + 8)
        if struct.unpack_from("<q", raw, header.end()) != (len(values),):
            raise ValueError("a tensor's size does not fit its data")
        if header[1] == b"BFloat16":  # the upper half of a float32
            self._spend(len(values))
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return _Storage(values)

    def _tensor(
        self, storage: object, offset: object, shape: object, strides: object, *flags: object
    ) -> object:
        sizes, steps, (start,) = self._shape(shape), _counts(strides), _counts((offset,))
        if not isinstance(storage, _Storage) or len(flags) > 3 or any(flags[2:]):
            raise ValueError("it holds a tensor that is not a plain one")
        last = start + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
        if 0 not in sizes and last >= len(storage.values):
            raise ValueError("a tensor reaches past its data")
        places = np.array(start)
        for size, step in zip(sizes, steps, strict=True):
            places = places[..., None] + np.arange(size) * step
        return storage.values[places].tolist()

    def _shape(self, shape: object) -> tuple[int, ...]:
        sizes = _counts(shape)
        self._spend(math.prod(size or 1 for size in sizes))
        return sizes

    def _bytes(self, data: object) -> bytes:
        if isinstance(data, bytes):
            return data
        if not isinstance(data, str | bytearray):
            raise ValueError("an array's data is not bytes")
        self._spend(len(data))
        return data.encode("latin1") if isinstance(data, str) else bytes(data)

    def _spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise ValueError("its arrays are far larger than the file")


def _counts(given: object) -> tuple[int, ...]:
    if type(given) is not tuple or len(given) > _MAX_AXES:
        raise ValueError(f"an array's shape is not a tuple of at most {_MAX_AXES} sizes")
    for count in given:
        if type(count) is not int or not 0 <= count < 2**40:
            raise ValueError("an array's size is out of range")
    return given


def _exactly(kind: type, value: object) -> object:
    if type(value) is not kind:
        raise ValueError(f"a collection is not built from a {kind.__name__}")
    return value


def _refuse_nested(values: tuple[object, ...]) -> None:
    """Keep the promise that `pickle_scan` relies on: no call lets tuples nest without end."""
    if type(values) is not tuple or len(values) > 2 * _MAX_AXES:
        raise ValueError("an object's state is not a short tuple")
    for value in values:
        if type(value) is tuple and tuple in map(type, value):
            raise ValueError("an argument has nested tuples")
