"""From per-sample scores to the official metrics, under any weights.

A *cell* is one measure over one task's samples in one partition and concept group. A metric
is a cell, or the plain mean of several, and is named ``measure.group.partition.task.stat``.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit.tasks import GROUPS, TASKS
from snellen.core.evidence import Columns, Evidence, Metrics, Summariser, Summary, Weights
from snellen.metrics.arrays import Doubles, Index

MEASURES: Mapping[str, Callable[[Doubles, Doubles], Doubles]] = {
    "acc": lambda score, confidence: 100 * score,
    "inf": lambda score, confidence: 100 * confidence * score,
    "misinf": lambda score, confidence: 100 * confidence * (1 - score),
    "conf": lambda score, confidence: 100 * confidence,
    "sa": lambda score, confidence: 100 * (confidence * score + (1 - confidence) * (1 - score)),
    "rmse": lambda score, confidence: (100 * (confidence - score)) ** 2,
}
SOURCES = ("sameSrc", "newSrc")
CONCEPTS = ("sameCpt", "newCpt")
PARTITIONS = ("agg", *SOURCES, *CONCEPTS, "undist", "dist", "deldist")
OVERALL = "acc.any.agg.all"
MIN_CELL = 2
STATS = ("mean", "lower", "upper")
_KEYS = [task.key for task in TASKS.values()]
_Z = 1.96
_GUARD = 1e-6  # the official scorer adds this to a cell's standard error


class Family(NamedTuple):
    """The metrics that differ only in task and statistic."""

    measure: str
    group: str
    partition: str


FAMILIES = (
    *(Family(m, "any", p) for m in MEASURES for p in PARTITIONS if (m, p) != ("rmse", "deldist")),
    *(Family("acc", group, "agg") for group in GROUPS),
)


@dataclass(frozen=True, slots=True, eq=False)
class Members:
    """The samples of one partition and group, for all tasks."""

    rows: Index
    task: Index  # of each row, as a place in TASKS
    twins: Index | None = None  # for originals: the row of each one's twin

    def weights(self, weights: Weights) -> Weights:
        """A pair counts as often as both of its samples do."""
        own = weights[self.rows]
        return own if self.twins is None else np.minimum(own, weights[self.twins])

    def sizes(self, weights: Weights) -> Doubles:
        """The size of each task's cell."""
        return _sums(self.task, self.weights(weights))


def twin_rows(samples: Columns) -> tuple[Index, Index]:
    """The rows of the originals and of their twins. A twin's cluster is its original's place."""
    position, cluster = samples["position"], samples["cluster"]
    twins = np.flatnonzero((cluster != position) & np.isin(cluster, position))
    return np.searchsorted(position, cluster[twins]), twins


class Cells:
    """Finds the members of cells, and their values, each only once."""

    def __init__(self, evidence: Evidence) -> None:
        self._samples = evidence.samples
        self.task = np.zeros(len(evidence), np.intp)
        for place, name in enumerate(TASKS):
            self.task[evidence.samples["task"] == name] = place
        missing = evidence.constants["missing_tasks"]
        self.submitted = np.array([name not in missing for name in TASKS])
        self.members = cache(self._members)
        self._measure = cache(self._measured)

    def _members(self, group: str, partition: str) -> Members:
        samples = self._samples
        if partition in ("undist", "deldist"):
            rows, twins = twin_rows(samples)
            return Members(rows, self.task[rows], twins)
        if partition == "dist":
            chosen = samples["distorted"]
        else:
            new = samples["new_source" if partition in SOURCES else "new_concept"]
            chosen = ~samples["distorted"] & (new == partition.startswith("new"))
        if group != "any":
            chosen = chosen & (samples["groups"] >> GROUPS.index(group) & 1 == 1)
        rows = np.flatnonzero(chosen)
        return Members(rows, self.task[rows])

    def _measured(self, measure: str) -> Doubles:
        """A missing task has 0 in every measure."""
        return np.nan_to_num(MEASURES[measure](self._samples["score"], self._samples["confidence"]))

    def values(self, measure: str, group: str, partition: str) -> Doubles:
        """The measure of each member."""
        members, values = self.members(group, partition), self._measure(measure)
        if partition == "deldist" and members.twins is not None:
            return values[members.rows] - values[members.twins]
        return values[members.rows]


