"""`score`, `check` and `diagnose` for Python."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from snellen.api.pipeline import evaluate, prediction_sources, validate
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.core.batches import RESAMPLES
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Context, Progress, no_progress
from snellen.core.errors import Notice, SnellenWarning
from snellen.core.options import Options
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.formats.guard import guarded


def score(
    benchmark: str,
    truth: object,
    predictions: object,
    *,
    name: str | None = None,
    detailed: bool = True,
    ci: bool = False,
    slice_by: str | Sequence[str] = (),
    attributes: object = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Result:
    """Score one model.

    `truth` and `predictions` are paths, loaded objects or arrays; `predictions` may be a list
    of paths. `options` are the benchmark's command-line options, with underscores, `protocol`
    among them. `name` labels the model in comparisons. `jobs` processes, or the Dask cluster
    at `scheduler`, share the work. `detailed=False` is quicker: it leaves out the evidence that
    only diagnosis and a report's pictures need.

    `ci` adds 95% intervals, from `resamples` resamples drawn with `seed`. `slice_by` names
    attributes to slice by, or is ``"all"``. `attributes` adds your own: a CSV file with an `id`
    column, or ``{attribute: {id: value}}``.

    Raises `InputError` for bad input. Each warning is in the result and is also issued as a
    `SnellenWarning`.
    """
    request = ScoreRequest(
        name, ci, slice_by, attributes, resamples, seed, Workers(jobs, scheduler)
    )
    result, _ = _run(benchmark, truth, predictions, options, request, detailed=detailed)
    issue(result.warnings)
    return result


def check(
    benchmark: str, truth: object, predictions: object = None, **options: object
) -> tuple[Notice, ...]:
    """Raise one `InputError` with every fault of the predictions, or return the warnings.

    Where a benchmark hides its labels, `truth` may be its public files. Without predictions, a
    detection benchmark audits the labels.
    """
    rules = find_benchmark(benchmark)
    context = Context()
    sources = [] if predictions is None else prediction_sources(predictions)
    validate(rules, Source.of(truth, "truth"), sources, rules.options.parse(options), context)
    return tuple(context.warnings)


def diagnose(
    benchmark: str,
    truth: object,
    predictions: object,
    *,
    name: str | None = None,
    ci: bool = False,
    slice_by: str | Sequence[str] = (),
    attributes: object = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Result:
    """As `score`, with the diagnosis's metrics added, and `ece` if there are confidences."""
    from snellen.analysis.calibration import full_diagnosis

    request = ScoreRequest(
        name, ci, slice_by, attributes, resamples, seed, Workers(jobs, scheduler)
    )
    result, parsed = _run(benchmark, truth, predictions, options, request, detailed=True)
    issue(result.warnings)
    return replace(result, metrics=result.metrics | full_diagnosis(result, parsed).metrics)


def _run(
    benchmark: str,
    truth: object,
    predictions: object,
    given: dict[str, object],
    request: ScoreRequest,
    *,
    detailed: bool,
) -> tuple[Result, Options]:
    rules = find_benchmark(benchmark)
    options = rules.options.parse(given)
    sources = prediction_sources(predictions)
    result = request.run(rules, Source.of(truth, "truth"), sources, options, detailed=detailed)
    return result, options


@dataclass(frozen=True, slots=True)
class ScoreRequest:
    """What `score` and `diagnose` take for every benchmark, in Python and on the command line."""

    name: str | None
    ci: bool
    slice_by: str | Sequence[str]
    attributes: object
    resamples: int
    seed: int
    workers: Workers
    progress: Progress = no_progress

    @guarded()
    def run(
        self,
        rules: AnyBenchmark,
        truth: Source,
        sources: Sequence[Source],
        options: Options,
        *,
        detailed: bool,
    ) -> Result:
        """Score, and add the intervals and slices that were asked for."""
        context = Context(detailed, self.workers, self.progress)
        scored = partial(evaluate, rules, truth, sources, options, context, self.name)
        asks_more = self.ci or self.slice_by or self.attributes is not None
        if not asks_more and (self.resamples, self.seed) == (RESAMPLES, 0):
            return scored()  # without the cost of the imports below
        from snellen.analysis.attributes import read_attributes
        from snellen.analysis.intervals import add_intervals
        from snellen.analysis.resampling import Bootstrap
        from snellen.analysis.slices import add_slices

        bootstrap = Bootstrap(self.resamples, self.seed, self.workers.jobs != 1, self.progress)
        table = None if self.attributes is None else read_attributes(self.attributes)
        result = scored()
        if self.slice_by or table:
            result = add_slices(result, self.slice_by, table, bootstrap)
        return add_intervals(result, bootstrap) if self.ci else result


def issue(notices: Iterable[Notice]) -> None:
    """Raise a result's warnings as Python's, at the line that called the public function."""
    for notice in notices:
        warnings.warn(f"{notice.message} [{notice.code}]", SnellenWarning, stacklevel=3)
