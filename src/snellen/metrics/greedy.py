"""Greedy choices that depend on earlier ones, made for all independent groups at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index, Integers
from snellen.metrics.grouping import is_first, stable_order


def first_to_choose(choices: Integers) -> NDArray[np.bool_]:
    """Mark the first row that makes each choice. A negative value is no choice."""
    rows = np.flatnonzero(choices >= 0)
    first = np.zeros(len(choices), np.bool_)
    first[rows[np.unique(choices[rows], return_index=True)[1]]] = True
    return first


def best_partner(left: Index, right: Index, quality: NDArray[np.floating]) -> tuple[Index, Index]:
    """Keep each left row's pair of the highest quality, the first on a tie. `left` is sorted."""
    starts = is_first(left)
    best = np.maximum.reduceat(quality, np.flatnonzero(starts)) if len(left) else quality
    top = np.flatnonzero(quality == best[np.cumsum(starts) - 1])
    chosen = top[is_first(left[top])]
    return left[chosen], right[chosen]


def claim_in_turn(claimants: Index, wishes: Index, turns: Integers) -> Index:
    """Let each claimant, at its turn, take the lowest of its wishes that is still free.

    `claimants` and `wishes` are aligned pairs. `turns` has an entry per claimant; those with
    equal turns must not compete. Gives each claimant's prize, or -1.
    """
    order = stable_order(turns[claimants], claimants, wishes)
    claimants, wishes = claimants[order], wishes[order]
    prizes = np.full(len(turns), -1)
    taken = np.zeros(wishes.max(initial=0) + 1, np.bool_)
    for turn in _runs(turns[claimants]):
        free = ~taken[wishes[turn]]
        who, what = claimants[turn][free], wishes[turn][free]
        first = is_first(who)
        prizes[who[first]] = what[first]
        taken[what[first]] = True
    return prizes


def suppress_in_turn(earlier: Index, later: Index, turns: Integers) -> NDArray[np.bool_]:
    """Mark the rows that survive, when each survivor suppresses the `later` rows paired with it."""
    order = stable_order(turns[later])
    earlier, later = earlier[order], later[order]
    kept = np.ones(len(turns), np.bool_)
    for turn in _runs(turns[later]):
        kept[later[turn][kept[earlier[turn]]]] = False
    return kept


def _runs(keys: Integers) -> Iterator[slice]:
    starts = np.flatnonzero(is_first(keys)).tolist()
    return map(slice, starts, [*starts[1:], len(keys)])
