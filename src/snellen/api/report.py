"""`report` for Python, and the work that the command line shares with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from snellen.analysis.findings import Findings, investigate
from snellen.analysis.resampling import RESAMPLES, Bootstrap
from snellen.api.registry import find_benchmark
from snellen.api.saved import ResultOrPath, open_results
from snellen.api.scoring import issue
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.formats.atomic import check_output, write_text
from snellen.formats.guard import guarded
from snellen.formats.image_folders import ImageFolders
from snellen.render.html.page import build_page

Place: TypeAlias = str | os.PathLike[str]
Places: TypeAlias = Place | Sequence[Place]
Images: TypeAlias = Places | Mapping[str, Places] | None

ANY_BENCHMARK = ""


def report(
    results: ResultOrPath | Iterable[ResultOrPath],
    path: Place = "report.html",
    *,
    images: Images = None,
    plots: Place | None = None,
    title: str = "",
    note: str = "",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Path:
    """Write one offline HTML file about results, or saved results, and return its path.

    Those that can be compared are, each against the first. `images` is the folder of the
    benchmark's images, several folders, or a mapping from a benchmark's name to its own.
    `plots` is a folder in which to save every plot as SVG. `note` stands under the title.

    Images that are missing or damaged are left out, with a `SnellenWarning`.
    """
    context = Context()
    bootstrap = Bootstrap(resamples, seed)
    write_report(results, Path(path), images, plots, bootstrap, context, title=title, note=note)
    issue(context.warnings)
    return Path(path)


@guarded()
def write_report(
    results: ResultOrPath | Iterable[ResultOrPath],
    path: Path,
    images: Images,
    plots: Place | None,
    bootstrap: Bootstrap,
    context: Context,
    *,
    title: str = "",
    note: str = "",
) -> list[Findings]:
    """Check every path before the work begins, write the report, and return what it found."""
    given = [results] if isinstance(results, Scorecard | str | os.PathLike) else list(results)
    if not given:
        raise InputError("", "", "there is no result to report", "give one or more", code="usage")
    check_output(path, [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)])
    if plots is not None:
        check_output(Path(plots, "plot.svg"))
    folders = _image_folders(images)
    findings = investigate(open_results(given), bootstrap)
    page = build_page(findings, folders, context, title=title, note=note)
    write_text(path, page.html)
    if plots is not None:
        for name, plot in page.plots.items():
            write_text(Path(plots, f"{name}.svg"), plot + "\n")
    return findings


def _image_folders(images: Images) -> Callable[[str], ImageFolders]:
    """Each benchmark's folders: its own if it has any, or else those given for all."""
    named = images if isinstance(images, Mapping) else {ANY_BENCHMARK: images or ()}
    folders = {
        name and find_benchmark(name).name: ImageFolders(
            [Path(places)] if isinstance(places, str | os.PathLike) else list(map(Path, places))
        )
        for name, places in named.items()
    }
    return lambda benchmark: folders.get(benchmark) or folders.get(ANY_BENCHMARK, ImageFolders([]))
