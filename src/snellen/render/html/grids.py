"""Tables laid out for a page: one as it is, or several models' side by side."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from snellen.core.views import Cell, Column, Estimate, Focus, Table
from snellen.render.cells import format_cell, format_number
from snellen.render.html.links import NO_LINKS, Links, view

_PAGE_LETTERS = 146  # about how many digits fit across a panel as wide as the page
_HALF_PAGE_LETTERS = 68
_DECIMAL = re.compile(r"[<>+-]?\d+\.\d+%?")  # a number that came as text, such as a p-value
_SHORT_ROWS = 24


@dataclass(frozen=True, slots=True)
class CellText:
    """One cell as text. `whisker` places zero, low, value and high, in percent of a track."""

    text: str
    interval: str = ""
    whisker: tuple[int, ...] = ()

    def letters(self, stacked: bool) -> float:
        """About how wide it is, in digits."""
        parts = (0.92 * len(self.text), 0.72 * len(self.interval))
        return (max(parts) if stacked else sum(parts)) + 18 * bool(self.whisker)


@dataclass(frozen=True, slots=True)
class GridColumn:
    """A column. Those of one `title` and different `model` stand under one heading."""

    title: str
    model: str | None
    numeric: bool
    entries: Sequence[CellText]
    view: str = ""  # what a click on one of its cells adds to the row's view

    def letters(self, stacked: bool) -> float:
        """About how wide it is, with intervals under their values or beside them."""
        words = self.title.split() if self.model is None else [f"● {self.model}"]
        cells = (one.letters(stacked) for one in self.entries)
        return 2.6 + min(40, max([0, *(0.9 * len(word) for word in words), *cells]))


@dataclass(frozen=True, slots=True)
class TableGrid:
    """A table, by column."""

    columns: Sequence[GridColumn]
    long: bool  # it scrolls within a fixed height, and can be filtered
    views: Sequence[str] = ()  # of the samples behind each row

    @property
    def rows(self) -> list[tuple[CellText, ...]]:
        """The entries, by row."""
        return list(zip(*(column.entries for column in self.columns), strict=True))

    def letters(self, stacked: bool = False) -> float:
        """About how wide it is, in digits."""
        return sum(column.letters(stacked) for column in self.columns)

    @property
    def stacked(self) -> bool:
        """Whether intervals must stand under their values for it to fit the page."""
        return self.letters() > _PAGE_LETTERS

    @property
    def wide(self) -> bool:
        """Whether it needs the page's whole width."""
        return self.letters() > _HALF_PAGE_LETTERS

    @property
    def models(self) -> list[str]:
        """The models that stand side by side in it."""
        return list(dict.fromkeys(one.model for one in self.columns if one.model is not None))


def grid(table: Table, links: Links = NO_LINKS) -> TableGrid:
    """Lay out one table."""
    columns = [
        _column(column, None, [row[place] for row in table.rows])
        for place, column in enumerate(table.columns)
    ]
    return TableGrid(columns, _is_long(table), links.rows(table))


def side_by_side(tables: Mapping[str, Table], links: Links = NO_LINKS) -> TableGrid | None:
    """Join the models' versions of a table by row name, if they have the same rows and fit.

    A column on which all models agree, such as a class's size, is shown once, unless it is the
    first column of scores.
    """
    first = next(iter(tables.values()))
    names = [row[0] for row in first.rows]
    if any({*table.opens} != {*first.opens} for table in tables.values()):
        return None
    by_name = {model: {row[0]: row for row in table.rows} for model, table in tables.items()}
    for table, rows in zip(tables.values(), by_name.values(), strict=True):
        alike = list(table.columns) == list(first.columns) and set(rows) == set(names)
        if not alike or len(rows) != len(table.rows):
            return None
    places = range(1, len(first.columns))
    scores = (at for at in places if any(isinstance(r[at], float | Estimate) for r in first.rows))
    main = next(scores, None)
    columns = []
    for place, column in enumerate(first.columns):
        cells = {model: [rows[name][place] for name in names] for model, rows in by_name.items()}
        one = next(iter(cells.values()))
        if place == main or any(other != one for other in cells.values()):
            columns += [_column(column, model, cells[model]) for model in cells]
        else:
            columns.append(_column(column, None, one))
    joined = TableGrid(columns, _is_long(first), links.rows(first))
    return joined if joined.letters(stacked=True) <= _PAGE_LETTERS else None


def entry(cell: Cell, column: Column, track: tuple[float, float] = (0, 0)) -> CellText:
    """Print a cell. An estimate gets a whisker if there is a track to draw it on."""
    if not isinstance(cell, Estimate):
        return CellText(format_cell(cell, column))
    numbers = (cell.low, cell.value, cell.high)
    low, value, high = (format_number(float(number), column) for number in numbers)
    start, span = track[0], track[1] - track[0]
    places = [round(4 + 92 * (x - start) / span) for x in (0, *numbers)] if span > 0 else []
    return CellText(value, f"[{low}, {high}]", tuple(places))


def _is_long(table: Table) -> bool:
    return len(table.rows) > (_SHORT_ROWS // 2 if table.long else _SHORT_ROWS)


def _column(column: Column, model: str | None, cells: Sequence[Cell]) -> GridColumn:
    estimates = [cell for cell in cells if isinstance(cell, Estimate)]
    ends = [0.0, *(end for one in estimates for end in (one.low, one.value, one.high))]
    track = (min(ends), max(ends)) if column.signed and math.isfinite(sum(ends)) else (0, 0)
    entries = [entry(cell, column, track) for cell in cells]
    words = [cell for cell in cells if isinstance(cell, str) and not _DECIMAL.fullmatch(cell)]
    numbers = any(isinstance(cell, int | float | Estimate) for cell in cells)
    opens = replace(column.opens or Focus(), model=model) if model else column.opens
    return GridColumn(column.title, model, numbers or not any(words), entries, view(opens))