@dataclass(frozen=True, slots=True, eq=False)
class _Plan:
    """What one family needs that no weight affects."""

    family: Family
    parts: Sequence[tuple[Members, Doubles]]  # two for `agg`, else one
    sources: Sequence[Members]  # for a concept group: the whole of those two partitions
    submitted: NDArray[np.bool_]

    def metrics(self, weights: Weights) -> Metrics:
        """The family's metrics that are defined under these weights."""
        size, mean, spread = np.stack([_moments(*part, weights) for part in self.parts], axis=1)
        filled = size >= MIN_CELL
        defined = filled.any(axis=0) & self.submitted
        if self.sources:  # a group needs each source that its task has
            needed = np.array([members.sizes(weights) for members in self.sources]) >= MIN_CELL
            defined &= (filled == needed).all(axis=0)
        if self.family.partition == "agg":
            middle, margin = _combined(mean, spread, filled, axis=0)
        else:
            middle, margin = mean[0], _t(size[0]) * (np.sqrt(spread[0]) + _GUARD)
        metrics: Metrics = {}
        for task in np.flatnonzero(defined).tolist():
            metrics |= self._finished(_KEYS[task], middle[task], margin[task])
            if self.family.partition != "agg":
                metrics[self._name(_KEYS[task], "cnt")] = int(size[0, task])
        if not self.sources and self.family.partition not in CONCEPTS and filled.any():
            metrics |= self._finished("all", *map(float, _combined(mean, spread, filled, None)))
        return metrics

    def _finished(self, task: str, middle: float, margin: float) -> Metrics:
        mean, lower, upper = float(middle), float(middle - margin), float(middle + margin)
        if self.family.measure == "rmse":
            mean, lower, upper = mean**0.5, max(lower, 0) ** 0.5, upper**0.5
        if self.family.partition != "deldist":
            lower, upper = max(lower, 0.0), min(upper, 100.0)
        values = zip(STATS, (mean, lower, upper), strict=True)
        return {self._name(task, stat): round(value, 4) + 0.0 for stat, value in values}

    def _name(self, task: str, stat: str) -> str:
        return ".".join((*self.family, task, stat))


def _sums(task: Index, values: Doubles) -> Doubles:
    return np.asarray(np.bincount(task, values, len(TASKS)), np.float64)


def _moments(members: Members, values: Doubles, weights: Weights) -> Doubles:
    """For each task: the cell's size, its mean, and the variance of that mean."""
    counted = members.weights(weights)
    size = _sums(members.task, counted)
    divisor = np.maximum(size, MIN_CELL)  # smaller cells are not used
    mean = _sums(members.task, counted * values) / divisor
    squares = _sums(members.task, counted * (values - mean[members.task]) ** 2)
    return np.array([size, mean, squares / (divisor - 1) / divisor])


def _combined(
    mean: Doubles, spread: Doubles, filled: NDArray[np.bool_], axis: int | None
) -> tuple[Doubles, Doubles]:
    """The plain mean of the filled cells, and half the width of its z interval."""
    count = np.maximum(filled.sum(axis), 1)
    return (mean * filled).sum(axis) / count, _Z * np.sqrt((spread * filled).sum(axis)) / count


def _t(size: Doubles) -> Doubles:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.maximum(size, MIN_CELL) - 1, 0.975))


def _plans(cells: Cells, families: Collection[Family]) -> Iterator[_Plan]:
    for family in families:
        measure, group, partition = family
        names = SOURCES if partition == "agg" else (partition,)
        parts = [(cells.members(group, n), cells.values(measure, group, n)) for n in names]
        sources = [] if group == "any" else [cells.members("any", name) for name in SOURCES]
        yield _Plan(family, parts, sources, cells.submitted)


