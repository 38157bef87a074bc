"""The models' blocks as the panels of a page. Blocks with one title share a panel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from snellen.core.views import Bars, Block, Curves, Table
from snellen.render.html.grids import Grid, grid, side_by_side
from snellen.render.svg import Pen
from snellen.render.svg_plots import Pens, bar_plot, curve_choices, curve_plot

T = TypeVar("T")
_Key: TypeAlias = tuple[type, str, int]


@dataclass(frozen=True, slots=True)
class Panel:
    """A plot, one or more tables, or only notes. The key None stands for every model."""

    title: str = ""
    notes: Sequence[tuple[str | None, str]] = ()
    grids: Sequence[tuple[str | None, Grid]] = ()
    svg: str = ""
    choices: Sequence[str] = ()  # of the line that the plot shows
    folded: bool = False  # only the title shows at first

    @property
    def tabbed(self) -> bool:
        """Whether its tables are each one model's, to be shown in turn."""
        return any(model is not None for model, _ in self.grids)

    @property
    def wide(self) -> bool:
        """Whether it needs the page's whole width."""
        narrow = self.svg or (self.grids and not any(one.wide for _, one in self.grids))
        return self.folded or not narrow


def shared_panels(blocks: Sequence[Block]) -> list[Panel]:
    """Lay out blocks that need no model's name, such as a comparison's. Long tables are folded."""
    long = {block.title for block in blocks if isinstance(block, Table) and block.long}
    panels = model_panels({"": blocks}, {"": Pen.numbered(0)})
    return [replace(one, folded=bool(one.grids) and one.title in long) for one in panels]


def model_panels(blocks: Mapping[str, Sequence[Block]], pens: Pens) -> list[Panel]:
    """Lay out each model's blocks, joining those that correspond. `pens` has every model."""
    order: list[_Key] = []
    versions: dict[_Key, dict[str, Block]] = {}
    for model, own in blocks.items():
        place = 0
        for key, block in _keyed(own):
            if key not in versions:
                order.insert(place, key)
            place = order.index(key) + 1
            versions.setdefault(key, {})[model] = block
    return [_panel(versions[key], pens) for key in order]


def paired(panels: Iterable[Panel]) -> list[Panel]:
    """Bring each panel of half the page's width up beside an earlier one that stands alone."""
    rows: list[list[Panel]] = []
    for panel in panels:
        lone = (row for row in rows if len(row) == 1 and not row[0].wide and not panel.wide)
        if row := next(lone, None):
            row.append(panel)
        else:
            rows.append([panel])
    return [panel for row in rows for panel in row]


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


def _panel(versions: Mapping[str, Block], pens: Pens) -> Panel:
    first = next(iter(versions.values()))
    texts = {name: one if isinstance(one, str) else one.note for name, one in versions.items()}
    notes = _notes(texts, len(pens))
    if isinstance(first, str):
        return Panel(notes=notes)
    if isinstance(first, Bars):
        return Panel(first.title, notes, svg=bar_plot(_only(Bars, versions), pens))
    if isinstance(first, Curves):
        curves = _only(Curves, versions)
        plot = curve_plot(curves, pens)
        return Panel(first.title, notes, svg=plot, choices=curve_choices(curves))
    tables = _only(Table, versions)
    if len(pens) == 1:
        return Panel(first.title, notes, [(None, grid(first))])
    if len(tables) == len(pens) and (joined := side_by_side(tables)):
        return Panel(first.title, notes, [(None, joined)])
    return Panel(first.title, notes, [(name, grid(table)) for name, table in tables.items()])


def _notes(texts: Mapping[str, str], models: int) -> list[tuple[str | None, str]]:
    """Give once what every model says alike, and the rest under each model's name."""
    if len(texts) == models and len(set(texts.values())) == 1:
        return [(None, text) for text in set(texts.values()) if text]
    return [(name, text) for name, text in texts.items() if text]


def _only(kind: type[T], versions: Mapping[str, Block]) -> dict[str, T]:
    return {name: block for name, block in versions.items() if isinstance(block, kind)}
