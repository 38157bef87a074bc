"""``snellen grit download`` and ``snellen grit distort``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from snellen.cli.grit_options import listed, subsets_option, task_option
from snellen.cli.options import PATH, jobs_option, json_option, scheduler_option
from snellen.cli.output import (
    note,
    print_blocks,
    print_faults,
    print_json,
    print_outcome,
    progress,
)
from snellen.core.errors import bad_option, counted, shown, some

if TYPE_CHECKING:
    from snellen.benchmarks.grit.download import Report


@click.command()
@click.argument("folder", type=PATH)
@click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="NAME",
    help="Only this source: samples, distortions, coco, construction, blended_mvs, dtu, refclef, "
    "nyuv2, open_images, visual_genome or scannet. Repeat it, or use commas, for several.",
)
@task_option
@subsets_option
@click.option(
    "--url",
    "urls",
    multiple=True,
    metavar="NAME=URL",
    help="Fetch one source from this URL or local path. COCO's two archives are named "
    "coco_test2015 and coco_train2014.",
)
@click.option(
    "--mirror",
    metavar="URL",
    help="Fetch all from under this URL or folder: archives by their usual file names, and single "
    "images from open_images/ and visual_genome/.",
)
@click.option("--keep-archives", is_flag=True, help="Keep them, in GRIT/.downloads, once unpacked.")
@click.option(
    "--retries",
    type=click.IntRange(0),
    metavar="N",
    default=4,
    show_default=True,
    help="After a setback.",
)
@json_option
def download(
    folder: Path,
    sources: Sequence[str],
    tasks: Sequence[str],
    subsets: Sequence[str],
    urls: Sequence[str],
    mirror: str | None,
    keep_archives: bool,
    retries: int,
    as_json: bool,
) -> None:
    """Fetch the samples, delta maps and images into FOLDER/GRIT.

    The samples always come first, and then what they need. Run it again to go on after a break.
    It exits with 4 if anything could not be fetched.
    """
    from snellen.benchmarks.grit import download as fetching
    from snellen.benchmarks.grit.hosts import SOURCES, locations
    from snellen.clients.download import open_downloader
    from snellen.core.context import Context

    chosen = listed(sources)
    if unknown := [name for name in chosen if name not in SOURCES]:
        problem, fix = f"cannot be {shown(unknown[0])}", f"use one of {', '.join(SOURCES)}"
        raise bad_option("--source", problem, fix)
    if not all(all(url.partition("=")) for url in urls):
        raise bad_option("--url", "needs a name", "write NAME=URL")
    places = locations(mirror, dict(url.split("=", 1) for url in urls))
    request = fetching.Selection(places, chosen, tasks, subsets, keep_archives)
    with open_downloader(retries) as downloader:
        report = fetching.download(folder, request, downloader, Context(progress=progress))
    _print_report(report, as_json)
    if report.failures:
        click.get_current_context().exit(max(error.exit_status for error in report.failures))


def _print_report(report: Report, as_json: bool) -> None:
    from snellen.benchmarks.grit.download import MISSING_LIST
    from snellen.benchmarks.grit.hosts import SCANNET_STEPS
    from snellen.core.views import Cell, Column, Table

    missing = [image for images in report.missing.values() for image in images]
    faults = [fault for error in report.failures for fault in error.faults]
    if as_json:
        errors = [{"code": fault.code, "message": str(fault)} for fault in faults]
        summary = {"root": report.root, "missing": missing, "undistorted": report.undistorted}
        print_json(summary | ({"errors": errors} if errors else {}))
    else:
        rows: list[list[Cell]] = [
            [name, len(report.needed[name]), len(images), some(images, 3)]
            for name, images in report.missing.items()
        ]
        columns = list(map(Column, ("Source", "Images", "Missing", "Such as")))
        print_blocks([Table(f"GRIT in {report.root}", columns, rows)])
    print_faults(faults, as_json=False)
    if missing:
        note(f"{counted(len(missing), 'image')} missing, listed in {report.root / MISSING_LIST}")
    if report.missing.get("scannet"):
        note(SCANNET_STEPS)
    if report.undistorted:
        count = counted(report.undistorted, "distorted image")
        note(f"{count} still to make: snellen grit distort {report.root}")


@click.command()
@click.argument("root", type=PATH)
@task_option
@subsets_option
@click.option("--clip", is_flag=True, help="Stop at 0 and 255, where a signed delta would wrap.")
@click.option("--png", is_flag=True, help="Store PNG data under the same names: no second loss.")
@click.option("--force", is_flag=True, help="Make again the images that are already there.")
@jobs_option
@scheduler_option
@json_option
def distort(
    root: Path,
    tasks: Sequence[str],
    subsets: Sequence[str],
    clip: bool,
    png: bool,
    force: bool,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Make the distorted images from the official delta maps.

    ROOT holds samples/, images/ and distortions/. Images that are there are kept, so a run that
    was stopped goes on. With --clip or --png the images are not the official ones.
    """
    from snellen.benchmarks.grit import distort as deltas
    from snellen.core.context import Context
    from snellen.core.workers import Workers

    context = Context(workers=Workers(jobs, scheduler), progress=progress)
    tally = deltas.distort(root, subsets, tasks, deltas.Manner(clip, png, force), context)
    line = f"Wrote {counted(tally.written, 'image')}; {tally.kept:,} already there."
    print_outcome(tally._asdict(), [line], context.warnings, as_json)
