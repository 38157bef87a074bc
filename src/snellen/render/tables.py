"""What the formats that hold only text and tables have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from snellen.core.views import Bars, Block, Column, Table


def tables_and_lines(blocks: Iterable[Block], *, everything: bool) -> Iterator[Table | str]:
    """Turn bars into tables and drop curves. Long tables need `everything`."""
    for block in blocks:
        if isinstance(block, Bars):
            columns = [Column(""), Column(block.unit, block.digits)]
            yield Table(block.title, columns, list(block.values.items()), block.note)
        elif isinstance(block, str) or (
            isinstance(block, Table) and (everything or not block.long)
        ):
            yield block


def is_text(table: Table, place: int) -> bool:
    """Whether a column holds words, which align left, rather than numbers."""
    return any(isinstance(row[place], str) for row in table.rows)
