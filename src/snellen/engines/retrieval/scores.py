"""What a ranking earns, and the means that follow from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Summariser, Summary, Weights
from snellen.engines.retrieval.records import Images
from snellen.metrics.arrays import Doubles, Flags


def rank_of(ranked: Images, target: Images) -> NDArray[np.int32]:
    """Give each row's rank of its target, counting from 1, or 0 where it is not listed."""
    found = ranked == target[:, None]
    return np.where(found.any(axis=1), found.argmax(axis=1) + 1, 0).astype(np.int32)


def among(ranked: Images, sets: Images) -> Flags:
    """Mark the listed images that are in their row's set, which is (queries, size)."""
    return np.asarray((ranked[:, :, None] == sets[:, None, :]).any(axis=2))


def gains_of(ranked: Images, row: NDArray[np.int32], image: Images, weight: Doubles) -> Doubles:
    """Look up what each listed image is worth, from (row, image, weight) triples. Others get 0."""
    label, place = np.nonzero(ranked[row] == image[:, None])
    gains = np.zeros(ranked.shape)
    gains[row[label], place] = weight[label]
    return gains


def credit_at(gains: Doubles, ks: Sequence[int]) -> Doubles:
    """For each row and K, the largest gain among the first K, or 0 if none is positive.

    With gains of 0 and 1, a column's mean is Recall@K. A K past the list's end takes all of it.
    """
    best = np.maximum.accumulate(np.maximum(gains, 0.0), axis=1)
    return best[:, np.minimum(ks, gains.shape[1]) - 1]


def percentages(credits: Mapping[str, Doubles], divisor_ratio: float = 1.0) -> Summariser:
    """Make each metric the weighted mean of its queries' credits, from 0 to 100."""
    earned = np.stack(list(credits.values()))

    def summarise(weights: Weights) -> Summary:
        total = weights.sum() * divisor_ratio
        if not total:
            return Summary(dict.fromkeys(credits))
        means = 100 * np.einsum("ij,j->i", earned, weights) / total
        return Summary(dict(zip(credits, means.tolist(), strict=True)))

    return summarise
