"""Metrics that are means over classes, and the summariser that gives them under any weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from snellen.core.evidence import Summary, Weights, defined
from snellen.engines.ranked.ties import tie_bounds
from snellen.engines.ranked.tracks import Track
from snellen.metrics.arrays import Flags, Floats, Index
from snellen.metrics.average_precision import mean_of_defined

Measure: TypeAlias = Callable[[Weights], Floats]
"""From weights to (settings, classes), with NaN for a class that is left out of a mean.

A `Track` is one, and so is its `recall`, or any arithmetic on `Tally` counts.
"""


@dataclass(frozen=True, slots=True, eq=False)
class Mean:
    """A metric: the mean of a measure over some of its settings and classes."""

    measure: Measure
    settings: slice = field(default_factory=lambda: slice(None))
    classes: Index | None = None  # all by default
    average: Callable[[Floats], float | None] = mean_of_defined

    def of(self, values: Floats) -> float | None:
        """The metric, given what its measure gave."""
        chosen = values[self.settings]
        return self.average(chosen if self.classes is None else chosen[:, self.classes])


class RankedSummariser:
    """Gives the wanted metrics, and each class's AP. Metrics share the work of their measure."""

    def __init__(
        self,
        metrics: Mapping[str, Mean],
        wanted: Collection[str] | None,
        main: Track,
        names: Sequence[str],
        listed: Flags | None = None,
    ) -> None:
        """`main` gives the AP of the classes `names`, of which a summary has the `listed` ones."""
        self._metrics = {k: mean for k, mean in metrics.items() if wanted is None or k in wanted}
        self._main = main
        self._listed = np.arange(len(names)) if listed is None else np.flatnonzero(listed)
        self._names = [names[label] for label in self._listed.tolist()]

    def __call__(self, weights: Weights) -> Summary:
        measures: set[Measure] = {self._main, *(mean.measure for mean in self._metrics.values())}
        values = {measure: measure(weights) for measure in measures}
        metrics = {name: mean.of(values[mean.measure]) for name, mean in self._metrics.items()}
        by_class = values[self._main].mean(axis=0, dtype=np.float64)[self._listed].tolist()
        return Summary(metrics, dict(zip(self._names, map(defined, by_class), strict=True)))

    def tie_range(self) -> dict[str, tuple[float, float]]:
        """Each AP under the worst and the best order of tied scores, if that order matters."""
        measures = {mean.measure for mean in self._metrics.values()}
        bounds = {one: tie_bounds(one) if isinstance(one, Track) else None for one in measures}
        ranges = {}
        for name, mean in self._metrics.items():
            low, high = map(mean.of, sides) if (sides := bounds[mean.measure]) else (None, None)
            if low is not None and high is not None:
                ranges[name] = (low, high)
        return ranges
