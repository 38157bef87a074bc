"""`score`, `check` and `diagnose` for Python."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace

from snellen.api.pipeline import evaluate, prediction_sources, validate
from snellen.api.registry import find_benchmark
from snellen.api.result import Result
from snellen.core.context import Context
from snellen.core.errors import Notice, SnellenWarning
from snellen.core.source import Source
from snellen.core.workers import Workers


def score(
    benchmark: str,
    truth: object,
    predictions: object,
    *,
    name: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Result:
    """Score one model.

    `truth` and `predictions` are paths, loaded objects or arrays; `predictions` may be a list
    of paths. `options` are the benchmark's command-line options, with underscores, `protocol`
    among them. `name` labels the model in comparisons. `jobs` processes, or the Dask cluster
    at `scheduler`, share the work.

    Raises `InputError` for bad input. Each warning is in the result and is also issued as a
    `SnellenWarning`.
    """
    rules = find_benchmark(benchmark)
    context = Context(detailed=True, workers=Workers(jobs, scheduler))
    sources = prediction_sources(predictions)
    parsed = rules.options.parse(options)
    result = evaluate(rules, Source.of(truth, "truth"), sources, parsed, context, name)
    issue(result.warnings)
    return result


def check(
    benchmark: str, truth: object, predictions: object, **options: object
) -> tuple[Notice, ...]:
    """Raise one `InputError` with every fault of the predictions, or return the warnings.

    Where a benchmark hides its labels, `truth` may be its public files.
    """
    rules = find_benchmark(benchmark)
    context = Context()
    sources = prediction_sources(predictions)
    validate(rules, Source.of(truth, "truth"), sources, rules.options.parse(options), context)
    return tuple(context.warnings)


def diagnose(
    benchmark: str,
    truth: object,
    predictions: object,
    *,
    name: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Result:
    """As `score`, with the diagnosis's metrics added to the result's."""
    rules = find_benchmark(benchmark)
    context = Context(detailed=True, workers=Workers(jobs, scheduler))
    sources = prediction_sources(predictions)
    parsed = rules.options.parse(options)
    result = evaluate(rules, Source.of(truth, "truth"), sources, parsed, context, name)
    issue(result.warnings)
    return replace(result, metrics=result.metrics | rules.diagnose(result.evidence, parsed).metrics)


def issue(notices: Iterable[Notice]) -> None:
    """Raise a result's warnings as Python's, at the line that called the public function."""
    for notice in notices:
        warnings.warn(f"{notice.message} [{notice.code}]", SnellenWarning, stacklevel=3)
