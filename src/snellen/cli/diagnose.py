"""``snellen diagnose``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import click

from snellen.cli.options import PATH
from snellen.cli.per_benchmark import per_benchmark
from snellen.cli.scoring import Scoring, scoring_options


@per_benchmark("diagnose")
@click.option("--csv", type=PATH, metavar="ROWS.csv", help="Write each prediction's outcome.")
@scoring_options
def command(scoring: Scoring, csv: Path | None) -> None:
    """Say why the score is not higher."""
    from snellen.analysis.calibration import full_diagnosis

    result = scoring.run(csv, detailed=True)
    options = scoring.inputs.options
    diagnosis = full_diagnosis(result, options)
    if csv:
        _write_rows(csv, diagnosis.rows() if diagnosis.rows else result.samples())
    scores = result.rules.describe(result, options)[:1] if scoring.ci else []
    shown = replace(result, metrics=result.metrics | diagnosis.metrics)
    scoring.show(shown, lambda: [*scores, *diagnosis.blocks])


def _write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    from snellen.formats.atomic import write_text
    from snellen.formats.csv import encode_csv

    remaining = iter(rows)
    first = next(remaining, None)
    body = () if first is None else (map(row.get, first) for row in chain([first], remaining))
    write_text(path, encode_csv(chain([first or ["id"]], body)))
