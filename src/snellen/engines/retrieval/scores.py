"""What a ranking earns, and the means that follow from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Summariser, Summary, Weights
from snellen.engines.retrieval.records import Images
from snellen.metrics.arrays import Doubles, Flags

AVERAGE = "average"


def first_rank(marked: Flags) -> NDArray[np.int32]:
    """Give the place of each row's first mark, counting from 1, or 0 where it has none."""
    return np.where(marked.any(axis=1), marked.argmax(axis=1) + 1, 0).astype(np.int32)


def among(ranked: Images, sets: Images) -> Flags:
    """Mark the listed images that are in their row's set, which is (queries, size)."""
    return np.asarray((ranked[:, :, None] == sets[:, None, :]).any(axis=2))


def gains_of(ranked: Images, row: NDArray[np.int32], image: Images, weight: Doubles) -> Doubles:
    """Look up what each listed image is worth, from (row, image, weight) triples. Others get 0."""
    label, place = np.nonzero(ranked[row] == image[:, None])
    gains = np.zeros(ranked.shape)
    gains[row[label], place] = weight[label]
    return gains


def credit_at(gains: NDArray[Any], ks: Sequence[int]) -> Doubles:
    """For each row and K, the largest gain among the first K, or 0 if none is positive.

    With gains of 0 and 1, a column's mean is Recall@K. A K past the list's end takes all of it.
    """
    best = np.maximum.accumulate(np.maximum(gains, 0.0), axis=1)
    return best[:, np.minimum(ks, gains.shape[1]) - 1]


def moved_forward(ranked: Images, marked: Flags) -> Images:
    """Put each row's marked images before its others, and keep the order within both."""
    return np.take_along_axis(ranked, np.argsort(~marked, axis=1, kind="stable"), axis=1)


def hit_within(marked: Flags, k: int) -> Doubles:
    """Give 1 for a row that has a mark among its first `k`, and else 0. Recall@K is their mean."""
    return np.asarray(marked[:, :k].any(axis=1), np.float64)


def average_precision_at(right: Flags, answers: NDArray[Any], k: int) -> Doubles:
    """The sum of the precisions at the hits among the first `k`, over the most hits possible.

    With 3 answers and hits at ranks 1 and 4, AP@5 is (1/1 + 2/4) / 3, and AP@2 is (1/1) / 2.
    """
    hits = right[:, :k]
    precision = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return np.asarray((precision * hits).sum(axis=1) / np.minimum(answers, k))


def percentages(credits: Mapping[str, Doubles], divisor_ratio: float = 1.0) -> Summariser:
    """Make each metric the weighted mean of its queries' credits, from 0 to 100.

    A credit of NaN leaves the query out of that metric.
    """
    stacked = np.stack(list(credits.values()))
    earned, covered = np.nan_to_num(stacked), (~np.isnan(stacked)).astype(np.float64)

    def summarise(weights: Weights) -> Summary:
        sums = (100 * np.einsum("ij,j->i", earned, weights)).tolist()
        totals = (np.einsum("ij,j->i", covered, weights) * divisor_ratio).tolist()
        means = (part / total if total else None for part, total in zip(sums, totals, strict=True))
        return Summary(dict(zip(credits, means, strict=True)))

    return summarise


def with_means(summariser: Summariser, means: Mapping[str, Sequence[str]]) -> Summariser:
    """Add metrics that are each the plain mean of earlier ones, and undefined if any of them is."""

    def summarise(weights: Weights) -> Summary:
        metrics = summariser(weights).metrics
        for name, parts in means.items():
            values = [value for value in map(metrics.get, parts) if value is not None]
            metrics[name] = sum(values) / len(parts) if len(values) == len(parts) else None
        return Summary(metrics)

    return summarise


def credit_names(samples: Mapping[str, object]) -> list[str]:
    """The columns of evidence that hold a metric's credits."""
    return [name for name in samples if "@" in name or name == AVERAGE]
