"""Greedy matching of detections to objects, under up to 64 settings at once.

A setting is an IoU threshold together with a choice of which objects count. Each is one bit of
an integer, and all groups (an image and a class) take their turns together, so the only Python
loop is over the ranks within a group.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from snellen.metrics.arrays import Index, Integers
from snellen.metrics.grouping import is_first, order_by_falling, place_in_run, stable_order

Bits: TypeAlias = NDArray[np.uint64]
ALL_SETTINGS = np.uint64(2**64 - 1)


@dataclass(frozen=True, slots=True, eq=False)
class Pairs:
    """Detections and the objects that they overlap, ordered by detection and then by object."""

    detection: Index
    object: Index
    overlap: NDArray[np.floating[Any]]

    def take(self, rows: NDArray[Any]) -> Pairs:
        """Pick pairs."""
        return Pairs(self.detection[rows], self.object[rows], self.overlap[rows])

    def by_preference(self, *, last_wins: bool = False) -> Pairs:
        """Order each detection's pairs by falling overlap; of equals, the first object first."""
        rows = np.arange(len(self.detection))[:: -1 if last_wins else 1]
        return self.take(rows[order_by_falling(self.detection[rows], self.overlap[rows])])

    def best(self) -> Pairs:
        """Keep each detection's pair of highest overlap; of equals, the first."""
        ordered = self.by_preference()
        return ordered.take(is_first(ordered.detection))


class GreedyMatcher:
    """Lets detections choose, best score first, the free object that they overlap most.

    Under each setting, a detection that takes an object that counts is a `hit`. Failing that, it
    may take one that does not count, and is then `absorbed`: neither right nor wrong. A reusable
    object, such as a crowd, stays free.
    """

    def __init__(self, groups: Integers, counts: Bits, reusable: NDArray[np.bool_]) -> None:
        """Take each detection's group, sorted and best first within it, and the objects' bits."""
        self._groups, self._counts = groups, counts
        self._used_up_by = np.where(reusable, np.uint64(0), ALL_SETTINGS)
        self._taken = np.zeros(len(counts), np.uint64)
        self.hit: Bits = np.zeros(len(groups), np.uint64)
        self.absorbed: Bits = np.zeros(len(groups), np.uint64)
        self.partner = np.full(len(groups), -1, np.int32)  # the object hit under setting 0

    def offer(self, pairs: Pairs, allowed: Bits) -> None:
        """Match the next detections: `pairs` by preference, `allowed` where overlap suffices."""
        first = is_first(pairs.detection)
        turns = place_in_run(self._groups[pairs.detection[first]])[np.cumsum(first) - 1]
        order = stable_order(turns)
        detection, chosen, allowed = pairs.detection[order], pairs.object[order], allowed[order]
        place = place_in_run(pairs.detection)[order]
        for start, stop in pairwise([0, *np.cumsum(np.bincount(turns)).tolist()]):
            turn = slice(start, stop)
            self._take_turn(detection[turn], chosen[turn], allowed[turn], place[turn])

    def _take_turn(self, detection: Index, objects: Index, allowed: Bits, place: Index) -> None:
        """One detection of each group chooses, so no object occurs twice here."""
        starts = np.flatnonzero(place == 0)
        free = allowed & ~self._taken[objects]
        hits = _first_of_each(free & self._counts[objects], place)
        self.hit[detection[starts]] = np.bitwise_or.reduceat(hits, starts)
        others = _first_of_each(free & ~self._counts[objects] & ~self.hit[detection], place)
        self.absorbed[detection[starts]] = np.bitwise_or.reduceat(others, starts)
        self._taken[objects] |= (hits | others) & self._used_up_by[objects]
        partnered = hits & np.uint64(1) != 0
        self.partner[detection[partnered]] = objects[partnered]


def _first_of_each(bits: Bits, place: Index) -> Bits:
    """Within each run that `place` counts through, keep every bit only where it first occurs."""
    earlier = np.zeros_like(bits)
    earlier[1:] = bits[:-1] * (place[1:] > 0)
    step, longest = 1, place.max()
    while step < longest:  # each pass doubles how far back `earlier` looks
        earlier[step:] |= earlier[:-step] * (place[step:] >= step)
        step *= 2
    return bits & ~earlier
