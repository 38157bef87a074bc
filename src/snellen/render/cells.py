"""How a cell reads as plain text, in every format."""

from __future__ import annotations

import re

from snellen.core.views import Cell, Column, Estimate

UNDEFINED = "–"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# The folders of an absolute path. One that starts with a single letter is an id such as /m/01g317.
_FOLDERS = re.compile(
    r"""(?<![^\s"'(=|,\[])(?:file:/*)?(?:[A-Za-z]:[\\/]|\\\\|/(?=[^\s/]{2}))"""
    r"""(?:(?:[^\s\\/]+|[\w-]+(?: [\w()-]+){1,3})[\\/])+(?=[^\s\\/])"""
)


def without_folders(text: str) -> str:
    """Cut each absolute path down to its last part, so that a shared page reveals no machine."""
    return _FOLDERS.sub("", text)


def printable(text: str) -> str:
    """Spell out the characters that would steer a terminal or reverse the text."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def format_number(value: float, column: Column) -> str:
    """Print a float to the column's decimals. A value that rounds to zero has no sign."""
    rounded = round(value, column.digits) + 0.0
    return f"{rounded:{'+' if column.signed and rounded else ''}.{column.digits}f}"


def format_cell(cell: Cell, column: Column) -> str:
    """Print any cell: ``0.4120 [0.3980, 0.4270]`` for an estimate, ``1,024`` for a count."""
    if cell is None:
        return UNDEFINED
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Estimate):
        value, low, high = (format_number(x, column) for x in (cell.value, cell.low, cell.high))
        return f"{value} [{low}, {high}]"
    return format_number(cell, column) if isinstance(cell, float) else f"{cell:,}"
