"""Metrics that are means over classes, and the summariser that gives them under any weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from snellen.core.batches import Summaries
from snellen.core.evidence import Summary, Weights, defined
from snellen.engines.ranked.ties import tie_bounds
from snellen.engines.ranked.tracks import Track, share
from snellen.metrics.arrays import Doubles, Flags, Floats, Index
from snellen.metrics.average_precision import mean_of_defined

Measure: TypeAlias = Callable[[Floats], Floats]
"""From weights to (settings, classes), with NaN for a class that is left out of a mean.

A `Track` is one, and so is its `recall`, or any arithmetic on `Tally` counts. Like them, it
must also take the weights of many resamples.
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

    def of_many(self, values: Floats) -> Doubles:
        """The metric in each resample, or NaN."""
        chosen = values[self.settings]
        sums = chosen.sum(axis=0)[slice(None) if self.classes is None else self.classes]
        counts = np.count_nonzero(~np.isnan(sums), axis=0) * len(chosen)
        return share(np.nansum(sums, axis=0, dtype=np.float64), counts).astype(np.float64)

    def rarity(self) -> float:
        """For an AP, the mean over its classes of 1 / the samples that hold the class; else 0."""
        if not isinstance(self.measure, Track):
            return 0.0
        sizes = self.measure.positives.samples_with()
        sizes = sizes if self.classes is None else sizes[self.classes]
        return mean_of_defined(1 / sizes[sizes > 0]) or 0.0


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
        self.metrics = {k: mean for k, mean in metrics.items() if wanted is None or k in wanted}
        self._main = main
        self._measures = {mean.measure for mean in self.metrics.values()}
        self._listed = np.arange(len(names)) if listed is None else np.flatnonzero(listed)
        self._names = [names[label] for label in self._listed.tolist()]

    def __call__(self, weights: Weights) -> Summary:
        values = {measure: measure(weights) for measure in self._measures | {self._main}}
        metrics = {name: mean.of(values[mean.measure]) for name, mean in self.metrics.items()}
        by_class = values[self._main].mean(axis=0, dtype=np.float64)[self._listed].tolist()
        return Summary(metrics, dict(zip(self._names, map(defined, by_class), strict=True)))

    def many(self, weights: Weights) -> Summaries:
        """Summarise (resamples, samples). Classes come only with a metric of the main track."""
        columns = np.ascontiguousarray(weights.T, np.float32)
        metrics: dict[str, Doubles] = {}
        classes = {}
        for measure in self._measures if self.metrics else [self._main]:
            values = measure(columns)
            own = {name: mean for name, mean in self.metrics.items() if mean.measure == measure}
            metrics |= {name: mean.of_many(values) for name, mean in own.items()}
            if measure is self._main:
                by_class = values.mean(axis=0)[self._listed].astype(np.float64)
                classes = dict(zip(self._names, by_class, strict=True))
        return Summaries(metrics, classes, {k: mean.rarity() for k, mean in self.metrics.items()})

    def tie_range(self) -> dict[str, tuple[float, float]]:
        """Each AP under the worst and the best order of tied scores, if that order matters."""
        bounds: dict[Measure, tuple[Floats, Floats] | None]
        bounds = {one: tie_bounds(one) for one in self._measures if isinstance(one, Track)}
        ranges = {}
        for name, mean in self.metrics.items():
            low, high = map(mean.of, sides) if (sides := bounds.get(mean.measure)) else (None, None)
            if low is not None and high is not None:
                ranges[name] = (low, high)
        return ranges
