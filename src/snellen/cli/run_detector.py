"""``snellen run detector``: its flags, and what it prints."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from snellen.api.run_detector import reading_options, run_detector, score_run
from snellen.cli.model_options import model_options
from snellen.cli.options import PATH, jobs_option, json_option, restart_option, scheduler_option
from snellen.cli.output import note, print_outcome, progress
from snellen.core.context import Context
from snellen.core.errors import counted
from snellen.core.views import Block, Column, Table
from snellen.core.workers import Workers
from snellen.runners.detection.options import DetectorOptions


@click.command("detector", short_help="Run a detector on images, time it and score it.")
@click.argument("model")
@click.argument("images", type=PATH, required=False)
@click.option("--truth", metavar="TRUTH", help="Labels in any layout, to score against.")
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="RESULTS.json", help="Write results here."
)
@click.option("--split", metavar="NAME", help="Of a data set that has several.")
@click.option(
    "--protocol", type=click.Choice(["coco", "tflite"]), help="The scoring rules.  [default: coco]"
)
@click.option("--iou-type", type=click.Choice(["bbox", "segm"]), help="Score boxes or masks.")
@model_options
@restart_option
@jobs_option
@scheduler_option
@json_option
def command(
    model: str, images: Path | None, output: Path, options: DetectorOptions, **given: Any
) -> None:
    """Run a detector on a folder of images, and write COCO results.

    MODEL is a .tflite or .onnx file, a Transformers folder, or a name on the Hugging Face Hub.
    A data set that knows its images, such as a YOLO data.yaml, may stand for IMAGES.

    The model's hash, the runtime and the latencies go beside the results, in RESULTS.json.run.
    If the run is interrupted, the same command resumes it.
    """
    context = Context(workers=Workers(given["jobs"], given["scheduler"]), progress=progress)
    reading = reading_options(given["protocol"], given["iou_type"], given["split"])
    run = run_detector(
        model,
        images,
        output,
        context,
        truth=given["truth"],
        options=options,
        reading=reading,
        restart=given["restart"],
        need_labels=click.get_current_context().info_name == "tflite" and model.endswith(".tflite"),
        tell=note,
    )
    result = score_run(run, reading, context)
    blocks: list[Block] = []
    if result:
        scoring = {"protocol": result.protocol, "iou_type": reading.iou_type}
        blocks += [*result.rules.describe(result, result.rules.options.parse(scoring))]
        blocks += [result.signature, ""]
    blocks.append(_latency_table(context.provenance))
    summary = result.to_dict() if result else {"provenance": context.provenance}
    print_outcome(
        summary, blocks, result.warnings if result else context.warnings, given["as_json"]
    )
    note(f"Wrote {output} ({counted(context.provenance['images'], 'image')}) and its record.")
    if run.masks and result and reading.iou_type is None:
        note("The results have masks too. To score those, add --iou-type segm.")


def _latency_table(provenance: Mapping[str, Any]) -> Table:
    shown = ("mean", "std", "p50", "p90", "p95", "p99", "max")
    rows = [
        [stage, *(statistics[name] for name in shown)]
        for stage, statistics in provenance["latency_ms"].items()
    ]
    hardware = [provenance.get(key) for key in ("provider", "device", "dtype", "adapter")]
    if "delegates" in provenance:
        hardware.insert(0, " then ".join(provenance["delegates"]) or "no delegate")
    setting = [
        f"{provenance['head']['name']} head",
        provenance["runtime"],
        *filter(None, hardware),
        counted(provenance["threads"], "thread"),
    ]
    return Table("Latency in ms", [Column("Stage"), *map(Column, shown)], rows, ", ".join(setting))
