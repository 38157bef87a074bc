"""``snellen diagnose``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import click

from snellen.cli.options import OUTPUT, jobs_option, json_option, scheduler_option
from snellen.cli.output import print_blocks, print_json, print_warnings, progress
from snellen.cli.per_benchmark import Inputs, per_benchmark


@per_benchmark("diagnose")
@click.option("--per-class", is_flag=True, help="Also print the long tables, such as per class.")
@click.option("--csv", type=OUTPUT, metavar="ROWS.csv", help="Write each prediction's outcome.")
@click.option("-o", "--output", type=OUTPUT, metavar="RESULT", help="Save the result.")
@click.option("--name", help="The model's name in comparisons and reports.")
@jobs_option
@scheduler_option
@json_option
def command(
    inputs: Inputs,
    per_class: bool,
    csv: Path | None,
    output: Path | None,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Say why the score is not higher."""
    from snellen.api.pipeline import evaluate
    from snellen.core.context import Context
    from snellen.core.workers import Workers

    inputs.check_outputs(csv, output)
    context = Context(True, Workers(jobs, scheduler), progress)
    result = evaluate(inputs.rules, inputs.truth, inputs.predictions, inputs.options, context, name)
    diagnosis = inputs.rules.diagnose(result.evidence, inputs.options)
    if output:
        result.save(output)
    if csv:
        _write_rows(csv, diagnosis.rows() if diagnosis.rows else result.samples())
    if as_json:
        print_json(replace(result, metrics=result.metrics | diagnosis.metrics).to_dict())
    else:
        print_blocks([*diagnosis.blocks, result.signature], everything=per_class)
    print_warnings(result.warnings)


def _write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    from snellen.formats.atomic import write_text
    from snellen.formats.csv import encode_csv

    remaining = iter(rows)
    first = next(remaining, None)
    body = () if first is None else (map(row.get, first) for row in chain([first], remaining))
    write_text(path, encode_csv(chain([first or ["id"]], body)))
