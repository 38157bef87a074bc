"""``snellen run tflite``: its options. The work is in `run_tflite_job`."""

from __future__ import annotations

import math
import re
from typing import Any

import click

from snellen.cli.options import PATH, jobs_option, json_option, restart_option, scheduler_option

_RESIZE = ("original", "half-pixel", "bilinear", "bicubic", "area", "nearest")
_HEADS = ("ssd", "yolov8", "yolov5", "yolo-nms")


def _per_channel(
    ctx: click.Context, option: click.Parameter, text: str | None
) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise click.BadParameter("give one number, or three with commas between them")
    if option.name == "std" and min(values) <= 0:
        raise click.BadParameter("it must be above 0")
    return values


def _fraction(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # unlike click's range, this refuses NaN
        raise click.BadParameter("it must lie between 0 and 1")
    return value


def _size(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"([1-9]\d{0,3})(?:x([1-9]\d{0,3}))?", text, re.ASCII)
    if found is None:
        raise click.BadParameter("write it as 640 or 640x480")
    return int(found[1]), int(found[2] or found[1])


def _words(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(map(str.strip, text.split(",")))


@click.command("tflite")
@click.argument("model", type=PATH)
@click.argument("images", type=PATH)
@click.option("--labels", metavar="FILE", help="Class names.  [default: those in the model]")
@click.option(
    "--truth", metavar="FILE", help="COCO JSON or a ground-truth proto, to score against."
)
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="RESULTS.json", help="Write results here."
)
@click.option("--protocol", type=click.Choice(["coco", "tflite"]), help="Print only this score.")
@click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    default=1,
    metavar="N",
    show_default=True,
    help="Of the interpreter.",
)
@click.option(
    "--delegate",
    "delegates",
    multiple=True,
    metavar="NAME",
    help="xnnpack, none, reference or a library's path. May be repeated.  [default: xnnpack]",
)
@click.option("--delegate-options", default="", metavar="K:V;K:V", help="For a delegate library.")
@click.option(
    "--warmup",
    type=click.IntRange(0),
    default=3,
    metavar="N",
    show_default=True,
    help="Untimed runs.",
)
@click.option(
    "--resize",
    type=click.Choice(_RESIZE),
    help="How to scale images.  [default: original; for YOLO, bilinear]",
)
@click.option(
    "--letterbox/--stretch",
    default=None,
    help="Pad images to keep their shape, or not.  [default: stretch; for YOLO, letterbox]",
)
@click.option("--mean", callback=_per_channel, metavar="X[,X,X]", help="Subtract from pixels.")
@click.option("--std", callback=_per_channel, metavar="X[,X,X]", help="Then divide by this.")
@click.option("--bgr", is_flag=True, help="Feed blue first.")
@click.option("--input-size", callback=_size, metavar="WxH", help="If the model leaves it open.")
@click.option(
    "--head",
    type=click.Choice(_HEADS),
    help="How to decode.  [default: recognised from the outputs]",
)
@click.option(
    "--outputs", callback=_words, metavar="ROLES", help="An SSD's, as scores,boxes,count,classes."
)
@click.option("--pixel-boxes", is_flag=True, help="An SSD's boxes are in pixels of its input.")
@click.option("--class-offset", type=click.IntRange(0), metavar="N", help="Label line of class 0.")
@click.option(
    "--min-score",
    type=float,
    callback=_fraction,
    metavar="X",
    help="Drop lower scores.  [default: none; for YOLO, 0.01]",
)
@click.option(
    "--nms-iou",
    type=float,
    callback=_fraction,
    metavar="X",
    help="For a raw YOLO head.  [default: 0.7]",
)
@click.option(
    "--max-detections",
    type=click.IntRange(1),
    metavar="N",
    help="Kept in each image.  [default: all; for YOLO, 100]",
)
@restart_option
@jobs_option
@scheduler_option
@json_option
def command(**given: Any) -> None:
    """Run a .tflite detector on a folder of images, and write COCO results.

    The model's hash, the runtime and the latencies go beside them, in RESULTS.json.run. If the
    run is interrupted, the same command resumes it.
    """
    from snellen.cli.run_tflite_job import Job

    Job(**given).execute()
