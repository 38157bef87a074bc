"""A table of methods as a paper prints it: columns grouped by benchmark, and the best in bold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from snellen.analysis.comparison import format_p
from snellen.analysis.methods import MethodRow, MethodTable, MetricColumn
from snellen.core.views import Bold, Cell, Column, Table
from snellen.render.cells import UNDEFINED, format_number
from snellen.render.latex import DAGGER, SHRINK_TO_FIT, escape

_WIDEST = 7  # columns of numbers that fit a page. More go on in another tabular, below


def paper_tables(table: MethodTable, digits: int | None) -> Iterator[Table | str]:
    """A table for each benchmark, with a row of p-values under each tested method."""
    for columns in _by_benchmark(table.columns):
        rows: list[list[Cell]] = []
        for row in table.rows:
            cells = [row.cells[column.key] for column in columns]
            texts = (_text(table, row, column, digits) for column in columns)
            rows.append([row.name, max(cell.runs for cell in cells), *texts])
            if any(cell.p is not None for cell in cells):
                rows.append(
                    ["  p", "", *("" if one.p is None else format_p(one.p) for one in cells)]
                )
        titles = ["Method", "Runs", *(column.metric for column in columns)]
        yield Table(columns[0].rules.title, list(map(Column, titles)), rows)
    yield _caption(table)


def paper_latex(table: MethodTable, digits: int | None) -> str:
    """One float. Benchmarks stand side by side as far as the page allows."""
    panels: list[list[MetricColumn]] = [[]]
    for columns in _by_benchmark(table.columns):
        count = -(-len(columns) // (_WIDEST + 2))  # a little shrinking beats a stray column
        size = -(-len(columns) // count)
        for start in range(0, len(columns), size):
            if panels[-1] and len(panels[-1]) + size > _WIDEST:
                panels.append([])
            panels[-1] += columns[start : start + size]
    tabulars = ("\n".join(_tabular(table, panel, digits)) for panel in panels)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        *(f"% {' '.join(signature.split())}" for signature in table.signatures),
        r"\begin{table}[t]",
        r"\centering",
        rf"\caption{{{escape(_caption(table))}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        "\n\\par\\medskip\n".join(tabulars),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _tabular(table: MethodTable, columns: Sequence[MetricColumn], digits: int | None) -> list[str]:
    groups, rules, start = [""], "", 2
    for own in _by_benchmark(columns):
        groups.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{escape(own[0].rules.title)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + len(own) - 1}}}"
        start += len(own)
    body = [
        [escape(row.name), *(_latex(table, row, column, digits) for column in columns)]
        for row in table.rows
    ]
    header, titles, *rows = (
        " & ".join(cells) + r" \\" for cells in (groups, ["Method", *map(_title, columns)], *body)
    )
    begin = rf"\begin{{tabular}}{{l{'c' * len(columns)}}}"
    top = [SHRINK_TO_FIT, begin, r"\toprule", header, rules, titles, r"\midrule"]
    return [*top, *rows, r"\bottomrule", r"\end{tabular}}"]


def _title(column: MetricColumn) -> str:
    """Keep a column narrow: ``dress.recall@10`` stands on two lines."""
    title = column.rules.metric_title(column.metric)
    above, _, below = title.partition(".")
    if not below or below[0].isdecimal():
        return escape(title)
    return rf"\shortstack{{\strut {escape(above)}\\{escape(below)}}}"


def _latex(table: MethodTable, row: MethodRow, column: MetricColumn, digits: int | None) -> str:
    if not (numbers := _numbers(row, column, digits)):
        return "--"
    mean, *spread = (number.replace("-", "$-$") for number in numbers)
    text = rf"\textbf{{{mean}}}" if _is_best(table, row, column, digits) else mean
    text += "".join(rf"{{\tiny$\pm${sd}}}" for sd in spread)
    return text + r"\rlap{$^\dagger$}" * row.cells[column.key].significant


def _text(table: MethodTable, row: MethodRow, column: MetricColumn, digits: int | None) -> str:
    text = " ± ".join(_numbers(row, column, digits)) or UNDEFINED
    text += f" {DAGGER}" * row.cells[column.key].significant
    return Bold(text) if _is_best(table, row, column, digits) else text


def _numbers(row: MethodRow, column: MetricColumn, digits: int | None) -> list[str]:
    """The mean and the standard deviation, as far as they are defined."""
    cell, usual = row.cells[column.key], column.rules.digits if column.factor == 1 else 2
    style = Column("", usual if digits is None else digits)
    return [format_number(value, style) for value in (cell.mean, cell.sd) if value is not None]


def _is_best(table: MethodTable, row: MethodRow, column: MetricColumn, digits: int | None) -> bool:
    """Means that print alike are bold alike, since a reader cannot tell them apart."""
    printed = {one.name: _numbers(one, column, digits) for one in table.rows}
    merit = {name: column.direction * float(own[0]) for name, own in printed.items() if own}
    return bool(column.direction) and len(merit) > 1 and merit.get(row.name) == max(merit.values())


def _by_benchmark(columns: Sequence[MetricColumn]) -> list[list[MetricColumn]]:
    return [list(own) for _, own in groupby(columns, lambda column: column.rules.name)]


def _caption(table: MethodTable) -> str:
    cells = [cell for row in table.rows for cell in row.cells.values() if cell.runs]
    counts = [cell.runs for cell in cells] or [1]
    fewest, most = min(counts), max(counts)
    runs = f"{most}" if fewest == most else f"{fewest} to {most}"
    parts = [f"Mean and standard deviation over {runs} runs." if most > 1 else "One run each."]
    if len(table.rows) > 1 and any(column.direction for column in table.columns):
        parts.append("The best is in bold.")
    if lower := dict.fromkeys(column.metric for column in table.columns if column.direction < 0):
        parts.append(f"Lower is better in {', '.join(lower)}.")
    if any(cell.p is not None for cell in cells):
        over = "seeds and test samples together" if most > 1 else "test samples, not over seeds"
        holm = ", after Holm's correction over the methods" * (len(table.rows) > 2)
        base = table.rows[0].name
        parts.append(
            f"Values with {DAGGER} differ from {base} with p below 0.05 over {over}{holm}."
        )
        if any(one.code == "single_run" for one in table.warnings) and most > 1:
            parts.append("Between two single runs, p covers the test samples alone.")
    return " ".join(parts)
