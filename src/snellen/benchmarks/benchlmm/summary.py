"""Accuracy per style and per family, under any weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.benchlmm.styles import FAMILIES, FAMILY_OF
from snellen.core.evidence import Evidence, Metrics, Weights


def averager(evidence: Evidence, values: NDArray[np.float64]) -> Callable[[Weights], Metrics]:
    """Make the function from weights to each style's mean of `values`, in percent.

    A family is the plain mean of its five styles, and None if any of them is.
    """
    styles: Sequence[str] = evidence.constants["styles"]
    index = {style: number for number, style in enumerate(styles)}
    style_of = np.array([index[style] for style in evidence.samples["stratum"].tolist()], np.intp)

    def average(weights: Weights) -> Metrics:
        sizes = np.bincount(style_of, weights, len(styles)).tolist()
        earned = np.bincount(style_of, weights * values, len(styles)).tolist()
        means: Metrics = {
            style: 100 * total / size if size else None
            for style, total, size in zip(styles, earned, sizes, strict=True)
        }
        for family, members in FAMILIES.items():
            known = [mean for mean in map(means.get, members) if mean is not None]
            means[family] = sum(known) / len(members) if len(known) == len(members) else None
        return means

    return average


def ceilings(evidence: Evidence) -> Metrics:
    """The scores if every undecided answer were right."""
    undecided = evidence.samples["decided_by"] == "undecided"
    return averager(evidence, evidence.samples["score"] + undecided)(evidence.ones())


def blind_scores(evidence: Evidence) -> Metrics:
    """The scores of the best fixed answers."""
    return averager(evidence, evidence.samples["blind"].astype(np.float64))(evidence.ones())


def scored_styles(evidence: Evidence) -> list[str]:
    """The styles that have samples, in order."""
    return list(dict.fromkeys(evidence.samples["stratum"].tolist()))


def whole_families(evidence: Evidence) -> list[str]:
    """The families of which every style has samples."""
    scored = set(scored_styles(evidence))
    return [family for family, members in FAMILIES.items() if scored.issuperset(members)]


def headline(evidence: Evidence) -> list[str]:
    """The whole families, then the styles that are in none of them."""
    whole = whole_families(evidence)
    return whole + [s for s in scored_styles(evidence) if FAMILY_OF.get(s) not in whole]


def members(evidence: Evidence, metric: str) -> NDArray[np.bool_]:
    """Mark the samples behind a style's or a family's score."""
    return np.isin(evidence.samples["stratum"], FAMILIES.get(metric, [metric]))
