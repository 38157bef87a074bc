"""The bootstrap: random counts as weights, the same counts for every model."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, TypeVar

import numpy as np

from snellen.analysis.mean_score import summariser
from snellen.core import forks
from snellen.core.batches import RESAMPLES, BatchSummariser, Summaries, summarise_many
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Progress, no_progress
from snellen.core.errors import bad_option, shown
from snellen.core.evidence import Evidence, Summariser, Summary, Weights
from snellen.core.memory import keep_freed_memory
from snellen.core.workers import Workers, cores
from snellen.metrics.arrays import Doubles

T = TypeVar("T")
FEWEST_RESAMPLES = 50
_MOST_RESAMPLES = 1_000_000
_CHUNK = 25  # resamples from one generator; a constant, so that threads change no number
_BATCH = 250  # resamples in one call, for a summariser that takes many
_MOST_WEIGHTS = 1 << 22  # in one batch
_FLOAT32_NOISE = 1e-6  # resamples of a ranked metric may be rounded by this much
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

    def draw_many(self, seed: int, resamples: range) -> Weights:
        """The weights of these resamples, a row each. They start at a multiple of `_CHUNK`."""
        generators = {start: np.random.default_rng([seed, start]) for start in resamples[::_CHUNK]}
        return np.array([self.draw(generators[place - place % _CHUNK]) for place in resamples])


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One quantity of one model, on the test set and on each resample. NaN is undefined."""

    value: float
    draws: Doubles
    units: int  # the clusters that bear on it
    samples: int  # the samples in those
    inflation: float  # makes up for the variance that resampling within strata loses
    ranked: bool  # an average precision or the like, not a mean of what samples earned
    rarity: float = 0.0  # of an AP's classes; see `Summaries`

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
        return self._resolved(math.sqrt(kept.var(ddof=1) * self.inflation) if len(kept) > 1 else 0)

    @property
    def bias(self) -> float:
        """How far the resamples lie above the value, on average."""
        kept = self.draws[~np.isnan(self.draws)]
        return self._resolved(kept.mean() - self.value if len(kept) else 0)

    def _resolved(self, value: float) -> float:
        return 0.0 if self.ranked and abs(value) < _FLOAT32_NOISE else float(value)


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
    batched = all(isinstance(summarise, BatchSummariser) for summarise in summarisers)
    parallel = bootstrap.threaded and _rows(models[0]) >= _LARGE
    size = min(_BATCH if batched else _CHUNK, _MOST_WEIGHTS // len(models[0]))
    size = min(size, len(models) * bootstrap.resamples // cores()) if parallel else size
    size, every = max(size // _CHUNK, 1) * _CHUNK, range(bootstrap.resamples)
    parts = [every[start : start + size] for start in every[::size]]

    def run(task: tuple[Summariser, range]) -> _Batch:
        summarise, part = task
        whole = summarise(models[0].ones()) if part.start == 0 else None
        return _Batch(
            len(part), summarise_many(summarise, design.draw_many(bootstrap.seed, part)), whole
        )

    # Tasks go model by model, so that a fork prepares as few models' curves as it can. The curves
    # of a lone model are prepared here, once, for all the forks.
    if batched and parallel and len(models) == 1:
        summarise_many(summarisers[0], models[0].ones()[None])
    done = _shared(run, list(product(summarisers, parts)), bootstrap, parallel=parallel)
    sizes = rules.class_sizes(models[0])
    return [
        _resampled(rules, design, wanted, sizes, evidence, done[at * len(parts) :][: len(parts)])
        for at, evidence in enumerate(models)
    ]


@dataclass(frozen=True, slots=True)
class _Batch:
    """A run of one model's resamples. The first also has the summary of the test set itself."""

    size: int
    draws: Summaries
    whole: Summary | None


def _shared(
    run: Callable[[T], _Batch], tasks: Sequence[T], bootstrap: Bootstrap, *, parallel: bool
) -> list[_Batch]:
    """Share `parallel` work among forks, which scale with the cores, or else among threads."""
    shares = min(cores(), len(tasks)) if parallel and forks.available() else 1
    workers = Workers(None if parallel and shares == 1 else 1)
    keep_freed_memory()

    def run_share(share: int) -> list[_Batch]:
        own = tasks[share * len(tasks) // shares : (share + 1) * len(tasks) // shares]
        progress = no_progress if share else bootstrap.progress  # one share stands for all
        batches = []
        with progress("Resampling", bootstrap.resamples) as advance:
            for batch in workers.map(run, own):
                batches.append(batch)
                advance(bootstrap.resamples // len(own))
        return batches

    return [batch for part in forks.forked_map(run_share, range(shares)) for batch in part]


def _column(
    batches: Sequence[_Batch], of: Literal["metrics", "classes"], name: str
) -> Doubles | None:
    """One quantity in every resample, or None if no batch has it."""
    found = [(batch.size, getattr(batch.draws, of).get(name)) for batch in batches]
    if all(values is None for _, values in found):
        return None
    return np.concatenate([np.full(size, np.nan) if one is None else one for size, one in found])


def _rows(evidence: Evidence) -> int:
    return len(evidence) + sum(len(table["sample"]) for table in evidence.tables.values())


def _resampled(
    rules: AnyBenchmark,
    design: Design,
    wanted: Collection[str],
    sizes: Mapping[str, int],
    evidence: Evidence,
    batches: Sequence[_Batch],
) -> Resampled:
    whole = batches[0].whole
    assert whole is not None
    support, main = rules.metric_sizes(evidence), rules.headline(evidence)[0]
    inflation = design.clusters / max(design.clusters - design.strata, 1)
    per_cluster = len(evidence) / design.clusters
    is_ranked = {name: rules.metric_kind(evidence, name) == "ranked" for name in (main, *wanted)}

    def series(value: float, column: Doubles, size: int | None, metric: str) -> Series:
        stated = _units_implied(column) if size is None else size
        units = max(min(stated, design.clusters), 1)
        counts = round(units), round(units * per_cluster)
        return Series(float(value), column, *counts, inflation, ranked=is_ranked[metric])

    metrics, classes = {}, {}
    for name in wanted:
        value, column = whole.metrics.get(name), _column(batches, "metrics", name)
        if value is not None and column is not None:
            rarity = batches[0].draws.rarity.get(name, 0.0)
            metrics[name] = replace(series(value, column, support.get(name), name), rarity=rarity)
    for name, size in sizes.items():
        value, column = whole.classes.get(name), _column(batches, "classes", name)
        if value is not None and column is not None:
            classes[name] = series(value, column, size, main)
    return Resampled(metrics, classes, design.clusters)


def _units_implied(draws: Doubles) -> float:
    """What rests on k clusters is missing from a share exp(-k) of the resamples."""
    missing = float(np.isnan(draws).mean())
    return round(-math.log(missing)) if missing > 0.01 else math.inf
