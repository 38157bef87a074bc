"""``snellen tflite preprocess``: the flags and the output of `preprocess_coco_minival`."""

from __future__ import annotations

from typing import Any

import click

from snellen.cli.options import PATH
from snellen.cli.output import print_blocks, print_warnings, progress
from snellen.core.context import Context
from snellen.core.errors import counted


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
def command(**flags: Any) -> None:
    """Turn COCO annotations into the folder and the ground truth that run-eval reads."""
    from snellen.api.tflite import preprocess

    context = Context(progress=progress)
    truth, proto = preprocess(context, **flags)
    images, boxes = counted(len(truth.names), "image"), counted(len(truth.class_id), "box", "boxes")
    print_blocks([f"Wrote {images} and {boxes}: {proto.with_name('images')}, {proto}"])
    print_warnings(context.warnings)
