"""Blocks as GitHub-flavoured Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from snellen.core.views import Block, Bold, Cell, Column, Table
from snellen.render.cells import format_cell, printable
from snellen.render.tables import is_text, tables_and_lines

# An underscore inside a word is not markup. The last three stop links that need no brackets.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|@|:(?=//)|(?<=www)\.", re.I)
_LIST_START = re.compile(r"^(\d*)([-+.)=])")


def to_markdown(blocks: Iterable[Block], *, everything: bool = False) -> str:
    """Write tables and notes. Long tables need `everything`."""
    parts = [
        _paragraph(block) if isinstance(block, str) else _table(block)
        for block in tables_and_lines(blocks, everything=everything)
    ]
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    """Keep text as text, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def _paragraph(text: str) -> str:
    return _LIST_START.sub(r"\1\\\2", escape(text))


def _table(table: Table) -> str:
    lines = [
        _row([escape(column.title) for column in table.columns]),
        _row(["---" if is_text(table, at) else "--:" for at in range(len(table.columns))]),
        *(_row(list(map(_cell, row, table.columns))) for row in table.rows),
    ]
    title = f"### {escape(table.title)}" if table.title else ""
    return "\n\n".join(filter(None, [title, "\n".join(lines), _paragraph(table.note)]))


def _cell(cell: Cell, column: Column) -> str:
    if isinstance(cell, Bold):
        return f"**{escape(cell)}**"
    return escape(cell) if isinstance(cell, str) else format_cell(cell, column)


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
