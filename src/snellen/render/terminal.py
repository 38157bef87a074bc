"""Blocks on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from snellen.core.views import Bars, Block, Bold, Column, Table
from snellen.render.cells import format_cell, format_number, printable
from snellen.render.tables import is_text

_BAR_WIDTH = 30
_EIGHTHS = " ▏▎▍▌▋▊▉"
_UNBOUNDED = 10_000


def print_blocks(
    blocks: Iterable[Block], *, everything: bool = False, file: TextIO | None = None
) -> None:
    """Print tables, bars and notes. Long tables need `everything`; curves are for reports."""
    console = Console(file=file or sys.stdout, highlight=False)
    if not console.is_terminal:
        console.width = _UNBOUNDED  # a file or a pipe has no edge to wrap at
    for block in blocks:
        if isinstance(block, str):
            console.print(Text(printable(block)), soft_wrap=True)
        elif isinstance(block, Bars):
            _print(console, block.title, _bars(block, console), block.note)
        elif isinstance(block, Table) and (everything or not block.long):
            for part in _fitted(block, console):
                _print(console, part.title, _table(part), part.note)


def _print(console: Console, title: str, grid: Grid, note: str) -> None:
    if title:
        console.print(Text(printable(title), "bold"), soft_wrap=True)
    console.print(grid)
    if note:
        console.print(Text(printable(note), "dim"), soft_wrap=True)
    console.print()


def _table(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, column in enumerate(table.columns):
        text = is_text(table, place)
        title = Text(printable(column.title))
        grid.add_column(
            title, justify="left" if text else "right", no_wrap=not text, overflow="fold"
        )
    for row in table.rows:
        styles = ("bold" if isinstance(cell, Bold) else "" for cell in row)
        grid.add_row(*map(Text, map(format_cell, row, table.columns), styles))
    return grid


def _fitted(table: Table, console: Console) -> list[Table]:
    """Split a table of numbers that is too wide, so that no digit is ever cut off."""
    widths = [
        3 + max([len(column.title), *(len(format_cell(row[at], column)) for row in table.rows)])
        for at, column in enumerate(table.columns)
    ]
    widths = [min(w, 24) if is_text(table, at) else w for at, w in enumerate(widths)]
    parts = [[0]]
    for place in range(1, len(widths)):
        needed = sum(widths[at] for at in parts[-1]) + widths[place] - 3
        if len(parts[-1]) > 1 and needed > console.width:
            parts.append([0])
        parts[-1].append(place)
    return [
        Table(
            table.title if places is parts[0] else "",
            [table.columns[at] for at in places],
            [[row[at] for at in places] for row in table.rows],
            table.note if places is parts[-1] else "",
        )
        for places in parts
    ]


def _bars(bars: Bars, console: Console) -> Grid:
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(justify="right", no_wrap=True)
    grid.add_column(no_wrap=True, overflow="crop", style="cyan")
    longest = max(bars.values.values(), default=0)
    for label, value in bars.values.items():
        eighths = round(8 * _BAR_WIDTH * value / longest) if value > 0 else 0
        bar = "█" * (eighths // 8) + _EIGHTHS[eighths % 8]
        amount = f"{format_number(value, Column('', bars.digits))} {bars.unit}".rstrip()
        drawn = "#" * (eighths // 8) if console.options.ascii_only else bar.rstrip()
        grid.add_row(Text(printable(label)), Text(amount), Text(drawn))
    return grid
