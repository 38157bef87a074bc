"""``snellen score``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import PATH
from snellen.cli.per_benchmark import per_benchmark
from snellen.cli.scoring import Scoring, scoring_options


@per_benchmark("score")
@click.option("--samples", type=PATH, metavar="ROWS.jsonl", help="Write a row per sample.")
@scoring_options
def command(scoring: Scoring, samples: Path | None) -> None:
    """Give a benchmark's official numbers."""
    from snellen.formats.json import write_json_lines

    result = scoring.run(samples, detailed=False)
    if samples:
        write_json_lines(samples, result.samples())
    scoring.show(result, lambda: result.rules.describe(result, scoring.inputs.options))
