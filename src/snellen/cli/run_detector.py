"""``snellen run tflite``: its flags, and what it prints."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from snellen.api.run_detector import DetectorJob
from snellen.cli.options import PATH, jobs_option, json_option, restart_option, scheduler_option
from snellen.cli.output import note, print_outcome, progress
from snellen.cli.per_benchmark import click_option
from snellen.core.context import Context
from snellen.core.errors import InputError, counted
from snellen.core.options import OptionSpec
from snellen.core.views import Block, Column, Table
from snellen.core.workers import Workers
from snellen.runners.detection.options import DetectorOptions, PerChannel

_NUMBERS = {int: int, float: float, PerChannel: lambda text: tuple(map(float, text.split(",")))}


def _flag(spec: OptionSpec) -> click.Option:
    if spec.name == "delegate":
        return click.Option([spec.flag], multiple=True, metavar="NAME", help=spec.help)
    if spec.name == "letterbox":
        return click.Option(["--letterbox/--stretch"], default=None, help=spec.help)
    flag = click_option(spec)
    flag.type = click.types.convert_type(_NUMBERS.get(spec.type, flag.type))
    return flag


@click.command("tflite", params=list(map(_flag, DetectorOptions.specs())))
@click.argument("model", type=PATH)
@click.argument("images", type=PATH)
@click.option(
    "--truth", metavar="FILE", help="COCO JSON or a ground-truth proto, to score against."
)
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="RESULTS.json", help="Write results here."
)
@restart_option
@jobs_option
@scheduler_option
@json_option
def command(
    model: Path, images: Path, truth: str | None, output: Path, as_json: bool, **given: Any
) -> None:
    """Run a .tflite detector on a folder of images, and write COCO results.

    The model's hash, the runtime and the latencies go beside them, in RESULTS.json.run. If the
    run is interrupted, the same command resumes it.
    """
    context = Context(workers=Workers(given.pop("jobs"), given.pop("scheduler")), progress=progress)
    restart = given.pop("restart")
    try:
        options = DetectorOptions.parse(given)
    except InputError as error:
        raise click.UsageError(str(error)) from None
    job = DetectorJob(model, images, truth, output, options, restart, note)
    results = job.execute(context, both_scores=not as_json)
    blocks: list[Block] = []
    for result in results:
        scoring = result.rules.options.parse({"protocol": result.protocol})
        blocks += [*result.rules.describe(result, scoring), result.signature, ""]
    summary = results[0].to_dict() if results else {"provenance": context.provenance}
    warnings = [one for one in context.warnings if one.code != "images_not_run"]
    print_outcome(summary, [*blocks, _latency_table(context.provenance)], warnings, as_json)
    note(f"Wrote {output} ({counted(context.provenance['images'], 'image')}) and its record.")


def _latency_table(provenance: Mapping[str, Any]) -> Table:
    shown = ("mean", "std", "p50", "p90", "p95", "p99", "max")
    rows = [
        [stage, *(statistics[name] for name in shown)]
        for stage, statistics in provenance["latency_ms"].items()
    ]
    setting = (
        f"{provenance['head']['name']} head, {provenance['runtime']}, "
        f"{' then '.join(provenance['delegates']) or 'no delegate'}, "
        f"{counted(provenance['threads'], 'thread')}"
    )
    return Table("Latency in ms", [Column("Stage"), *map(Column, shown)], rows, setting)
