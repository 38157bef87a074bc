"""The bootstrap: random counts as weights, the same counts for every model."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from snellen.analysis.mean_score import summariser
from snellen.core import forks
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Progress, no_progress
from snellen.core.errors import bad_option, shown
from snellen.core.evidence import Evidence, Summary, Weights
from snellen.core.memory import keep_freed_memory
from snellen.core.workers import Workers, cores
from snellen.metrics.arrays import Doubles

RESAMPLES = 1000
FEWEST_RESAMPLES = 50
_MOST_RESAMPLES = 1_000_000
_CHUNK = 25  # resamples from one generator; a constant, so that threads change no number
_LARGE = 50_000  # rows of evidence; below this, threads only wait for each other


@dataclass(frozen=True, slots=True)
class Bootstrap:
    """How to resample. Only `resamples` and `seed` affect the numbers."""

    resamples: int = RESAMPLES
    seed: int = 0
    threaded: bool = True
    progress: Progress = no_progress

    def __post_init__(self) -> None:
        _check_whole("resamples", self.resamples, FEWEST_RESAMPLES, _MOST_RESAMPLES)
        _check_whole("seed", self.seed, 0, 2**63 - 1)

    def to_dict(self) -> dict[str, int]:
        """What a reader needs to repeat the numbers."""
        return {"resamples": int(self.resamples), "seed": int(self.seed)}


def _check_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        fix = f"give a whole number from {least:,} to {most:,}"
        raise bad_option(name, f"cannot be {shown(value)}", fix)


STANDARD = Bootstrap()


class Design:
    """How a test set was drawn: clusters of samples, a fixed number in each stratum."""

    def __init__(self, evidence: Evidence) -> None:
        """A cluster lies in its first sample's stratum. Strata of one cluster are pooled."""
        samples = evidence.samples
        keys = samples.get("cluster", samples["position"])
        _, first, self._cluster = np.unique(keys, return_index=True, return_inverse=True)
        labels = samples["stratum"][first] if "stratum" in samples else np.zeros(len(first))
        _, stratum, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        stratum[sizes[stratum] == 1] = len(sizes)
        _, sizes = np.unique(stratum, return_counts=True)
        self._by_stratum = np.argsort(stratum, kind="stable")
        self._starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
        self._sizes = np.repeat(sizes, sizes)
        self.clusters, self.strata = len(first), len(sizes)

    def draw(self, generator: np.random.Generator) -> Weights:
        """Draw each stratum's clusters with replacement, and count how often each sample came."""
        places = self._starts + (generator.random(self.clusters) * self._sizes).astype(np.intp)
        counts = np.bincount(self._by_stratum[places], minlength=self.clusters)
        return counts.astype(np.float64)[self._cluster]


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One quantity of one model, on the test set and on each resample. NaN is undefined."""

    value: float
    draws: Doubles
    units: int  # the clusters that bear on it
    samples: int  # the samples in those
    inflation: float  # makes up for the variance that resampling within strata loses
    ranked: bool  # an average precision or the like, not a mean of what samples earned

    def minus(self, other: Series) -> Series:
        """The paired difference from a series of the same resamples."""
        return replace(
            self,
            value=self.value - other.value,
            draws=self.draws - other.draws,
            units=min(self.units, other.units),
            samples=min(self.samples, other.samples),
        )

    @property
    def error(self) -> float:
        """The standard error: the spread of the resamples about their own mean."""
        kept = self.draws[~np.isnan(self.draws)]
        return math.sqrt(float(kept.var(ddof=1)) * self.inflation) if len(kept) > 1 else 0.0

    @property
    def bias(self) -> float:
        """How far the resamples lie above the value, on average."""
        kept = self.draws[~np.isnan(self.draws)]
        return float(kept.mean()) - self.value if len(kept) else 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Resampled:
    """One model's series, by name. What is undefined on the test set has none."""

    metrics: dict[str, Series]
    classes: dict[str, Series]
    clusters: int


