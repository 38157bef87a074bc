"""``snellen gate``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import (
    common_option,
    json_option,
    per_class_option,
    resamples_option,
    seed_option,
    threshold_option,
    truth_option,
)
from snellen.cli.output import progress
from snellen.cli.verdicts import (
    VerdictCommand,
    Verdicts,
    junit_option,
    markdown_option,
    trust_base_option,
)


@click.command("gate", cls=VerdictCommand)
@click.argument("base")
@click.argument("new")
@click.option("--rules", required=True, metavar="FILE", help="The limits, in TOML.")
@truth_option
@threshold_option
@junit_option
@markdown_option
@common_option
@trust_base_option
@resamples_option
@seed_option
@per_class_option
@json_option
def command(
    base: str,
    new: str,
    rules: str,
    junit: Path | None,
    markdown: Path | None,
    common: bool,
    trust_base: bool,
    resamples: int,
    seed: int,
    per_class: bool,
    as_json: bool,
    truth: str | None,
    benchmark: str,
    **options: object,
) -> None:
    """Pass or fail a new model against a base, for CI.

    BASE and NEW are files from `snellen score ... -o RESULT` or, with --truth, predictions. A
    check passes only if its whole 95% interval is inside the limit. Exit status: 0 pass, 1 fail,
    3 unsure.

    \b
    A rules file:
      [[rule]]
      metric = "AP"        # also: class = "person" or "*", slice = "weather=rain"
      max_drop = 0.01      # on the metric's own scale; or max_relative_drop
      [[rule]]
      metric = "recall"    # needs --score-threshold
      min = 0.6            # a floor for the new model; or max
      [[latency]]
      statistic = "p95"
      max_ms = 30          # or max_ratio, to the base
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.gate import run_gate
    from snellen.api.saved import ScoreFirst

    verdicts = Verdicts(junit, markdown, as_json, per_class)
    with verdicts.deciding([base, new, rules, truth]):
        scoring = ScoreFirst(truth, benchmark, options, progress)
        bootstrap = Bootstrap(resamples, seed, progress=progress)
        found = run_gate(base, new, rules, common, bootstrap, scoring, trust_base)
        verdicts.give(found)
    verdicts.exit(found)
