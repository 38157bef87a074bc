"""Ids and numbers as people save them: 12, 12.0, "12" and "12.0" are one value."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE = re.compile(r"(-?\d+)\.0*", re.ASCII)
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.ASCII | re.I)
_INTEGER = re.compile(r"([-+]?\d{1,19})(\.0*)?", re.ASCII)
_EXACT_FLOATS = 2**53  # from here on, a float may be a neighbour of the integer that was meant
_ID_BITS = 128  # hashes and UUIDs are wider than the integers that arrays hold
_PLAIN = (str, int, float)


def as_id(value: object) -> str | None:
    """Spell an id as text, or give None if the value cannot be one.

    Outer spaces and a fraction of zeros go. Leading zeros stay: "007" is not 7.
    """
    if type(value) is str and value.isdigit():
        return value
    value = value if type(value) is int else _scalar(value)  # the usual case is then quick
    if type(value) is int and value.bit_length() <= _ID_BITS:
        return str(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = value.strip()
        whole = _WHOLE.fullmatch(text)
        return whole[1] if whole else text or None
    number = as_int(value)
    return None if number is None else str(number)


def as_int(value: object) -> int | None:
    """Read a whole number that fits in 64 bits, or give None."""
    value = _scalar(value)
    if isinstance(value, str) and (whole := _INTEGER.fullmatch(value.strip())):
        value = int(whole[1])
    if isinstance(value, int) and not isinstance(value, bool):
        return value if -(2**63) <= value < 2**63 else None
    number = as_float(value)
    if number is None or not number.is_integer() or abs(number) >= _EXACT_FLOATS:
        return None
    return int(number)


def as_float(value: object) -> float | None:
    """Read a number, NaN and infinity included, or give None. True and False are not numbers."""
    if type(value) is float:
        return value
    value = _scalar(value)
    if isinstance(value, str):
        text = value.strip().replace("−", "-")  # some locales write a true minus sign
        return float(text) if _NUMBER.fullmatch(text) else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value)
    except OverflowError:
        return None


def as_finite(value: object) -> float | None:
    """Read a number that is neither NaN nor infinite, or give None."""
    number = as_float(value)
    return number if number is not None and math.isfinite(number) else None


def as_bool(value: object) -> bool | None:
    """Read true, false, 1 or 0, also as text, or give None."""
    value = _scalar(value)
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in ("true", "false"):
        return value.strip().lower() == "true"
    number = as_int(value)
    return bool(number) if number in (0, 1) else None


def is_column(value: object) -> bool:
    """Whether a value of a batch holds an item for each sample: a list, an array or a tensor."""
    return isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0


def as_array(value: Any) -> NDArray[Any]:
    """Convert anything array-like, also a torch tensor on any device, without importing torch.

    The result may share memory with `value`. Ragged input raises `ValueError`.
    """
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        value = value.detach().cpu()
        if str(value.dtype).endswith("bfloat16"):  # NumPy has no such type
            value = value.float()
        value = value.numpy()
    return np.asarray(value)


def as_floats(value: object) -> NDArray[np.float64] | None:
    """Read nested numbers, also as text, into a new array; or give None if there are others."""
    try:
        array = as_array(value)
    except (ValueError, TypeError, OverflowError, MemoryError):  # one long text widens every item
        return None
    if array.dtype.kind in "iuf":
        return array.astype(np.float64)
    numbers = [as_float(item) for item in array.ravel().tolist()]
    return None if None in numbers else np.array(numbers, np.float64).reshape(array.shape)


def _scalar(value: Any) -> Any:
    if isinstance(value, _PLAIN) or not hasattr(value, "shape"):
        return value
    array = as_array(value)
    return array.item() if array.size == 1 else None