def resample(
    rules: AnyBenchmark, models: Sequence[Evidence], wanted: Collection[str], bootstrap: Bootstrap
) -> list[Resampled]:
    """Summarise the evidence of models with the same samples under the same resamples."""
    design = Design(models[0])
    summarisers = [summariser(rules, evidence, wanted) for evidence in models]
    wholes = [summarise(models[0].ones()) for summarise in summarisers]
    sizes = rules.class_sizes(models[0])
    layouts = [_Layout.of(whole, wanted, sizes) for whole in wholes]

    def chunk(start: int) -> list[Doubles]:
        generator = np.random.default_rng([bootstrap.seed, start])
        count = min(_CHUNK, bootstrap.resamples - start)
        drawn = [design.draw(generator) for _ in range(count)]
        return [  # a model at a time, so that its evidence stays in the processor's cache
            np.array([layout.row(summarise(weights)) for weights in drawn])
            for summarise, layout in zip(summarisers, layouts, strict=True)
        ]

    chunks = _run_chunks(chunk, bootstrap, large=_rows(models[0]) >= _LARGE)
    draws = map(np.concatenate, zip(*chunks, strict=True))
    return [
        _resampled(rules, design, sizes, *parts)
        for parts in zip(models, layouts, wholes, draws, strict=True)
    ]


def _run_chunks(
    chunk: Callable[[int], list[Doubles]], bootstrap: Bootstrap, *, large: bool
) -> list[list[Doubles]]:
    """Share large work among forks, which scale with the cores, or failing that among threads."""
    starts = range(0, bootstrap.resamples, _CHUNK)
    parallel = large and bootstrap.threaded
    shares = min(cores(), len(starts)) if parallel and forks.available() else 1
    workers = Workers(None if parallel and shares == 1 else 1)
    if large:
        keep_freed_memory()

    def run(share: int) -> list[list[Doubles]]:
        own = starts[share * len(starts) // shares : (share + 1) * len(starts) // shares]
        progress = no_progress if share else bootstrap.progress  # one share stands for all
        chunks = []
        with progress("Resampling", bootstrap.resamples) as advance:
            for done in workers.map(chunk, own):
                chunks.append(done)
                advance(len(done[0]) * len(starts) // len(own))
        return chunks

    return [done for part in forks.forked_map(run, range(shares)) for done in part]


@dataclass(frozen=True, slots=True)
class _Layout:
    """Which metrics and classes stand in a row of draws, in order."""

    metrics: list[str]
    classes: list[str]

    @classmethod
    def of(cls, whole: Summary, wanted: Collection[str], classes: Collection[str]) -> _Layout:
        return cls(
            [name for name in wanted if whole.metrics.get(name) is not None],
            [name for name in classes if whole.classes.get(name) is not None],
        )

    def row(self, summary: Summary) -> Doubles:
        values = [*map(summary.metrics.get, self.metrics), *map(summary.classes.get, self.classes)]
        return np.array(values, np.float64)  # None becomes NaN

    def __len__(self) -> int:
        return len(self.metrics) + len(self.classes)


def _rows(evidence: Evidence) -> int:
    return len(evidence) + sum(len(table["sample"]) for table in evidence.tables.values())


def _resampled(
    rules: AnyBenchmark,
    design: Design,
    sizes: Mapping[str, int],
    evidence: Evidence,
    layout: _Layout,
    whole: Summary,
    draws: Doubles,
) -> Resampled:
    support = rules.metric_sizes(evidence)
    inflation = design.clusters / max(design.clusters - design.strata, 1)
    per_cluster = len(evidence) / design.clusters
    columns = zip(layout.row(whole).tolist(), draws.T, strict=True)

    def series(size: int | None) -> Series:
        value, column = next(columns)
        stated = _units_implied(column) if size is None else size
        units = max(min(stated, design.clusters), 1)
        counts = round(units), round(units * per_cluster)
        return Series(value, column, *counts, inflation, ranked=bool(sizes))

    metrics = {name: series(support.get(name)) for name in layout.metrics}
    classes = {name: series(sizes[name]) for name in layout.classes}
    return Resampled(metrics, classes, design.clusters)


def _units_implied(draws: Doubles) -> float:
    """What rests on k clusters is missing from a share exp(-k) of the resamples."""
    missing = float(np.isnan(draws).mean())
    return round(-math.log(missing)) if missing > 0.01 else math.inf
