"""The models' blocks as the panels of a page. Blocks with one title share a panel."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from snellen.core.views import Bars, Block, Curves, Table
from snellen.render.html.grids import TableGrid, grid, side_by_side
from snellen.render.html.links import NO_LINKS, Links
from snellen.render.svg import NARROW, Pen, svg_height
from snellen.render.svg_plots import Pens, bar_plot, curve_choices, curve_plot

T = TypeVar("T")
_Key: TypeAlias = tuple[type, str, int]
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


@dataclass(frozen=True, slots=True)
class Panel:
    """A plot, one or more tables, or only notes. The key None stands for every model."""

    title: str = ""
    notes: Sequence[tuple[str | None, str]] = ()
    grids: Sequence[tuple[str | None, TableGrid]] = ()
    svg: str = ""
    narrow_svg: str = ""  # the same plot for a phone
    views: Mapping[str, str] = field(default_factory=dict)  # of the samples behind a plot's rows
    view: str = ""  # what all its links add
    choices: Sequence[str] = ()  # of the line that the plot shows
    folded: bool = False  # only the title shows at first

    @property
    def tabbed(self) -> bool:
        """Whether its tables are each one model's, to be shown in turn."""
        return any(model is not None for model, _ in self.grids)

    @property
    def height(self) -> int:
        """About how many pixels tall its plot or table is."""
        rows = max((len(one.rows) for _, one in self.grids), default=0)
        return svg_height(self.svg) if self.svg else 33 * min(rows + 1, 15)

    @property
    def wide(self) -> bool:
        """Whether it needs the page's whole width."""
        narrow = self.svg or (self.grids and not any(one.wide for _, one in self.grids))
        return self.folded or not narrow


def shared_panels(blocks: Sequence[Block], links: Links = NO_LINKS) -> list[Panel]:
    """Lay out blocks that need no model's name, such as a comparison's. Long tables are folded."""
    return model_panels({"": blocks}, {"": Pen.numbered(0)}, links, fold=True)


def model_panels(
    blocks: Mapping[str, Sequence[Block]],
    pens: Pens,
    links: Links = NO_LINKS,
    *,
    fold: bool = False,
    join: bool = True,
) -> list[Panel]:
    """Lay out each model's blocks, with those that correspond in one panel.

    `pens` has every model. `fold` closes long tables. Without `join`, tables always have tabs.
    """
    order: list[_Key] = []
    versions: dict[_Key, dict[str, Block]] = {}
    for model, own in blocks.items():
        place = 0
        for key, block in _keyed(own):
            if key not in versions:
                order.insert(place, key)
            place = order.index(key) + 1
            versions.setdefault(key, {})[model] = block
    return [_panel(versions[key], pens, links, fold, join) for key in order]


def paired(panels: Iterable[Panel]) -> list[Panel]:
    """Bring up, beside each half-width panel, the later one most like it in height."""
    waiting, placed = list(panels), []
    while waiting:
        placed.append(panel := waiting.pop(0))
        gaps = {
            at: abs(one.height - panel.height) for at, one in enumerate(waiting) if not one.wide
        }
        if gaps and not panel.wide:
            placed.append(waiting.pop(min(gaps, key=gaps.__getitem__)))
    return placed


def _keyed(blocks: Iterable[Block]) -> Iterable[tuple[_Key, Block]]:
    """Know a block by its kind and title, and a line of text by the title before it."""
    seen: Counter[tuple[type, str]] = Counter()
    title = ""
    for block in filter(_has_content, blocks):
        title = title if isinstance(block, str) else block.title
        seen[type(block), title] += 1
        yield (type(block), title, seen[type(block), title]), block


def _has_content(block: Block) -> bool:
    if isinstance(block, Table):
        return bool(block.rows)
    if isinstance(block, Bars):
        return bool(block.values)
    return bool(block.strip() if isinstance(block, str) else block.lines)


def _panel(
    versions: Mapping[str, Block], pens: Pens, links: Links, fold: bool, join: bool
) -> Panel:
    first = next(iter(versions.values()))
    texts = {name: one if isinstance(one, str) else one.note for name, one in versions.items()}
    notes = _notes(texts, len(pens))
    if isinstance(first, str):
        return Panel(notes=notes)
    if isinstance(first, Bars):
        bars = _only(Bars, versions)
        views = links.bars(label for one in bars.values() for label in one.values)
        plots = bar_plot(bars, pens), bar_plot(bars, pens, NARROW)
        return Panel(first.title, notes, (), *plots, views)
    if isinstance(first, Curves):
        curves = _only(Curves, versions)
        plots = curve_plot(curves, pens), curve_plot(curves, pens, NARROW)
        return Panel(first.title, notes, (), *plots, choices=curve_choices(curves))
    grids = _grids(_only(Table, versions), len(pens), links, join)
    return Panel(first.title, notes, grids, folded=fold and first.long)


def _grids(
    tables: Mapping[str, Table], models: int, links: Links, join: bool
) -> list[tuple[str | None, TableGrid]]:
    if join and len(tables) == models > 1 and (joined := side_by_side(tables, links)):
        return [(None, joined)]
    return [(name if models > 1 else None, grid(table, links)) for name, table in tables.items()]


def _notes(texts: Mapping[str, str], models: int) -> list[tuple[str | None, str]]:
    """Give what differs under each model's name, and then once what all of them say."""
    sentences = {name: _SENTENCE_END.split(text) for name, text in texts.items()}
    first, *others = sentences.values()
    shared = [one for one in first if all(one in other for other in others)]
    shared = shared if len(texts) == models else []
    notes: list[tuple[str | None, str]] = [
        (name, " ".join(one for one in own if one not in shared)) for name, own in sentences.items()
    ]
    return [(name, text) for name, text in [*notes, (None, " ".join(shared))] if text]


def _only(kind: type[T], versions: Mapping[str, Block]) -> dict[str, T]:
    return {name: block for name, block in versions.items() if isinstance(block, kind)}
