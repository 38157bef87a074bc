"""A table as LaTeX, in the style of the booktabs package."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Sequence
from typing import TypeAlias

from snellen.core.views import Cell, Column, Estimate, Table
from snellen.formats.ids import composed
from snellen.render.cells import format_cell, format_number, printable
from snellen.render.tables import is_text

Places: TypeAlias = Collection[tuple[int, int]]  # row and column

DAGGER = "†"
_NARROW = 5  # columns that fit any page
SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
# Names such as "λ = 0.5" are common in papers, and pdfLaTeX has these signs only in mathematics.
_SYMBOLS = (
    {one: unicodedata.name(one).split()[-1].lower() for one in "αβγδεζηθικμνξπρστυφχψω"}
    | {one: unicodedata.name(one).split()[-1].title() for one in "ΓΔΘΞΠΣΥΦΨΩ"}
    | {"λ": "lambda", "Λ": "Lambda", "≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty"}
    | {DAGGER: "dagger"}
)
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or a row's start joins the \\ above
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
    | {character: f"$\\{command}$" for character, command in _SYMBOLS.items()}
)


def to_latex(table: Table, *, bold: Places = (), marked: Places = (), comment: str = "") -> str:
    """Write a float whose caption is the title and the note.

    An interval stands in small type under its value, so that the table stays narrow. Values at
    `marked` places get a dagger. `comment` goes into the source alone.
    """
    count = len(table.columns)
    aligned = "".join("l" if is_text(table, place) else "c" for place in range(count))
    body = []
    for at, row in enumerate(table.rows):
        values = [
            _styled(_value(cell, column), (at, place) in bold, (at, place) in marked)
            for place, (cell, column) in enumerate(zip(row, table.columns, strict=True))
        ]
        bounds = list(map(_bounds, row, table.columns))
        body += [_row(values) + "[-3pt]", _row(bounds)] if any(bounds) else [_row(values)]
    caption = ". ".join(filter(None, [table.title, table.note]))
    tabular = [
        rf"\begin{{tabular}}{{{aligned}}}",
        r"\toprule",
        _row([escape(column.title) for column in table.columns]),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    wide = count > _NARROW
    lines = [
        r"% Needs \usepackage{booktabs" + (",graphicx}" if wide else "}"),
        *([f"% {_one_line(comment)}"] if comment else []),
        r"\begin{table}[t]",
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        *([SHRINK_TO_FIT, *tabular, "}"] if wide else tabular),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    """Keep text as text, on one line."""
    return composed(_one_line(text)).translate(_ESCAPES).replace("--", "-{}-")


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _value(cell: Cell, column: Column) -> str:
    if cell is None:
        return "--"
    if isinstance(cell, str):
        return escape(cell)
    return _signed(format_cell(cell.value if isinstance(cell, Estimate) else cell, column))


def _bounds(cell: Cell, column: Column) -> str:
    if not isinstance(cell, Estimate):
        return ""
    low, high = (_signed(format_number(bound, column)) for bound in (cell.low, cell.high))
    return rf"{{\scriptsize [{low}, {high}]}}"


def _signed(number: str) -> str:
    return number.replace("-", "$-$")


def _styled(text: str, bold: bool, marked: bool) -> str:
    return (rf"\textbf{{{text}}}" if bold else text) + (r"\rlap{$^\dagger$}" if marked else "")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
