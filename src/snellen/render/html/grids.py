"""Tables laid out for a page: one as it is, or several models' side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from snellen.core.views import Cell, Column, Estimate, Table
from snellen.render.cells import format_cell, format_number

_MOST_COLUMNS = 11
_MOST_LETTERS = 150  # across a table that holds several models
_HALF_PAGE_LETTERS = 62
_SHORT_ROWS = 24


@dataclass(frozen=True, slots=True)
class Entry:
    """One cell as text. `whisker` places low, value and high on a track with zero at 50%."""

    text: str
    interval: str = ""
    whisker: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class GridColumn:
    """A column. Those of one `title` and different `model` stand under one heading."""

    title: str
    model: str | None
    numeric: bool
    entries: Sequence[Entry]

    @property
    def letters(self) -> int:
        """About how wide it is."""
        words = (self.model or self.title).split()
        cells = (len(one.text) + len(one.interval) + 3 * len(one.whisker) for one in self.entries)
        return 4 + min(44, max([0, *map(len, words), *cells]))


@dataclass(frozen=True, slots=True)
class Grid:
    """A table, by column."""

    columns: Sequence[GridColumn]
    long: bool  # it scrolls within a fixed height, and can be filtered

    @property
    def rows(self) -> list[tuple[Entry, ...]]:
        """The entries, by row."""
        return list(zip(*(column.entries for column in self.columns), strict=True))

    @property
    def letters(self) -> int:
        """About how wide it is."""
        return sum(column.letters for column in self.columns)

    @property
    def wide(self) -> bool:
        """Whether it needs the page's whole width."""
        return self.letters > _HALF_PAGE_LETTERS

    @property
    def models(self) -> list[str]:
        """The models that stand side by side in it."""
        return list(dict.fromkeys(one.model for one in self.columns if one.model is not None))


def grid(table: Table) -> Grid:
    """Lay out one table."""
    columns = [
        _column(column, None, [row[place] for row in table.rows])
        for place, column in enumerate(table.columns)
    ]
    return Grid(columns, len(table.rows) > _SHORT_ROWS)


def side_by_side(tables: Mapping[str, Table]) -> Grid | None:
    """Join the models' versions of a table by row name, if they have the same rows and fit.

    Text and counts on which all models agree, such as a class's size, are shown once.
    """
    first = next(iter(tables.values()))
    names = [row[0] for row in first.rows]
    by_name = {model: {row[0]: row for row in table.rows} for model, table in tables.items()}
    for table, rows in zip(tables.values(), by_name.values(), strict=True):
        alike = list(table.columns) == list(first.columns) and set(rows) == set(names)
        if not alike or len(rows) != len(table.rows):
            return None
    columns = []
    for place, column in enumerate(first.columns):
        cells = {model: [rows[name][place] for name in names] for model, rows in by_name.items()}
        one = next(iter(cells.values()))
        measured = place > 0 and any(isinstance(cell, float | Estimate) for cell in one)
        if measured or any(other != one for other in cells.values()):
            columns += [_column(column, model, cells[model]) for model in cells]
        else:
            columns.append(_column(column, None, one))
    joined = Grid(columns, len(names) > _SHORT_ROWS)
    return joined if len(columns) <= _MOST_COLUMNS and joined.letters <= _MOST_LETTERS else None


def _column(column: Column, model: str | None, cells: Sequence[Cell]) -> GridColumn:
    estimates = [cell for cell in cells if isinstance(cell, Estimate)]
    reach = max((abs(end) for one in estimates for end in (one.low, one.high)), default=0)
    entries = [entry(cell, column, reach if column.signed else 0) for cell in cells]
    numeric = not any(isinstance(cell, str) and cell for cell in cells) or any(
        isinstance(cell, int | float | Estimate) for cell in cells
    )
    return GridColumn(column.title, model, numeric, entries)


def entry(cell: Cell, column: Column, reach: float = 0) -> Entry:
    """Print a cell. With `reach`, an estimate gets a whisker on a track that far from zero."""
    if not isinstance(cell, Estimate):
        return Entry(format_cell(cell, column))
    numbers = (cell.low, cell.value, cell.high)
    low, value, high = (format_number(float(number), column) for number in numbers)
    places = [round(50 + 46 * min(1, max(-1, x / reach))) for x in numbers] if reach > 0 else []
    return Entry(value, f"[{low}, {high}]", tuple(places))
