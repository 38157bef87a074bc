"""``snellen tflite run-eval``: the original's flags, standard output and output file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.output import print_warnings
from snellen.cli.tflite_flags import FLAGS, Flags, parse_flags
from snellen.core.errors import InputError, SnellenError
from snellen.core.source import Source

if TYPE_CHECKING:
    from snellen.core.context import Context
    from snellen.datasets.tflite_boxes import TfliteBoxes
    from snellen.runners.detection.classes import Classes
    from snellen.runners.detection.detector import Detector, Outcome

_PROGRESS_FROM = 200  # images
_METAVARS = {str: "TEXT", int: "N", bool: "BOOL"}
_INPUTS = ("model_file", "model_output_labels", "ground_truth_proto", "ground_truth_labels")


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
    from snellen.core.context import Context
    from snellen.render.cells import printable

    context = Context()
    try:
        _evaluate(parse_flags(words, context), context)
    except SnellenError as error:
        click.echo("\n".join(f"ERROR: {printable(str(one))}" for one in error.faults), err=True)
        ctx.exit(error.exit_status)
    finally:
        print_warnings(context.warnings)


def _evaluate(flags: Flags, context: Context) -> None:
    from snellen.datasets.tflite_proto import encode_metrics, read_ground_truth
    from snellen.formats.atomic import check_output, write_bytes
    from snellen.runners.detection.catalogue import unmatched
    from snellen.runners.detection.images import list_images

    if output := flags.text("output_file_path"):
        check_output(Path(output), filter(None, map(flags.text, _INPUTS)))
    detector = _load(flags)
    context.warnings += detector.model.notices
    folder = Path(flags.required("ground_truth_images_path"))
    names = list_images(folder, context)
    proto = flags.text("ground_truth_proto")
    truth = read_ground_truth(Source.of(proto, "truth")) if proto else None
    if not names or (truth and set(names).isdisjoint(truth.names)):
        raise unmatched(folder, names, truth.names if truth else ())
    classes = _classes(flags, truth, context)
    outcomes = _run(detector, folder, names, classes, debug=bool(flags.given.get("debug_mode")))
    preprocessing = [one.preprocessing_us for one in outcomes.values()]
    inference = [one.inference_us for one in outcomes.values()]
    if truth is None:
        click.echo("WARN: No ground truth was given, so mAP has no meaning and is left out.")
    ap, mean_ap = _score(proto, truth, outcomes, classes, context) if truth else (None, None)
    _print_summary(preprocessing, inference, ap or {}, mean_ap)
    if output:
        write_bytes(Path(output), encode_metrics(preprocessing, inference, ap, mean_ap))


def _load(flags: Flags) -> Detector:
    from snellen.runners.backends.litert import Runtime
    from snellen.runners.detection.detector import Detector, Settings
    from snellen.runners.detection.heads import Decoding

    runtime = Runtime(Path(flags.required("model_file")), flags.threads, flags.delegates())
    roles = flags.text("outputs")
    decoding = Decoding("ssd", tuple(roles.split(",")) if roles else None)
    return Detector(Settings(runtime, decoding=decoding, warmup=flags.number("warmup_runs", 3, 0)))


def _classes(flags: Flags, truth: TfliteBoxes | None, context: Context) -> Classes:
    from snellen.runners.detection.classes import by_labels, by_offset
    from snellen.runners.detection.labels import count_lines, read_labels

    source = Source.of(flags.required("model_output_labels"), "labels")
    offset = flags.number("class_offset", 1, least=0)
    if flags.text("ground_truth_labels"):
        own, source = read_labels(source), Source.of(flags.text("ground_truth_labels"), "labels")
        theirs = read_labels(source)
        categories = {line: theirs.lines[line] for line in theirs.named}
        classes, lines = by_labels(own, None, offset, categories, context), len(theirs.lines)
    else:
        lines = count_lines(source)
        classes = by_offset(source.name, lines, offset)
    if truth and len(ids := truth.class_id[(truth.class_id < 0) | (truth.class_id >= lines)]):
        problem = f"covers class ids 0 to {lines - 1}, but the ground truth has {ids[0]}"
        fix = "give a line for every id, from 0 (COCO's file has 91, with ??? for the unused ones)"
        raise InputError(source, "", problem, fix, code="bad_labels")
    return classes


def _run(
    detector: Detector, folder: Path, names: Sequence[str], classes: Classes, *, debug: bool
) -> dict[str, Outcome]:
    from snellen.datasets.tflite_debug import format_image
    from snellen.render.cells import printable

    outcomes = {}
    for done, name in enumerate(names):
        if len(names) >= _PROGRESS_FROM and done % (len(names) // 100) == 0:
            click.echo(f"INFO: Finished: {100 * done // len(names)}%")
        outcomes[name] = outcome = detector.detect(detector.prepare(folder / name))
        classes.check(name, outcome.detections)
        if debug:
            found = classes.apply(outcome.detections)
            click.echo(
                format_image(printable(name), found.index, found.corners, found.score), nl=False
            )
    return outcomes


def _score(
    proto: str,
    truth: TfliteBoxes,
    outcomes: Mapping[str, Outcome],
    classes: Classes,
    context: Context,
) -> tuple[dict[float, float], float | None]:
    """The AP at each IoU threshold, and the mAP. Neither is defined if no class counts."""
    import numpy as np

    from snellen.api.pipeline import evaluate
    from snellen.api.registry import find_benchmark
    from snellen.runners.detection.results import as_tflite_boxes

    rules = find_benchmark("coco")
    found = Source("the model's detections", value=as_tflite_boxes(outcomes, classes))
    options = rules.options.parse({"protocol": "tflite"})
    metrics = evaluate(rules, Source(proto, value=truth), [found], options, context).metrics
    thresholds = 0.5 + np.arange(10, dtype=np.float32) * np.float32(0.05)
    by_threshold = {one: metrics[f"AP{100 * one:.0f}"] for one in thresholds.tolist()}
    return {one: ap for one, ap in by_threshold.items() if ap is not None}, metrics["mAP"]


def _print_summary(
    preprocessing_us: Sequence[int],
    inference_us: Sequence[int],
    ap_by_threshold: Mapping[float, float],
    mean_ap: float | None,
) -> None:
    from statistics import fmean, pstdev

    lines = [f"Num evaluation runs: {len(inference_us)}"]
    for stage, times in (("Preprocessing", preprocessing_us), ("Inference", inference_us)):
        lines.append(f"{stage} latency: avg={fmean(times):g}(us), std_dev={int(pstdev(times))}(us)")
    for threshold, ap in ap_by_threshold.items():
        lines.append(f"Average Precision [IOU Threshold={threshold:g}]: {ap:g}")
    if mean_ap is not None:
        lines.append(f"Overall mAP: {mean_ap:g}")
    click.echo("\n".join(f"INFO: {line}" for line in lines))
