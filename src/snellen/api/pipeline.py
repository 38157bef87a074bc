"""From sources to a result. Python, the command line and the server all go through here."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from snellen.api.mixups import explaining_mixups
from snellen.api.result import Result
from snellen.core.benchmark import AnyBenchmark
from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.evidence import Evidence
from snellen.core.memory import keep_freed_memory
from snellen.core.options import Options
from snellen.core.source import Source
from snellen.formats.guard import guarded, inputs_so_far, will_read

LOW_COVERAGE = "low_coverage"


def prediction_sources(given: object) -> list[Source]:
    """A list of paths is several files. Anything else is one file or one loaded object."""
    parts = given if isinstance(given, list | tuple) else ()
    if parts and all(isinstance(part, str | os.PathLike | Source) for part in parts):
        return [Source.of(part, "predictions") for part in parts]
    return [Source.of(given, "predictions")]


@guarded()
def evaluate(
    rules: AnyBenchmark,
    truth: Source,
    sources: Sequence[Source],
    options: Options,
    context: Context,
    name: str | None = None,
) -> Result:
    """Read, match and summarise."""
    will_read(*(one.path for one in (truth, *sources)))
    with (
        explaining_mixups(rules, truth, sources),
        rules.read_ahead(truth, sources, options, context) as begun,
    ):
        labels = rules.read_truth(truth, options, context)
        return evaluate_against(rules, labels, begun, options, context, name)


def evaluate_against(
    rules: AnyBenchmark,
    labels: Any,
    sources: Sequence[Source],
    options: Options,
    context: Context,
    name: str | None = None,
) -> Result:
    """As `evaluate`, on a truth that `rules.read_truth` has already read."""
    keep_freed_memory()
    predictions = rules.read_predictions(sources, labels, options, context)
    if context.min_coverage:
        _require_coverage(rules, rules.coverage(labels, predictions), context.min_coverage)
    evidence = rules.match(labels, predictions, options, context)
    del predictions
    result = summarise(rules, evidence, name or model_name(sources), context)
    rules.review(result, options, context)
    return replace(result, warnings=tuple(context.warnings))


def summarise(rules: AnyBenchmark, evidence: Evidence, name: str, context: Context) -> Result:
    """Give evidence its official numbers."""
    summary = rules.summariser(evidence)(evidence.ones())
    return Result(
        rules,
        evidence,
        name,
        summary.metrics,
        summary.classes,
        intervals=dict(rules.official_intervals(evidence)),
        warnings=tuple(context.warnings),
        provenance=dict(context.provenance),
        detailed=context.detailed,
        _inputs=inputs_so_far(),
    )


def validate(
    rules: AnyBenchmark,
    public: Source,
    sources: Sequence[Source],
    options: Options,
    context: Context,
) -> None:
    """Raise every fault of the predictions; leave warnings in `context`.

    Without predictions, audit the labels.
    """
    if not sources:
        rules.audit(public, options, context)
        return
    with explaining_mixups(rules, public, sources):
        rules.check(public, sources, options, context)


def _require_coverage(rules: AnyBenchmark, share: float | None, least: float) -> None:
    if share is not None and share < least:
        percent = math.floor(share * 1000) / 10  # 49.99 must not read as 50
        problem = (
            f"The upload answers {percent:g}% of the {rules.sample_noun}s, "
            f"and this board asks for {100 * least:g}%"
        )
        raise InputError("", "", problem, "send predictions for the whole split", code=LOW_COVERAGE)


def model_name(sources: Sequence[Source]) -> str:
    """What the files of a model's predictions are called, without their suffixes."""
    if sources[0].is_loaded:
        return "model"
    stems = [PurePath(one.name.removesuffix(".gz")).stem for one in sources]
    shared = os.path.commonprefix(stems)  # noqa: RUF071 - these are names, not paths
    return shared.rstrip("_-. ") or stems[0] or "model"
