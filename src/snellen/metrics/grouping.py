"""Sorting and pairing rows by integer keys, without a Python loop over rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Index: TypeAlias = NDArray[np.intp]
Integers: TypeAlias = NDArray[np.integer[Any]]


def stable_order(*keys: Integers) -> Index:
    """Order rows by non-negative keys, the first key foremost. Equal rows keep their order.

    Keys and row number are packed into one integer where they fit, because NumPy sorts plain
    values many times faster than it sorts stably.
    """
    count = len(keys[0])
    widths = [int(key.max(initial=0)).bit_length() for key in keys]
    row_bits = count.bit_length()
    if sum(widths) + row_bits > 63:
        if len(keys) == 1:
            return np.argsort(keys[0], kind="stable")
        inner = stable_order(keys[-1])
        return inner[stable_order(*(key[inner] for key in keys[:-1]))]
    packed = keys[0].astype(np.int64)
    for key, width in zip((*keys[1:], np.arange(count)), (*widths[1:], row_bits), strict=True):
        packed <<= width
        packed |= key
    packed.sort()
    packed &= (1 << row_bits) - 1
    return packed


def falling_rank(scores: NDArray[np.floating[Any]]) -> NDArray[np.int32]:
    """Number the distinct scores from the highest, which is 0. Equal scores get equal numbers."""
    order = np.argsort(scores)[::-1]
    ranked = scores[order]
    ranks = np.zeros(len(scores), np.int32)
    ranks[order[1:]] = np.cumsum(ranked[1:] != ranked[:-1], dtype=np.int32)
    return ranks


def is_first(keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the first row of each run of equal keys."""
    first = np.ones(len(keys), np.bool_)
    first[1:] = keys[1:] != keys[:-1]
    return first


def place_in_run(keys: NDArray[Any]) -> Index:
    """Count from 0 within each run of equal keys: [4, 4, 7, 7, 7] gives [0, 1, 0, 1, 2]."""
    rows = np.arange(len(keys))
    return rows - np.maximum.accumulate(rows * is_first(keys))


def spans(starts: Integers, lengths: Integers) -> Index:
    """Join ranges: starts [5, 0] and lengths [2, 3] give [5, 6, 0, 1, 2]."""
    ends = np.cumsum(lengths, dtype=np.intp)
    offsets = np.repeat(starts - (ends - lengths), lengths)
    return np.asarray(np.arange(len(offsets)) + offsets, np.intp)


def pairs_with_equal_keys(
    left: Integers, right: Integers, *, batch: int = 1 << 16
) -> Iterator[tuple[Index, Index]]:
    """Yield every pair of rows whose keys are equal, as left rows and right rows.

    `right` must be sorted. Pairs come by left row, then by right row, in batches of about
    `batch` that never split a left row, so memory stays bounded however crowded a key is.
    """
    starts = np.searchsorted(right, left, "left")
    lengths = np.searchsorted(right, left, "right") - starts
    rows = np.flatnonzero(lengths)
    filled = (np.cumsum(lengths[rows]) - 1) // batch
    for part in np.split(rows, np.flatnonzero(is_first(filled))[1:]):
        yield np.repeat(part, lengths[part]), spans(starts[part], lengths[part])
