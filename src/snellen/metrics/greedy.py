"""Greedy matching and suppression without a Python loop over rows.

A greedy rule takes an image's rows one by one, and each choice depends on the earlier ones. Images
do not depend on each other, though. So each row has a turn, its place within its image, and one
array operation handles the first row of every image, the next one every second row, and so on.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index, Integers
from snellen.metrics.grouping import is_first, stable_order


def first_to_choose(choices: Integers) -> NDArray[np.bool_]:
    """Mark the first row that makes each choice: [7, -1, 7, 2] marks rows 0 and 3; -1 is none."""
    rows = np.flatnonzero(choices >= 0)
    first = np.zeros(len(choices), np.bool_)
    first[rows[np.unique(choices[rows], return_index=True)[1]]] = True
    return first


def best_partner(left: Index, right: Index, quality: NDArray[np.floating]) -> tuple[Index, Index]:
    """Of candidate pairs sorted by `left`, keep each left row's best, or the first of equals.

    The pairs (0, 5), (0, 6) and (1, 5), of quality 0.6, 0.9 and 0.7, leave (0, 6) and (1, 5).
    """
    starts = is_first(left)
    best = np.maximum.reduceat(quality, np.flatnonzero(starts)) if len(left) else quality
    top = np.flatnonzero(quality == best[np.cumsum(starts) - 1])
    chosen = top[is_first(left[top])]
    return left[chosen], right[chosen]


def assign_in_turn(left: Index, right: Index, turns: Integers) -> Index:
    """Give each left row, at its turn, the lowest of its candidates that is still free, or -1.

    `left` and `right` list the candidate pairs. `turns` has an entry for each left row, and rows
    with equal turns must not share a candidate. With turns [0, 1, 2], the pairs (0, 4), (1, 4),
    (1, 6) and (2, 4) give [4, 6, -1].
    """
    order = stable_order(turns[left], left, right)
    left, right = left[order], right[order]
    assigned = np.full(len(turns), -1)
    taken = np.zeros(right.max(initial=0) + 1, np.bool_)
    for turn in _runs(turns[left]):
        free = ~taken[right[turn]]
        rows, candidates = left[turn][free], right[turn][free]
        first = is_first(rows)
        assigned[rows[first]] = candidates[first]
        taken[candidates[first]] = True
    return assigned


def suppress_in_turn(earlier: Index, later: Index, turns: Integers) -> NDArray[np.bool_]:
    """Mark the rows that survive non-maximum suppression, given the pairs that overlap too much.

    Only a survivor suppresses. With the pairs (0, 1) and (1, 2), row 0 suppresses row 1, and so
    row 2 survives.
    """
    order = stable_order(turns[later])
    earlier, later = earlier[order], later[order]
    kept = np.ones(len(turns), np.bool_)
    for turn in _runs(turns[later]):
        kept[later[turn][kept[earlier[turn]]]] = False
    return kept


def _runs(keys: Integers) -> Iterator[slice]:
    starts = np.flatnonzero(is_first(keys)).tolist()
    return map(slice, starts, [*starts[1:], len(keys)])
