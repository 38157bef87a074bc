"""``snellen tflite preprocess``: the flags and the output of `preprocess_coco_minival`."""

from __future__ import annotations

from pathlib import Path

import click

from snellen.cli.options import PATH
from snellen.cli.output import print_blocks, print_warnings, progress
from snellen.core.errors import counted
from snellen.core.source import Source


@click.command(
    "preprocess",
    short_help="Prepare images and ground truth for run-eval.",
    context_settings={"token_normalize_func": lambda x: x.replace("-", "_")},
)
@click.option("--images_folder", required=True, type=PATH, help="Holds each image's file_name.")
@click.option("--instances_file", required=True, metavar="FILE", help="COCO instances JSON.")
@click.option("--output_folder", required=True, type=PATH, help="Gets images/ and ground_truth.pb.")
@click.option("--allowlist_file", "--whitelist_file", metavar="FILE", help="An image id a line.")
@click.option("--num_images", default=0, metavar="N", help="Keep the N smallest ids; 0 keeps all.")
@click.option("--keep_empty_images", is_flag=True, help="Keep images that have no annotation.")
def command(
    images_folder: Path,
    instances_file: str,
    output_folder: Path,
    allowlist_file: str | None,
    num_images: int,
    keep_empty_images: bool,
) -> None:
    """Turn COCO annotations into the folder and the ground truth that run-eval reads."""
    from snellen.benchmarks.coco.tflite import prepare
    from snellen.core.context import Context
    from snellen.datasets.coco import read_dataset
    from snellen.runners.detection.export import choose_images, export, read_allowlist

    context = Context(progress=progress)
    allowed = read_allowlist(Source.of(allowlist_file, "allowlist")) if allowlist_file else None
    dataset = read_dataset(Source.of(instances_file, "instances"))
    context.warnings += dataset.notices
    chosen = choose_images(dataset, allowed, num_images, keep_empty_images, context)
    truth = prepare(chosen, keep_empty=True)
    if dropped := len(chosen.objects) - len(truth.class_id):
        message = (
            f"Left out {counted(dropped, 'box', 'boxes')} past an image's right or bottom edge."
        )
        context.warn("objects_past_edge", message)
    proto = export(truth, chosen.file_names, images_folder, output_folder, context)
    wrote = (
        f"{counted(len(truth.names), 'image')} and {counted(len(truth.class_id), 'box', 'boxes')}"
    )
    print_blocks([f"Wrote {wrote}: {output_folder / 'images'}, {proto}"])
    print_warnings(context.warnings)
