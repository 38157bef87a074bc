"""A table as CSV."""

from __future__ import annotations

from collections.abc import Iterator

from snellen.core.views import Cell, Estimate, Table
from snellen.formats.csv import encode_csv


def to_csv(table: Table) -> str:
    """Write numbers in full. A column of estimates becomes three: its value, low and high."""
    wide = [
        any(isinstance(row[place], Estimate) for row in table.rows)
        for place in range(len(table.columns))
    ]
    header = [
        column.title + suffix
        for column, bounded in zip(table.columns, wide, strict=True)
        for suffix in (("", "_low", "_high") if bounded else ("",))
    ]
    body = (
        [part for pair in zip(row, wide, strict=True) for part in _parts(*pair)]
        for row in table.rows
    )
    return encode_csv([header, *body])


def _parts(cell: Cell, bounded: bool) -> Iterator[object]:
    if isinstance(cell, Estimate):
        yield from (cell.value, cell.low, cell.high)
    else:
        yield from (cell, None, None) if bounded else (cell,)
