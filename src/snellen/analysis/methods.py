"""Several methods on several benchmarks: each one's mean over its seeds, against the first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean, stdev

from snellen.analysis.caveats import caveats
from snellen.analysis.inference import ALPHA, holm
from snellen.analysis.intervals import comparable_scores, scores_among
from snellen.analysis.pairing import align, inherited_warnings, same_evidence
from snellen.analysis.resampling import Bootstrap, Series, resample
from snellen.analysis.seeds import p_over_seeds
from snellen.core.benchmark import AnyBenchmark, Scorecard
from snellen.core.errors import InputError, Notice, shown, some, suggest
from snellen.formats.ids import composed


@dataclass(frozen=True, slots=True)
class SeedCell:
    """One method in one metric, over the runs that define it."""

    mean: float | None = None
    sd: float | None = None  # the sample standard deviation, of two runs or more
    runs: int = 0
    p: float | None = None  # against the first method, after Holm's correction over the methods

    @property
    def significant(self) -> bool:
        """Whether chance is ruled out at the 5% level."""
        return self.p is not None and self.p < ALPHA


@dataclass(frozen=True, slots=True)
class MethodRow:
    """One method, with a cell under each column's key."""

    name: str
    cells: Mapping[str, SeedCell]


@dataclass(frozen=True, slots=True)
class MetricColumn:
    """One metric of one benchmark."""

    rules: AnyBenchmark
    metric: str
    factor: float  # what the benchmark's own values are multiplied by
    direction: int  # 1 where higher is better, -1 where lower is, and 0 where no value is the best

    @property
    def key(self) -> str:
        """Give ``cirr/recall@1``."""
        return f"{self.rules.name}/{self.metric}"


@dataclass(frozen=True, eq=False, repr=False)
class MethodTable:
    """A row for each method. The first is what the others are tested against."""

    rows: tuple[MethodRow, ...]
    columns: tuple[MetricColumn, ...]
    signatures: tuple[str, ...]  # one for each benchmark
    warnings: tuple[Notice, ...]
    resamples: int
    seed: int


def tabulate(
    cards: Sequence[Scorecard],
    metrics: Sequence[str],
    bootstrap: Bootstrap,
    *,
    percent: bool = False,
    common: bool = False,
) -> MethodTable:
    """Take results of one name and one benchmark as the seeds of one method."""
    if not cards:
        fix = "give the baseline's results first, then the other methods'"
        raise InputError("", "", "a table needs one result or more", fix, code="usage")
    cards = [replace(card, name=composed(card.name)) for card in cards]
    names = list(dict.fromkeys(card.name for card in cards))
    by_benchmark: dict[str, list[Scorecard]] = {}
    for card in cards:
        by_benchmark.setdefault(card.benchmark, []).append(card)
    resampled = {
        benchmark: {name for card in own for name in comparable_scores(card)}
        for benchmark, own in by_benchmark.items()
    }
    columns = [
        _column(by_benchmark[benchmark], metric, metric in resampled[benchmark], percent)
        for benchmark, metric in _choose(by_benchmark, metrics)
    ]
    cells: dict[str, list[SeedCell]] = {}
    notices: list[Notice] = []
    signatures = []
    for benchmark in dict.fromkeys(column.rules.name for column in columns):
        aligned, found = align(by_benchmark[benchmark], common=common)
        runs = [
            replace(one, name=card.name)  # aligning numbers the results that share a name
            for one, card in zip(aligned, by_benchmark[benchmark], strict=True)
        ]
        own = [column for column in columns if column.rules.name == benchmark]
        cells |= _cells(runs, names, own, bootstrap, found)
        found += [*inherited_warnings(runs), *_repeats(runs, names)]
        found += _weak_tests(names, (cells[column.key] for column in own))
        if added := [one.metric for one in own if one.metric not in resampled[benchmark]]:
            message = f"only a diagnosis gives {some(added)}, so there is no test and no best."
            found.append(Notice("untested_metric", message))
        notices += [Notice(one.code, f"{runs[0].rules.title}: {one.message}") for one in found]
        signatures.append(runs[0].signature)
    rows = tuple(
        MethodRow(name, {column.key: cells[column.key][place] for column in columns})
        for place, name in enumerate(names)
    )
    warnings = tuple(dict.fromkeys(notices))
    return MethodTable(rows, tuple(columns), tuple(signatures), warnings, **bootstrap.to_dict())


