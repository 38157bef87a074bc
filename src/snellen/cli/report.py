"""``snellen report``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from snellen.cli.options import (
    PATH,
    json_option,
    link_images_option,
    pictures_option,
    resamples_option,
    seed_option,
)
from snellen.cli.output import print_outcome, progress


@click.command("report")
@click.argument("results", nargs=-1, required=True, metavar="RESULT...")
@click.option(
    "-o", "--output", type=PATH, default="report.html", show_default=True, help="The HTML file."
)
@click.option(
    "--images",
    multiple=True,
    metavar="[BENCHMARK=]FOLDER",
    help="Where the images are, to draw the samples on. May be repeated.",
)
@pictures_option
@link_images_option
@click.option(
    "--score-threshold",
    type=float,
    metavar="X",
    help="The score at which the page opens.  [default: the results' own; else 0.5 for detectors]",
)
@click.option("--plots", type=PATH, metavar="FOLDER", help="Also save every plot there, as SVG.")
@click.option("--title", default="", help="The heading.  [default: the models' names]")
@click.option("--note", default="", help="A line to stand under the heading.")
@resamples_option
@seed_option
@json_option
def command(
    results: Sequence[str],
    output: Path,
    images: Sequence[str],
    pictures: str | None,
    link_images: bool,
    score_threshold: float | None,
    plots: Path | None,
    title: str,
    note: str,
    resamples: int,
    seed: int,
    as_json: bool,
) -> None:
    """Write one offline HTML report.

    Each RESULT is a file from `snellen score ... -o RESULT`. Results of one benchmark, truth and
    protocol are compared with the first of them; the others get sections of their own.
    """
    from snellen.analysis.resampling import Bootstrap
    from snellen.api.report import ReportOptions, write_report
    from snellen.core.context import Context

    context = Context(progress=progress)
    bootstrap = Bootstrap(resamples, seed, progress=progress)
    folders = _by_benchmark(images)
    options = ReportOptions(folders, plots, title, note, score_threshold, pictures, link_images)
    found = write_report(results, output, options, bootstrap, context)
    warnings = [*(one for section in found for one in section.warnings), *context.warnings]
    saved = f", and its plots in {plots}" if plots else ""
    print_outcome({"report": str(output)}, [f"Wrote {output}{saved}."], warnings, as_json)


def _by_benchmark(images: Sequence[str]) -> dict[str, list[str]]:
    """Sort the values of --images. A folder may itself have = in its name."""
    from snellen.api.registry import benchmark_names
    from snellen.api.report import ANY_BENCHMARK

    folders: dict[str, list[str]] = {}
    for value in images:
        name, _, folder = value.partition("=")
        if not folder or name not in benchmark_names():
            name, folder = ANY_BENCHMARK, value
        folders.setdefault(name, []).append(folder)
    return folders
