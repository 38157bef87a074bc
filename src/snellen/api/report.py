"""`report` for Python, and the work that the command line and a sign-off share with it."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias

from snellen.analysis.comparison import PairedComparison
from snellen.analysis.findings import Findings, Ruling, analyse, investigate, named_apart
from snellen.analysis.resampling import STANDARD, Bootstrap
from snellen.api.registry import find_benchmark
from snellen.api.saved import ResultOrPath, open_results
from snellen.api.scoring import issue
from snellen.core.batches import RESAMPLES
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, shown
from snellen.formats.atomic import check_output, write_text
from snellen.formats.guard import guarded
from snellen.formats.image_folders import ImageFolders, can_hold_images
from snellen.render.cells import without_folders
from snellen.render.html.album import Album
from snellen.render.html.page import build_page

Place: TypeAlias = str | os.PathLike[str]
Places: TypeAlias = Place | Sequence[Place]
Images: TypeAlias = Places | Mapping[str, Places] | None

ANY_BENCHMARK = ""


@dataclass(frozen=True, slots=True)
class ReportOptions:
    """What a report shows. `report` says what each option means."""

    images: Images = None
    plots: Place | None = None
    title: str = ""
    note: str = ""
    score_threshold: float | None = None
    pictures: int | str | None = None
    link_images: bool = False

    def __post_init__(self) -> None:
        given = self.pictures
        if given not in (None, "all") and not str(given).isdecimal():
            raise bad_option("--pictures", f"cannot be {shown(given)}", "give a number, or all")
        if given is not None and self.link_images:
            raise bad_option("--pictures", "--link-images already shows them all", "drop one")
        if self.score_threshold is not None and not math.isfinite(self.score_threshold):
            raise bad_option("--score-threshold", "is not finite", "give a score such as 0.5")

    def album(self, path: Path) -> Album:
        """How the page at this path holds its images."""
        count = sys.maxsize if self.pictures == "all" else self.pictures
        return Album(
            None if count is None else int(count), path.parent if self.link_images else None
        )


def report(
    results: ResultOrPath | Iterable[ResultOrPath],
    path: Place = "report.html",
    *,
    images: Images = None,
    plots: Place | None = None,
    title: str = "",
    note: str = "",
    score_threshold: float | None = None,
    pictures: int | Literal["all"] | None = None,
    link_images: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Path:
    """Write one offline HTML file about results, or saved results, and return its path.

    Those that can be compared are, each against the first. `images` is the folder of the
    benchmark's images, several folders, or a mapping from a benchmark's name to its own.
    `plots` is a folder in which to save every plot as SVG. `note` stands under the title.
    The page opens at `score_threshold`. It embeds the pictures that fit in 10 MB, or as many as
    `pictures` says; with `link_images` it links to every file instead.

    Images that are missing or damaged are left out, with a `SnellenWarning`.
    """
    context = Context()
    options = ReportOptions(images, plots, title, note, score_threshold, pictures, link_images)
    write_report(results, Path(path), options, Bootstrap(resamples, seed), context)
    issue(context.warnings)
    return Path(path)


@guarded()
def write_report(
    results: ResultOrPath | Iterable[ResultOrPath],
    path: Path,
    options: ReportOptions,
    bootstrap: Bootstrap,
    context: Context,
) -> list[Findings]:
    """Check every path before the work begins, write the report, and return what it found."""
    given = [results] if isinstance(results, Scorecard | str | os.PathLike) else list(results)
    if not given:
        raise InputError("", "", "there is no result to report", "give one or more", code="usage")
    saved = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    check_output(path, saved, spare_data=True)
    if options.plots is not None:
        check_output(Path(options.plots, "plot.svg"))
    folders = _image_folders(options.images)
    cards = [replace(card, name=without_folders(card.name)) for card in open_results(given)]
    findings = investigate(cards, bootstrap, options.score_threshold)
    _write(findings, path, options, folders, context)
    return findings


def write_signoff_report(
    base: Scorecard,
    new: Scorecard,
    path: Path,
    ruling: Ruling,
    options: ReportOptions,
    context: Context,
    comparison: PairedComparison | None = None,
    bootstrap: Bootstrap = STANDARD,
) -> None:
    """Write a report that opens with a verdict. A `comparison` of the two is not made again."""
    cards, threshold = named_apart([base, new]), options.score_threshold
    findings = analyse(cards, bootstrap, threshold, comparison, ruling.warnings, ruling)
    _write([findings], path, options, _image_folders(options.images), context)


def _write(
    findings: Sequence[Findings],
    path: Path,
    options: ReportOptions,
    folders: Callable[[Sequence[Scorecard]], ImageFolders],
    context: Context,
) -> None:
    places = [folders(one.cards) for one in findings]
    album = options.album(path)
    page = build_page(findings, places, album, context, title=options.title, note=options.note)
    write_text(path, page.html)
    if options.plots is not None:
        for name, plot in page.plots.items():
            write_text(Path(options.plots, f"{name}.svg"), plot + "\n")


def _image_folders(images: Images) -> Callable[[Sequence[Scorecard]], ImageFolders]:
    """A section's folders: its benchmark's, or those given for all, or those of its data set."""
    named = images if isinstance(images, Mapping) else {ANY_BENCHMARK: images or ()}
    folders = {
        name and find_benchmark(name).name: ImageFolders(
            [Path(places)] if isinstance(places, str | os.PathLike) else list(map(Path, places))
        )
        for name, places in named.items()
    }

    def choose(cards: Sequence[Scorecard]) -> ImageFolders:
        roots = (Path(str(root)) for card in cards if (root := card.provenance.get("image_root")))
        known = ImageFolders(list(filter(can_hold_images, roots))[:1])
        return folders.get(cards[0].benchmark) or folders.get(ANY_BENCHMARK) or known

    return choose
