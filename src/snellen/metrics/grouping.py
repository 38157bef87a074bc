"""Sorting and pairing rows by integer keys, without a Python loop over rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index, Integers

_SIDES: tuple[Literal["left"], Literal["right"]] = ("left", "right")
_FEWEST_SCORE_BITS = 20  # sign, exponent, and eight more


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


def order_by_falling(groups: Integers, scores: NDArray[np.floating[Any]]) -> Index:
    """Order rows by group, then by falling score. Equal rows keep their order.

    One sort on as many of each score's leading bits as fit beside its group and row does nearly
    all of it. The few scores that differ only further down are then put right.
    """
    spare = 63 - int(groups.max(initial=0)).bit_length() - len(groups).bit_length()
    if spare < _FEWEST_SCORE_BITS:
        return stable_order(groups, falling_rank(scores))
    coarse = np.add(scores, 0.0, dtype=np.float64).view(np.int64)  # adding 0 turns -0.0 into 0.0
    # As unsigned numbers, these then fall as scores rise.
    np.bitwise_xor(coarse, 2**63 - 1, out=coarse, where=coarse >= 0)
    np.right_shift(coarse.view(np.uint64), np.uint64(64 - spare), out=coarse.view(np.uint64))
    order = stable_order(groups, coarse)
    ranked = scores[order]
    rising = np.flatnonzero(ranked[1:] > ranked[:-1])
    rising = rising[groups[order[rising]] == groups[order[rising + 1]]]
    if len(rising):
        coarse |= np.left_shift(groups, spare, dtype=np.int64)
        keys = coarse[order]
        unsettled = keys[rising][is_first(keys[rising])]
        starts = np.searchsorted(keys, unsettled)
        rows = spans(starts, np.searchsorted(keys, unsettled, "right") - starts)
        order[rows] = order[rows[np.lexsort((-ranked[rows], keys[rows]))]]
    return order


def is_first(keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the first row of each run of equal keys."""
    first = np.ones(len(keys), np.bool_)
    first[1:] = keys[1:] != keys[:-1]
    return first


def distinct(keys: Integers) -> Integers:
    """As `np.unique`, which hashes them more slowly and imports `numpy.ma` on its first call."""
    ordered = np.sort(keys)
    return ordered[is_first(ordered)]


def is_among(keys: Integers, few: Integers) -> NDArray[np.bool_]:
    """As `np.isin`, which would sort all the keys if the few lie far apart."""
    ordered = np.sort(few)
    if not len(ordered):
        return np.zeros(len(keys), np.bool_)
    return np.asarray(ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys)


def place_in_run(keys: NDArray[Any]) -> Index:
    """Count from 0 within each run of equal keys: [4, 4, 7, 7, 7] gives [0, 1, 0, 1, 2]."""
    rows = np.arange(len(keys))
    starts = rows * is_first(keys)
    rows -= np.maximum.accumulate(starts, out=starts)
    return rows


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
    rows = np.flatnonzero(np.isin(left, right))
    heads = is_first(keys := left[rows])
    run = np.cumsum(heads, dtype=np.intp) - 1  # a run of equal keys needs only one search
    starts, ends = (np.searchsorted(right, keys[heads], side)[run] for side in _SIDES)
    lengths = ends - starts
    cuts = np.flatnonzero(is_first((np.cumsum(lengths) - 1) // batch))[1:].tolist()
    for part in map(slice, [0, *cuts], [*cuts, None]):
        yield np.repeat(rows[part], lengths[part]), spans(starts[part], lengths[part])