def summariser(evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
    """A metric with too few samples is absent, or None if it is wanted or only weights empty it."""
    prefixes = {tuple(name.split(".")[:3]) for name in (OVERALL, *(wanted or ()))}
    families = [one for one in FAMILIES if wanted is None or one in prefixes]
    plans = list(_plans(Cells(evidence), families))
    params = evidence.constants["params_in_millions"]

    def defined(weights: Weights) -> Metrics:
        found = {name: value for plan in plans for name, value in plan.metrics(weights).items()}
        overall = {f"overall.{stat}": found.get(f"{OVERALL}.{stat}") for stat in STATS}
        return overall | found | ({} if params is None else {"params": int(params)})

    blank: Metrics = dict.fromkeys([*defined(evidence.ones()), *(wanted or ())])
    classes = {name: task_metric(name) for name in TASKS if task_metric(name) in blank}

    def summarise(weights: Weights) -> Summary:
        metrics = blank | defined(weights)
        return Summary(metrics, {name: metrics[key] for name, key in classes.items()})

    return summarise


def task_metric(task: str) -> str:
    """The name of a task's own accuracy."""
    return f"acc.any.agg.{TASKS[task].key}.mean"


def source_sizes(evidence: Evidence) -> dict[str, list[int]]:
    """For each task of the truth, the sizes of the two cells that `overall` combines."""
    cells = Cells(evidence)
    sizes = np.array([cells.members("any", name).sizes(evidence.ones()) for name in SOURCES], int)
    present = np.bincount(cells.task, minlength=len(TASKS))
    return {name: sizes[:, place].tolist() for place, name in enumerate(TASKS) if present[place]}


def overall_shares(evidence: Evidence) -> Doubles:
    """Each sample's weight in `overall`. They sum to 1, or to 0 where it is undefined."""
    cells = Cells(evidence)
    shares, count = np.zeros(len(evidence)), 0
    for members in (cells.members("any", name) for name in SOURCES):
        sizes = members.sizes(evidence.ones())
        shares[members.rows] = ((sizes >= MIN_CELL) / np.maximum(sizes, 1))[members.task]
        count += int(np.count_nonzero(sizes >= MIN_CELL))
    return shares / max(count, 1)


def support(evidence: Evidence) -> dict[str, int]:
    """The fewest samples that each metric could give away.

    A partition and its opposite add up to something published, so both get the smaller size,
    and so does their combination. A metric of all tasks gets its whole size.
    """
    cells, ones = Cells(evidence), evidence.ones()
    counts: dict[str, int] = {}
    for plan in _plans(cells, FAMILIES):
        _, group, partition = plan.family
        names = next((two for two in (SOURCES, CONCEPTS) if partition in two), (partition,))
        names = SOURCES if partition == "agg" else names
        sizes = np.array([cells.members(group, name).sizes(ones) for name in names], int)
        least = np.where(sizes > 0, sizes, sizes.max()).min(axis=0).tolist()
        behind = dict(zip(_KEYS, least, strict=True))
        behind["all"] = sum(len(members.rows) for members, _ in plan.parts)
        counts |= {name: behind[name.split(".")[3]] for name in plan.metrics(ones)}
    return counts


def metric_sizes(evidence: Evidence) -> dict[str, int]:
    """The samples behind each metric.

    In a task's mean of two cells, each counts as the smaller. A mean over all tasks gets the size
    of a plain mean that is as precise, since its cells weigh alike however small they are.
    """
    ones = evidence.ones()
    counts: dict[str, int] = {}
    for plan in _plans(Cells(evidence), FAMILIES):
        sizes = np.array([members.sizes(ones) for members, _ in plan.parts], int)
        filled = sizes >= MIN_CELL
        least = np.where(filled, sizes, sizes.max()).min(axis=0)
        behind = dict(zip(_KEYS, (least * filled.sum(axis=0)).tolist(), strict=True))
        behind["all"] = round(filled.sum() ** 2 / (1 / sizes[filled]).sum()) if filled.any() else 0
        counts |= {name: behind[name.split(".")[3]] for name in plan.metrics(ones)}
    if size := counts.get(f"{OVERALL}.mean"):
        counts["overall.mean"] = size
    return counts
