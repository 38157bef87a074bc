"""`signoff` for Python, and the work that the command line shares with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from snellen.analysis.findings import Ruling
from snellen.analysis.gate_rules import read_rules
from snellen.analysis.resampling import Bootstrap
from snellen.analysis.signoff import TwoRuns, default_rules, sign_off, split_rules
from snellen.analysis.signoff_outcome import SignoffOutcome
from snellen.api.gate import Decision
from snellen.api.registry import find_benchmark
from snellen.api.report import ReportOptions, write_signoff_report
from snellen.api.scoring import issue
from snellen.api.signoff_inputs import SignoffJob, prepare, with_own_labels
from snellen.api.stale import withdraw
from snellen.core.batches import RESAMPLES
from snellen.core.context import Context
from snellen.core.errors import bad_option, shown, suggest
from snellen.core.workers import Workers
from snellen.datasets.options import FileOptions
from snellen.engines.detection.task import labels_of
from snellen.formats.atomic import check_output
from snellen.formats.guard import guarded
from snellen.formats.values import as_finite
from snellen.runners.detection.options import DetectorOptions

Place = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Signoff(SignoffOutcome, Decision):
    """Whether a new detector may ship. It is true only if the verdict is ``pass``.

    `cause` says why in one sentence. `metrics` and `intervals` hold the agreement of the two
    runs and, with labels, the change in AP and its causes. The rest is as in a `Decision`.
    """


def signoff(
    base: object,
    new: object,
    *,
    images: Place | None = None,
    truth: object = None,
    rules: object = None,
    report: Place | None = None,
    pictures: int | Literal["all"] | None = None,
    link_images: bool = False,
    benchmark: str = "coco",
    score_threshold: float = 0.5,
    new_threshold: float | None = None,
    trust_base: bool = False,
    runs: Place | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: object,
) -> Signoff:
    """Decide whether the detector `new` may ship in place of `base`, and say what changed.

    Each is a model, as `run` takes one, a `Run`, or predictions, as `score` takes them. Models are
    run on `images`, and their runs are kept in the folder `runs`. Without a `truth`, the verdict
    rests on how well the two agree at `score_threshold`. `new_threshold` cuts the new run
    elsewhere. `rules` are a gate's, and replace the default ones. `report` is an HTML file to
    write, with `pictures` and `link_images` as `snellen.report` has them.
    `trust_base` is as for `gate`. `options` are those of `run` and of the benchmark.
    """
    page = None if report is None else Path(report)
    if page:
        withdraw(page, "report")
    job = make_job(benchmark, options, truth, images, runs, score_threshold, new_threshold)
    context = Context(workers=Workers(jobs, scheduler))
    shows = ReportOptions(pictures=pictures, link_images=link_images)
    bootstrap = Bootstrap(resamples, seed)
    found = run_signoff(base, new, job, rules, page, shows, bootstrap, context, trust_base)
    issue([*found.warnings, *context.warnings])
    return found


def make_job(
    benchmark: str,
    given: Mapping[str, object],
    truth: object,
    images: Place | None,
    runs: Place | None,
    threshold: object,
    new_threshold: object,
    tell: Callable[[str], None] | None = None,
) -> SignoffJob:
    """Sort options into the benchmark's and the models'. One that both have goes to both."""
    rules = find_benchmark(benchmark)
    if not issubclass(rules.options, FileOptions):
        fix = "use coco, voc or lvis; for other benchmarks there is `snellen gate`"
        raise bad_option("--benchmark", f"{rules.title} does not score a detector", fix)
    scoring = {spec.name for spec in rules.options.specs() if "score" in spec.commands}
    running = {spec.name for spec in DetectorOptions.specs()} - {"protocol"}
    for name in given.keys() - scoring - running:
        raise bad_option(name, "is not an option here", suggest(name, sorted(scoring | running)))
    own = _threshold("--score-threshold", threshold)
    return SignoffJob(
        rules,
        rules.options.parse({name: given[name] for name in scoring & given.keys()}),
        {name: given[name] for name in running & given.keys() if given[name] not in (None, ())},
        truth,
        None if images is None else Path(images),
        None if runs is None else Path(runs),
        (own, own if new_threshold is None else _threshold("--new-threshold", new_threshold)),
        tell,
    )


def _threshold(flag: str, given: object) -> float:
    if (number := as_finite(given)) is None:
        raise bad_option(flag, f"cannot be {shown(given)}", "give a score such as 0.5")
    return number


@guarded()
def run_signoff(
    base: object,
    new: object,
    job: SignoffJob,
    rules: object,
    report: Path | None,
    shows: ReportOptions,
    bootstrap: Bootstrap,
    context: Context,
    trust_base: bool,
) -> Signoff:
    """Refuse what can be refused before a model runs, then judge, and write the report."""
    if report is not None:
        check_output(report, spare_data=True)
        context.detailed = True
    parsed = None if rules is None else read_rules(rules)
    job = with_own_labels(job)
    if parsed:
        split_rules(parsed, labelled=job.truth is not None)
    runs, folder = prepare(base, new, job, context)
    judged = sign_off(runs, parsed or default_rules(runs), bootstrap, trust_base=trust_base)
    found = Signoff(**vars(judged))
    if report is not None:
        _write_report(found, runs, report, replace(shows, images=folder), bootstrap, context)
    return found


def _write_report(
    found: Signoff,
    runs: TwoRuns,
    path: Path,
    shows: ReportOptions,
    bootstrap: Bootstrap,
    context: Context,
) -> None:
    from snellen.engines.detection.changes import inspect_changes

    watched, changes = runs.watched, None
    if not found.labelled:
        ids = sorted(runs.classes)
        base, new = (
            replace(run, category=labels_of(run.category, ids))
            for run in (runs.pairs.base, runs.pairs.new)
        )
        pairs, names = replace(runs.pairs, base=base, new=new), [runs.classes[key] for key in ids]
        changes = inspect_changes(pairs, watched.samples, names, watched.thresholds)
    threshold, own = watched.thresholds
    cut = None if own == threshold else own
    ruling = Ruling(found.verdict, found.cause, found.details(), found.warnings, cut, changes)
    options = replace(shows, score_threshold=threshold)
    write_signoff_report(found.base, found.new, path, ruling, options, context, None, bootstrap)