def _choose(
    results: Mapping[str, Sequence[Scorecard]], asked: Sequence[str]
) -> list[tuple[str, str]]:
    """The benchmark and the name of each metric asked for, or else of every headline metric."""
    known, usual = {}, []
    for benchmark, cards in results.items():
        for card in cards:
            for name in scores_among(card, card.metrics):
                known[f"{benchmark}/{name}"] = benchmark, name
            headline = scores_among(card, card.rules.headline(card.evidence))
            usual += [f"{benchmark}/{name}" for name in headline]
    keys = []
    for name in asked:
        fitting = [key for key in known if composed(name) in (key, known[key][1])]
        if len(fitting) != 1:
            problem = f"{shown(name)} is not a score in these results"
            if fitting:
                problem = f"{shown(name)} is a metric of several benchmarks"
            fix = f"write one of {some(fitting)}" if fitting else suggest(name, known)
            raise InputError("", "", problem, fix, code="unknown_metric")
        keys += fitting
    if not keys and not usual:
        problem, fix = "these results define none of the usual metrics", "name one with --metric"
        raise InputError("", "", problem, fix, code="unknown_metric")
    return [known[key] for key in dict.fromkeys(keys or usual)]


def _column(
    cards: Sequence[Scorecard], metric: str, resampled: bool, percent: bool
) -> MetricColumn:
    """What a diagnosis adds has no stated direction, and may be no share: pairs an image, say."""
    rules = cards[0].rules
    is_share = resampled or all((card.metrics.get(metric) or 0) <= rules.scale for card in cards)
    factor = 100 / rules.scale if percent and is_share else 1.0
    if not resampled or not rules.has_direction(metric):
        return MetricColumn(rules, metric, factor, 0)
    return MetricColumn(rules, metric, factor, -1 if rules.lower_is_better(metric) else 1)


def _cells(
    runs: Sequence[Scorecard],
    names: Sequence[str],
    columns: Sequence[MetricColumn],
    bootstrap: Bootstrap,
    notices: list[Notice],
) -> dict[str, list[SeedCell]]:
    """One benchmark's columns, each with a cell for every method."""
    rules, methods = runs[0].rules, {run.name for run in runs}
    series: Sequence[Mapping[str, Series]] = [{} for _ in runs]
    if names[0] in methods and len(methods) > 1:
        wanted = [column.metric for column in columns]
        resampled = resample(rules, [run.evidence for run in runs], wanted, bootstrap)
        series = [one.metrics for one in resampled]
        notices += caveats(runs[0], resampled[0])
    places = [[at for at, run in enumerate(runs) if run.name == name] for name in names]
    pooled = ([runs[at].evidence for at in places[0] + own] for own in places)
    same = [all(map(same_evidence, both, both[1:])) for both in pooled]
    cells = {}
    for column in columns:
        metric, tests = column.metric, {}
        drawn = [[series[at][metric] for at in own if metric in series[at]] for own in places]
        for row in range(1, len(names)):
            if drawn[0] and drawn[row]:
                tests[row] = p_over_seeds(drawn[0], drawn[row], rules.scale, same=same[row])
        corrected = dict(zip(tests, holm(list(tests.values())), strict=True))
        cells[column.key] = [
            _cell([runs[at].metrics.get(metric) for at in own], column.factor, corrected.get(row))
            for row, own in enumerate(places)
        ]
    return cells


def _cell(found: Sequence[float | None], factor: float, p: float | None) -> SeedCell:
    values = [value * factor for value in found if value is not None]
    if not values:
        return SeedCell()
    return SeedCell(fmean(values), stdev(values) if values[1:] else None, len(values), p)


def _repeats(runs: Sequence[Scorecard], names: Sequence[str]) -> Iterator[Notice]:
    for name in names:
        pairs = combinations((run for run in runs if run.name == name), 2)
        if any(a.metrics == b.metrics and same_evidence(a.evidence, b.evidence) for a, b in pairs):
            message = f"two runs of {name} are identical. If they are one run, give it once."
            yield Notice("repeated_run", message)


def _weak_tests(names: Sequence[str], columns: Iterable[Sequence[SeedCell]]) -> Iterator[Notice]:
    for base, *others in columns:
        later = list(zip(names[1:], others, strict=True))
        if not base.runs:
            message = f"{names[0]} lacks some metrics, so no method is tested in those."
            yield Notice("no_baseline", message)
        elif single := [name for name, cell in later if cell.runs == base.runs == 1]:
            message = (
                f"{names[0]} and {some(single)} have one run each, so p covers the test set and "
                "not training noise. Score every seed of a method under one --name."
            )
            yield Notice("single_run", message)
