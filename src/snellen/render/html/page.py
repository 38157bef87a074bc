"""The report as one page that needs nothing beside it."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from snellen.analysis.findings import DEPTH, Findings
from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.version import __version__
from snellen.formats.image_folders import ImageFolders
from snellen.render.html.galleries import Album, Json, gallery_data, script_json
from snellen.render.html.sections import Section, lay_out
from snellen.render.html.templating import asset, render
from snellen.render.html.thumbnails import make_thumbnails

MAX_BYTES = 9_500_000
"""Pictures, and then examples, are cut to keep a page within this."""

_GALLERY_SHARE = 0.35  # of the page, for the galleries' text and shapes
_RESERVE_BYTES = 100_000  # for warnings, and the slots of images that are left out
_STYLES = ("tables.css", "report.css", "galleries.css")
_SCRIPTS = ("panels.js", "pictures.js", "galleries.js")


@dataclass(frozen=True, slots=True)
class Page:
    """A report, and its plots under names fit for files."""

    html: str
    plots: Mapping[str, str]


def build_page(
    findings: Sequence[Findings],
    folders: Callable[[str], ImageFolders],
    context: Context,
    *,
    title: str = "",
    note: str = "",
) -> Page:
    """Make the page. `folders` gives a benchmark's images; `context` gets warnings about them."""
    sections = lay_out(findings)
    album, galleries = _galleries(findings, folders)
    script = "\n".join(map(asset, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()

    def page(images: Sequence[object]) -> str:
        return render(
            "report.html.j2",
            title=title or _title(findings),
            note=note,
            sections=sections,
            galleries=galleries,
            warnings=context.warnings,
            version=__version__,
            style=Markup("\n".join(map(asset, _STYLES))),
            script=Markup(script),
            digest=digest,
            gallery_json=Markup(script_json(galleries)),
            image_json=Markup(script_json(images)),
        )

    budget = MAX_BYTES - _RESERVE_BYTES - len(page([]).encode())
    thumbnails = make_thumbnails(album.shares(), budget, context)
    if album.missing:
        message = f"{counted(len(album.missing), 'image')} not found: {some(album.missing, 3)}."
        context.warn("missing_images", f"{message} Give the folder that holds each, once.")
    return Page(page([thumbnails.get(path) for path in album.slots]), _plots(sections))


def _galleries(
    findings: Sequence[Findings], folders: Callable[[str], ImageFolders]
) -> tuple[Album, list[list[Json]]]:
    """Each section's galleries, as deep as their share of the page allows."""
    depth = DEPTH
    while True:
        album = Album()
        galleries = [
            gallery_data(one.galleries, folders(one.cards[0].benchmark), album, depth)
            for one in findings
        ]
        if not depth or len(script_json(galleries).encode()) <= _GALLERY_SHARE * MAX_BYTES:
            return album, galleries
        depth //= 2


def _title(findings: Sequence[Findings]) -> str:
    base, *others = models = dict.fromkeys(card.name for one in findings for card in one.cards)
    compared = len(others) == 1 and all(one.comparison for one in findings)
    who = f"{others[0]} against {base}" if compared else counted(len(models), "model")
    titles = list(dict.fromkeys(one.cards[0].rules.title for one in findings))
    where = " and ".join(titles) if len(titles) < 3 else counted(len(titles), "benchmark")
    return f"{who if others else base} on {where}"


def _plots(sections: Sequence[Section]) -> dict[str, str]:
    plots: dict[str, str] = {}
    for section in sections:
        for panel in filter(lambda panel: panel.svg, section.panels):
            words = re.findall(r"[a-z0-9]+", f"{section.benchmark} {panel.title}".lower())
            name = stem = "-".join(words)[:80]
            for copy in range(2, len(plots) + 2):
                name = f"{stem}-{copy}" if name in plots else name
            plots[name] = panel.svg
    return plots
