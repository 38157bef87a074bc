"""``snellen grit pack`` and ``snellen grit show``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import click

from snellen.cli.grit_options import SUBSET, task_option
from snellen.cli.options import PATH, json_option
from snellen.cli.output import print_outcome
from snellen.core.errors import counted
from snellen.core.source import Source


@click.command()
@click.argument("pred", nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="SUBSET.zip", help="The zip.")
@click.option("--params", type=float, metavar="MILLIONS", help="The model's parameter count.")
@click.option("--subset", type=SUBSET, help="Which subset.  [default: the zip's name]")
@click.option("--samples", metavar="ROOT", help="Also check the ids against these public samples.")
@json_option
def pack(
    pred: Sequence[str],
    output: Path,
    params: float | None,
    subset: str | None,
    samples: str | None,
    as_json: bool,
) -> None:
    """Check prediction files, and make a submission zip of them.

    PRED is a folder or a zip of task files, or files with a task in their name, as JSON or JSON
    Lines. Normal maps are looked for in normals/ beside them.
    """
    from snellen.benchmarks.grit import writer
    from snellen.core.context import Context
    from snellen.formats.atomic import check_output

    check_output(output, pred)
    context, sources = Context(), [Source.of(path, "predictions") for path in pred]
    public = Source.of(samples, "samples") if samples else None
    submission = writer.pack(output, sources, public, subset, params, context)
    sizes = {name: len(task.ids) for name, task in submission.tasks.items()}
    parts = ", ".join(counted(size, f"{name} prediction") for name, size in sizes.items())
    summary = {"file": output, "predictions": sizes}
    print_outcome(summary, [f"Wrote {output}: {parts}."], context.warnings, as_json)


@click.command()
@click.argument("truth")
@click.argument("pred", nargs=-1)
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="For the PNGs.")
@task_option
@click.option("--id", "ids", multiple=True, metavar="ID", help="This sample. May be repeated.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    default=4,
    show_default=True,
    help="Samples of each task.",
)
@click.option("--subset", type=SUBSET, help="Which subset to use, if TRUTH holds both.")
@click.option("--normals", metavar="FOLDER", help="The true maps, if not normals/ in TRUTH.")
@json_option
def show(
    truth: str,
    pred: Sequence[str],
    output: Path,
    tasks: Sequence[str],
    ids: Sequence[str],
    limit: int,
    subset: str | None,
    normals: str | None,
    as_json: bool,
) -> None:
    """Draw each sample's input, truth and prediction side by side.

    TRUTH is a truth with its images, or the public download, which has no truth to draw. PRED
    may be left out, and need not answer every sample.
    """
    from snellen.benchmarks.grit.options import GritOptions
    from snellen.benchmarks.grit.show import Choice, panels
    from snellen.core.context import Context
    from snellen.formats.atomic import write_bytes
    from snellen.formats.images import encode_image
    from snellen.render.pictures import draw, side_by_side

    context, files = Context(), {}
    options = GritOptions.parse({"subset": subset, "normals": normals})
    root, sources = Source.of(truth, "truth"), [Source.of(path, "predictions") for path in pred]
    chosen = panels(root, sources, Choice(tasks, ids, limit), options, context)
    for number, (sample, parts) in enumerate(chosen, 1):
        stem = re.sub(r"[^\w-]+", "_", sample.example_id, flags=re.ASCII)[:100]
        path = output / f"{number:03}_{sample.task}_{stem}.png"
        sheet = side_by_side([(draw(part.image, part.shapes), part.caption) for part in parts])
        write_bytes(path, encode_image(sheet, path.name), durable=False)
        files[f"{sample.task}/{sample.example_id}"] = path
    print_outcome({"files": files}, map(str, files.values()), context.warnings, as_json)
