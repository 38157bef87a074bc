"""``snellen tflite run-eval``: the original's flags, standard output and output file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, pstdev

import click

from snellen.api.tflite import RunEvalJob
from snellen.cli.output import print_warnings
from snellen.cli.tflite_flags import FLAGS, Flags, parse_flags
from snellen.core.context import Context
from snellen.core.errors import SnellenError
from snellen.datasets.tflite_debug import format_image
from snellen.render.cells import printable
from snellen.runners.backends.base import Runtime
from snellen.runners.detection.heads import ImageDetections
from snellen.runners.detection.options import DetectorOptions

_PROGRESS_FROM = 200  # images
_METAVARS = {str: "TEXT", int: "N", bool: "BOOL"}


class _RunEval(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Flags"):
            formatter.write_dl(
                [(f"--{name}={_METAVARS[kind]}", text) for name, (kind, text) in FLAGS.items()]
            )


@click.command(
    "run-eval",
    cls=_RunEval,
    options_metavar="",
    short_help="Run, time and score a detector, as run_eval does.",
    no_args_is_help=True,
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="--FLAG=VALUE...")
@click.pass_context
def command(ctx: click.Context, words: Sequence[str]) -> None:
    """Run a detector on a folder, time it and score it, as TFLite's run_eval does.

    Images go through one at a time, so that nothing disturbs the latencies. The original's other
    delegate flags are understood too: a delegate that is not available is refused.
    """
    context = Context()
    try:
        _evaluate(parse_flags(words, context), context)
    except SnellenError as error:
        click.echo("\n".join(f"ERROR: {printable(str(one))}" for one in error.faults), err=True)
        ctx.exit(error.exit_status)
    finally:
        print_warnings(context.warnings)


def _evaluate(flags: Flags, context: Context) -> None:
    def watch(name: str, place: int, total: int, found: ImageDetections) -> None:
        if total >= _PROGRESS_FROM and place % (total // 100) == 0:
            click.echo(f"INFO: Finished: {100 * place // total}%")
        if flags.given.get("debug_mode"):
            text = format_image(printable(name), found.index, found.corners, found.score)
            click.echo(text, nl=False)

    options = DetectorOptions(
        head="ssd",
        outputs=tuple(flags.text("outputs").split(",")) if flags.text("outputs") else None,
        warmup=flags.number("warmup_runs", 3, least=0),
        class_offset=flags.number("class_offset", 1, least=0),
    )
    job = RunEvalJob(
        Runtime(Path(flags.required("model_file")), flags.threads, flags.delegates()),
        options,
        flags.required("model_output_labels"),
        Path(flags.required("ground_truth_images_path")),
        *map(flags.text, ("ground_truth_proto", "ground_truth_labels", "output_file_path")),
    )
    preprocessing_us, inference_us, ap_by_threshold, mean_ap = job.execute(context, watch)
    if not job.proto:
        click.echo("WARN: No ground truth was given, so mAP has no meaning and is left out.")
    lines = [f"Num evaluation runs: {len(inference_us)}"]
    for stage, times in (("Preprocessing", preprocessing_us), ("Inference", inference_us)):
        lines.append(f"{stage} latency: avg={fmean(times):g}(us), std_dev={int(pstdev(times))}(us)")
    for threshold, ap in (ap_by_threshold or {}).items():
        lines.append(f"Average Precision [IOU Threshold={threshold:g}]: {ap:g}")
    if mean_ap is not None:
        lines.append(f"Overall mAP: {mean_ap:g}")
    click.echo("\n".join(f"INFO: {line}" for line in lines))
