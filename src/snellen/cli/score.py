"""``snellen score``."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import OUTPUT, jobs_option, json_option, scheduler_option
from snellen.cli.output import print_blocks, print_json, print_warnings, progress
from snellen.cli.per_benchmark import Inputs, per_benchmark


@per_benchmark("score")
@click.option("--per-class", is_flag=True, help="Also print the long tables, such as per class.")
@click.option("--samples", type=OUTPUT, metavar="ROWS.jsonl", help="Write a row per sample.")
@click.option("-o", "--output", type=OUTPUT, metavar="RESULT", help="Save the result.")
@click.option("--name", help="The model's name in comparisons and reports.")
@jobs_option
@scheduler_option
@json_option
def command(
    inputs: Inputs,
    per_class: bool,
    samples: Path | None,
    output: Path | None,
    name: str | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Give a benchmark's official numbers."""
    from snellen.api.pipeline import evaluate
    from snellen.core.context import Context
    from snellen.core.workers import Workers
    from snellen.formats.json import write_json_lines

    inputs.check_outputs(samples, output)
    context = Context(output is not None, Workers(jobs, scheduler), progress)
    result = evaluate(inputs.rules, inputs.truth, inputs.predictions, inputs.options, context, name)
    if output:
        result.save(output)
    if samples:
        write_json_lines(samples, result.samples())
    if as_json:
        print_json(result.to_dict())
    else:
        blocks = inputs.rules.describe(result, inputs.options)
        print_blocks([*blocks, result.signature], everything=per_class)
    print_warnings(result.warnings)
