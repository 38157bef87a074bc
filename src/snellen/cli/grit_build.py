"""``snellen grit build``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from snellen.cli.grit_options import SUBSET, listed, task_option
from snellen.cli.options import PATH, jobs_option, json_option
from snellen.cli.output import print_outcome, progress
from snellen.core.source import Source
from snellen.core.views import Cell, Column, Table

if TYPE_CHECKING:
    from snellen.benchmarks.grit.build.plan import Given, Kind

# Each kind of data set: the paths that it takes, and what it gives.
_KINDS: Mapping[Kind, tuple[str, str]] = {
    "instances": ("FILE IMAGES", "COCO instances: categorization, localization, segmentation."),
    "keypoints": ("FILE IMAGES", "COCO person keypoints."),
    "vqa": ("QUESTIONS ANNOTATIONS IMAGES", "VQAv2."),
    "refcoco": ("REFS INSTANCES IMAGES", "RefCOCO, RefCOCO+ or RefCOCOg."),
    "normals": ("MAPS IMAGES", "A folder of normal maps, named as their input images are."),
}
_DATA_OPTIONS: list[click.Parameter] = [
    click.Option(
        [flag], type=PATH, nargs=len(paths.split()), multiple=True, metavar=paths, help=say
    )
    for kind, (paths, text) in _KINDS.items()
    for flag, say in ((f"--{kind}", text), (f"--new-{kind}", "The same, as a new source."))
]


@click.command(params=_DATA_OPTIONS, context_settings={"show_default": True})
@click.argument("out", type=PATH)
@task_option
@click.option("--subset", type=SUBSET, default="ablation", help="The name of the subset.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="For every choice."
)
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="Samples of each task from each data set."
)
@click.option(
    "--absent",
    type=click.IntRange(0),
    metavar="N",
    default=1,
    help="Categories to seek in vain in each image.",
)
@click.option(
    "--twins",
    type=click.IntRange(0),
    metavar="N",
    default=385,
    help="Distorted twins a task, one an image.",
)
@click.option(
    "--distortion",
    "distortions",
    multiple=True,
    metavar="NAME",
    help="Only this family (noise, blur, photometric, digital) or kind of distortion.",
)
@click.option(
    "--new-concept",
    "new_concepts",
    multiple=True,
    metavar="NAME",
    help="A concept that the model was not trained on.  [default: each category that only new "
    "sources have]",
)
@click.option("--lemma-groups", metavar="FILE", help="More lemmas, each with its concept groups.")
@click.option(
    "--refcoco-split", "refcoco_splits", multiple=True, metavar="NAME", help="If not all but train."
)
@click.option("--skip-missing", is_flag=True, help="Leave out samples whose image is not there.")
@jobs_option
@json_option
def build(out: Path, jobs: int | None, as_json: bool, **choices: Any) -> None:
    """Make a GRIT-style exam from your own data, in the new folder OUT.

    Each data set is a source that the model was trained on (--instances and so on) or a new one
    (--new-instances and so on), and each option may be repeated. OUT is the truth to score
    against. Only OUT/public may be handed out.
    """
    from snellen.benchmarks.grit.build import exam
    from snellen.benchmarks.grit.build.plan import Plan
    from snellen.core.context import Context
    from snellen.core.workers import Workers

    given = _take_data_sets(choices)
    for name in ("distortions", "new_concepts", "refcoco_splits"):
        choices[name] = listed(choices[name])
    if choices["lemma_groups"]:
        choices["lemma_groups"] = Source.of(choices["lemma_groups"], "lemma groups")
    plan = Plan(**{name: value for name, value in choices.items() if value not in ([], None)})
    context = Context(workers=Workers(jobs), progress=progress)
    counts = {task: _count(rows) for task, rows in exam.build(out, given, plan, context).items()}
    print_outcome(
        {"truth": out, "samples": counts}, [_table(out, counts)], context.warnings, as_json
    )


def _take_data_sets(choices: dict[str, Any]) -> list[Given]:
    from snellen.benchmarks.grit.build.plan import Given

    given = [
        Given(kind, labels, images, new)
        for new in (False, True)
        for kind in _KINDS
        for *labels, images in choices.pop(f"new_{kind}" if new else kind)
    ]
    if not given:
        raise click.UsageError("Give at least one data set, such as --instances FILE IMAGES.")
    return given


def _count(records: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    plain = [record["meta"] for record in records if not record["meta"]["is_distorted"]]
    new = sum(meta["is_new_source"] for meta in plain)
    return {
        "same_source": len(plain) - new,
        "new_source": new,
        "new_concept": sum(meta["has_new_concept"] for meta in plain),
        "distorted": len(records) - len(plain),
    }


def _table(out: Path, counts: Mapping[str, Mapping[str, int]]) -> Table:
    titles = ("Task", "Same source", "New source", "New concept", "Distorted")
    rows: list[list[Cell]] = [[task, *count.values()] for task, count in counts.items()]
    note = f"Score against {out}. Hand out only {out / 'public'}."
    return Table("Samples", list(map(Column, titles)), rows, note)
