"""Ranking a gallery by cosine similarity."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.engines.retrieval.records import UNKNOWN, Images, RankedLists
from snellen.metrics.arrays import Doubles
from snellen.metrics.grouping import place_in_run

_GRID = 2.0**26  # products of two such values, and their sums below 2, fit float64's 53 bits
_SCORE_UNITS = 2.0**30
_IMAGE_BITS = 32
_NOTHING = np.iinfo(np.int64).min
_TILE = 1 << 20  # similarities held at once


def unit_rows(vectors: NDArray[Any]) -> Doubles:
    """Scale finite, non-zero rows to length 1, and round them to multiples of 2**-26.

    That is as fine as float32, and makes every dot product exact in float64. So equal vectors
    tie exactly, whatever the order in which a linear algebra library adds.
    """
    rows = np.array(vectors, np.float64, order="C")
    if vectors.dtype.itemsize > 4:  # their squares could overflow or vanish
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1))[1][:, None])
    rows *= (_GRID / np.sqrt(np.einsum("ij,ij->i", rows, rows)))[:, None]
    np.rint(rows, out=rows)
    rows /= _GRID
    return rows


class CosineRanker:
    """Each query's nearest images, from a gallery that comes a block at a time, in any order.

    Equal similarities put the lower position first. Memory does not grow with the gallery.
    """

    def __init__(
        self, queries: NDArray[Any], depth: int, banned: Images | None, subsets: Images | None
    ) -> None:
        """Prepare to keep `depth` images a query, never its `banned` one, and to sort `subsets`."""
        self._queries = unit_rows(queries)
        self._queries *= _SCORE_UNITS
        self._banned = np.full(len(queries), UNKNOWN) if banned is None else banned
        self._subsets = np.zeros((len(queries), 0), np.int32) if subsets is None else subsets
        self.size = 0  # how many images have come
        # A key packs a similarity and a position, so that the greater key is the better image.
        # They ascend. Of the two spare ones, one may be banned and one shows a tie at the cut.
        self._best = np.full((len(queries), depth + 2), _NOTHING)
        self._subset_keys = np.full(self._subsets.shape, _NOTHING)

    def add(self, images: Images, vectors: NDArray[Any]) -> None:
        """Take in gallery images that have not come before."""
        if not len(images):
            return
        self.size += len(images)
        order = np.argsort(images)
        images, gallery = images[order], unit_rows(vectors[order])
        step = max(1, _TILE // len(images))
        for start in range(0, len(self._queries), step):
            rows = slice(start, start + step)
            scores = self._queries[rows] @ gallery.T
            self._keep_best(rows, scores, images)
            self._keep_subsets(rows, scores, images)

    def nearest(self) -> RankedLists:
        """The best images of each query. A gallery that is too small leaves `UNKNOWN`."""
        keys = self._best[:, ::-1]
        dropped = (_images(keys) == self._banned[:, None]) & (keys != _NOTHING)
        dropped[:, -1] |= ~dropped.any(axis=1)
        return _lists(keys[~dropped].reshape(len(keys), -1), keys.shape[1] - 2)

    def sorted_subsets(self, depth: int) -> RankedLists:
        """The first of each query's subset, in the order that they have in the whole ranking."""
        return _lists(np.sort(self._subset_keys)[:, ::-1], depth)

    def _keep_best(self, rows: slice, scores: Doubles, images: Images) -> None:
        best = self._best[rows]
        kept = best.shape[1]
        bar = (best[:, :1] >> _IMAGE_BITS).astype(np.float64)
        if best[0, 0] == _NOTHING and len(images) > kept:
            bar = np.floor(_reached_by(scores, kept))
        row, column = np.divmod(np.flatnonzero(scores >= bar), len(images))
        place = kept + place_in_run(row)
        merged = np.full((len(best), place.max(initial=kept) + 1), _NOTHING)
        merged[:, :kept] = best
        merged[row, place] = _keys(scores[row, column], images[column])
        merged.sort()
        best[:] = merged[:, -kept:]

    def _keep_subsets(self, rows: slice, scores: Doubles, images: Images) -> None:
        subsets = self._subsets[rows]
        column = np.searchsorted(images, subsets).clip(max=len(images) - 1)
        keys = _keys(np.take_along_axis(scores, column, axis=1), subsets)
        np.copyto(self._subset_keys[rows], keys, where=images[column] == subsets)


def _reached_by(scores: Doubles, count: int) -> Doubles:
    """For each row, a high value that at least `count` of its scores reach.

    Selecting among the maxima of a few groups is several times faster than among all scores.
    """
    size = max(1, scores.shape[1] // (4 * count))
    whole = scores[:, : scores.shape[1] // size * size]
    maxima = whole.reshape(len(scores), size, -1).max(axis=1)
    return np.partition(maxima, -count)[:, -count, None]


def _lists(keys: NDArray[np.int64], depth: int) -> RankedLists:
    similarity, tied = keys >> _IMAGE_BITS, np.zeros(keys.shape, bool)
    tied[:, 1:] = similarity[:, 1:] == similarity[:, :-1]
    tied[:, :-1] |= tied[:, 1:]
    return RankedLists(_images(keys[:, :depth]), tied[:, :depth])


def _keys(scores: Doubles, images: Images) -> NDArray[np.int64]:
    falling = (1 << _IMAGE_BITS) - 1 - images.astype(np.int64)
    return np.floor(scores).astype(np.int64) << _IMAGE_BITS | falling


def _images(keys: NDArray[np.int64]) -> Images:
    return (~keys & (1 << _IMAGE_BITS) - 1).astype(np.int32)
