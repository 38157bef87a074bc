"""``snellen grit detect`` and ``snellen grit images``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from snellen.cli.grit_options import SUBSET, task_option
from snellen.cli.model_options import model_options
from snellen.cli.options import PATH, jobs_option, json_option, restart_option, scheduler_option
from snellen.cli.output import note, print_outcome, progress
from snellen.core.context import Context
from snellen.core.errors import counted
from snellen.core.workers import Workers

_subset_option = click.option("--subset", type=SUBSET, help="Which subset, if ROOT holds both.")


@click.command()
@click.argument("root")
@click.argument("detector")
@click.option("-o", "--output", type=PATH, required=True, metavar="SUBSET.zip", help="The zip.")
@click.option(
    "--params", type=float, required=True, metavar="MILLIONS", help="The model's parameter count."
)
@click.option(
    "--score-threshold",
    default=0.5,
    show_default=True,
    metavar="X",
    help="Answer with the detections that reach this score.",
)
@click.option("--keypoints", metavar="RESULTS", help="A pose model's, for the keypoint task.")
@click.option("--listing", metavar="FILE", help="The COCO file whose ids the results use.")
@task_option
@_subset_option
@model_options
@restart_option
@jobs_option
@scheduler_option
@json_option
def detect(jobs: int | None, scheduler: str | None, as_json: bool, **given: Any) -> None:
    """Answer localization, segmentation and keypoint samples with a detector.

    ROOT holds the exam's public samples and images. DETECTOR is a model that `snellen run
    detector` takes, or its COCO results on those images.
    """
    from snellen.api.grit_detector import GritDetectJob

    context = Context(workers=Workers(jobs, scheduler), progress=progress)
    sizes, output = GritDetectJob(**given).execute(context, note), given["output"]
    parts = ", ".join(counted(size, f"{name} prediction") for name, size in sizes.items())
    summary = {"file": output, "predictions": sizes}
    print_outcome(summary, [f"Wrote {output}: {parts}."], context.warnings, as_json)


@click.command()
@click.argument("root")
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE.json", help="The listing.")
@task_option
@_subset_option
@json_option
def images(
    root: str, output: Path, tasks: Sequence[str], subset: str | None, as_json: bool
) -> None:
    """List an exam's images as a COCO file, to run a detector on them in any framework."""
    from snellen.api.grit_detector import list_images

    listed = list_images(root, subset, tasks, output)
    summary = {"file": output, "images": len(listed.image_ids), "folder": listed.image_root}
    line = f"Wrote {output}: {counted(len(listed.image_ids), 'image')} under {listed.image_root}."
    print_outcome(summary, [line], [], as_json)
