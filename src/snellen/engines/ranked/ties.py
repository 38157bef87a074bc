"""How far the order of equal scores can move AP. The matches stay as they are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from snellen.engines.ranked.tracks import Ranking, Track
from snellen.metrics.arrays import Flags, Floats, Index, Integers
from snellen.metrics.average_precision import rank
from snellen.metrics.grouping import is_first, stable_order

_HASH_BITS, _SCATTER = 20, np.uint64(0x9E3779B97F4A7C15)


def tie_bounds(track: Track) -> tuple[Floats, Floats] | None:
    """Each class's AP with every tie's hits put last, and put first; None if no hit is in a tie."""
    hits = track.own_bits(track.hit)
    movable = _classes_with_ties(track, hits)
    if not movable.any():
        return None
    order = track.ranking.order[movable[track.ranking.ranked[0]]]  # no other class is ranked again
    tie = _number_ties(track, order)
    tied = np.flatnonzero(np.bincount(tie)[tie] > 1)
    hits, in_order = hits[order[tied]], _only(track, order)

    def bound(place: int, hits_first: bool) -> Floats:
        arranged = np.arange(len(order))
        arranged[tied] = tied[stable_order(tie[tied], hits >> place & 1 ^ hits_first)]
        ranking = replace(in_order.ranking, arranged=arranged)
        return replace(in_order, ranking=ranking, settings=track.settings[place : place + 1])()

    places = range(len(track.settings))
    worst, best = (np.concatenate([bound(at, way) for at in places]) for way in (False, True))
    given = track()
    return np.where(movable, worst, given), np.where(movable, best, given)


def _only(track: Track, rows: Index) -> Track:
    """Copy these rows in this order, so that each later ranking reads along memory."""
    table = {name: track.ranking.predictions[name][rows] for name in ("label", "sample")}
    return replace(
        track,
        ranking=Ranking(table, track.ranking.classes),
        hit=track.hit[rows],
        counted=track.counted[rows],
        absorbed=None if track.absorbed is None else track.absorbed[rows],
    )


def _classes_with_ties(track: Track, hits: Integers) -> Flags:
    """Mark the classes in which two predictions have the same score and different outcomes.

    Usually none do. To find that out without sorting every score, the hits' scores are hashed
    into a table, and only the few predictions that land on a filled place are compared.
    """
    table = track.ranking.predictions
    scores = table["score"].astype(np.float64) + 0.0  # adding 0 turns -0.0 into 0.0
    hashes = (scores.view(np.uint64) * _SCATTER >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    filled = np.zeros(1 << _HASH_BITS, np.bool_)
    filled[hashes[hits != 0]] = True
    near = np.flatnonzero(filled[hashes] & (track.counted | (hits != 0)))
    near = near[rank(table["label"][near], scores[near])]
    mixed = near[is_first(hits[near]) & ~is_first(_number_ties(track, near))]
    return np.bincount(table["label"][mixed], minlength=track.ranking.classes) > 0


def _number_ties(track: Track, ranked: Index) -> Index:
    """Give ranked rows one number where their class and score are the same."""
    labels, scores = (track.ranking.predictions[name][ranked] for name in ("label", "score"))
    return np.cumsum(is_first(labels) | is_first(scores), dtype=np.intp)
