"""The report as one page that needs nothing beside it."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from snellen.analysis.findings import Findings
from snellen.core.context import Context
from snellen.core.errors import counted
from snellen.core.version import __version__
from snellen.formats.image_folders import ImageFolders
from snellen.render.html.album import Album
from snellen.render.html.explorer import explorer_json
from snellen.render.html.sections import Section, lay_out
from snellen.render.html.templating import asset, render

MAX_BYTES = 9_500_000
"""Pictures, and then the samples' texts, are left out to keep a page within this."""

_RESERVE_BYTES = 50_000  # for warnings
_STYLES = ("tables.css", "report.css", "explorer.css")
_SCRIPTS = ("panels.js", "samples.js", "pictures.js", "cards.js", "explorer.js", "address.js")


@dataclass(frozen=True, slots=True)
class Page:
    """A report, and its plots under names fit for files."""

    html: str
    plots: Mapping[str, str]


def build_page(
    findings: Sequence[Findings],
    folders: Sequence[ImageFolders],
    album: Album,
    context: Context,
    *,
    title: str = "",
    note: str = "",
) -> Page:
    """Make the page. `folders` has each section's images; `context` gets warnings about them."""
    sections = lay_out(findings)
    script = "\n".join(map(asset, _SCRIPTS))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data, known = [""] * len(findings), len(context.warnings)

    def page() -> str:
        return render(
            "report.html.j2",
            title=title or _title(findings),
            note=note,
            sections=sections,
            data=list(map(Markup, data)),
            warnings=context.warnings[known:],
            linked=album.linked_from is not None,
            version=__version__,
            style=Markup("\n".join(map(asset, _STYLES))),
            script=Markup(script),
            digest=digest,
        )

    # The smallest sections go first, and leave to the others the room that they do not need.
    room = MAX_BYTES - _RESERVE_BYTES - len(page().encode())
    waiting = [(place, one.explorer) for place, one in enumerate(findings) if one.explorer]
    waiting.sort(key=lambda item: -len(item[1].ids))
    while waiting:
        share = room // len(waiting)
        place, explorer = waiting.pop()
        data[place] = explorer_json(explorer, folders[place], album, share, context)
        room -= len(data[place].encode())
    return Page(page(), _plots(sections))


def _title(findings: Sequence[Findings]) -> str:
    base, *others = models = dict.fromkeys(card.name for one in findings for card in one.cards)
    compared = len(others) == 1 and all(one.comparison for one in findings)
    who = f"{others[0]} against {base}" if compared else counted(len(models), "model")
    if not findings[0].labelled:
        return f"{others[0]} against {base}"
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
