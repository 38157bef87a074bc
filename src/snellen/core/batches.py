"""Summaries of many resamples at once. A summariser that can do that quickly has `many`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from snellen.core.evidence import Metrics, Summariser, Summary, Weights

T = TypeVar("T")
RESAMPLES = 1000  # unless the user asks for another number


@dataclass(frozen=True, slots=True, eq=False)
class Summaries:
    """What `Summary` holds, with a value for each resample. Undefined is NaN, or absent."""

    metrics: dict[str, NDArray[np.float64]]
    classes: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    # For each AP, the mean over its classes of 1 / the samples that hold the class.
    rarity: dict[str, float] = field(default_factory=dict)


@runtime_checkable
class BatchSummariser(Protocol):
    """A summariser that also takes weights as (resamples, samples)."""

    def __call__(self, weights: Weights) -> Summary: ...

    def many(self, weights: Weights) -> Summaries:
        """What calling it on each row would give."""


def summarise_many(summarise: Summariser, weights: Weights) -> Summaries:
    """Summarise each row of weights, in one call if the summariser can."""
    if isinstance(summarise, BatchSummariser):
        return summarise.many(weights)
    each = [summarise(row) for row in weights]
    return Summaries(
        _stacked([one.metrics for one in each]), _stacked([one.classes for one in each])
    )


def _stacked(rows: list[Metrics]) -> dict[str, NDArray[np.float64]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name) for row in rows], np.float64) for name in names}


class Joined:
    """The metrics of several summarisers together. Each is still asked in its own quickest way."""

    def __init__(self, *parts: Summariser) -> None:
        self._parts = parts

    def __call__(self, weights: Weights) -> Summary:
        each = [part(weights) for part in self._parts]
        return Summary(_union(one.metrics for one in each), _union(one.classes for one in each))

    def many(self, weights: Weights) -> Summaries:
        """What calling it on each row would give."""
        each = [summarise_many(part, weights) for part in self._parts]
        return Summaries(
            _union(one.metrics for one in each),
            _union(one.classes for one in each),
            _union(one.rarity for one in each),
        )


def _union(parts: Iterable[dict[str, T]]) -> dict[str, T]:
    return {name: value for part in parts for name, value in part.items()}
