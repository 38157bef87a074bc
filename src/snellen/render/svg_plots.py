"""Bar, interval and curve plots as SVG, each with one or more series."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.core.views import Bars, Column, Curves, Estimate
from snellen.render import svg
from snellen.render.cells import format_cell, format_number
from snellen.render.svg import WIDTH, Axis, Pen, element

T = TypeVar("T")
Pens: TypeAlias = Mapping[str, Pen]
"""The pen of each series, by name. A model keeps its pen in every plot of a report."""

_LABELS = 0.4  # of a plot's width, at most
_MOST_LINES = 8
_FEW_POINTS = 20  # a line with no more than these is measured at points, which are marked
_UNIT_TICKS = (0, 0.2, 0.4, 0.6, 0.8, 1)


def bar_plot(series: Mapping[str, Bars], pens: Pens, width: int = WIDTH) -> str:
    """Horizontal bars: a row for each label, and in it a bar for each series."""
    first = next(iter(series.values()))
    column = Column("", first.digits)
    values = {name: _finite(bars.values) for name, bars in series.items()}
    amounts = [value for bars in values.values() for value in bars.values()]
    room = max((svg.text_width(format_number(float(x), column)) for x in amounts), default=0)
    axis = _axis([0, *(amounts if any(amounts) else [1])], values, room + 10, width)
    thickness = 18 if len(series) == 1 else 14

    def bar(value: float, y: float, pen: Pen) -> str:
        left, right = sorted((axis(0), axis(value)))
        top, size = y - thickness / 2 + 1, {"width": right - left, "height": thickness - 2}
        drawn = element("rect", x=left, y=top, rx=1.5, fill=pen.colour, **size)
        return drawn + svg.text(format_number(float(value), column), right + 5, y, faint=True)

    return _rows(first.title, first.unit, values, pens, axis, thickness, bar, width)


def interval_plot(
    title: str,
    series: Mapping[str, Mapping[str, Estimate]],
    pens: Pens,
    column: Column,
    width: int = WIDTH,
) -> str:
    """Points with whiskers, a row for each label. A signed column's axis includes zero."""
    estimates = [one for row in series.values() for one in row.values()]
    ends = [end for one in estimates for end in (one.low, one.value, one.high)]
    room = max((svg.text_width(format_number(one.value, column)) for one in estimates), default=0)
    axis = _axis(ends + [0.0] * column.signed, series, room + 16, width)

    def whisker(one: Estimate, y: float, pen: Pen) -> str:
        low, high = axis(one.low), axis(one.high)
        path = f"M{low:.1f} {y - 4:g}v8m0 -4H{high:.1f}m0 -4v8"
        return element(
            "g",
            svg.tooltip(format_cell(one, column)),
            svg.stroke(path, Pen(pen.colour), 1.6),
            element("circle", cx=axis(one.value), cy=y, r=4, fill=pen.colour),
            svg.text(format_number(one.value, column), width - 2, y, "end", faint=True),
        )

    return _rows(title, column.title, series, pens, axis, 16, whisker, width)


def curve_choices(series: Mapping[str, Curves]) -> list[str]:
    """The lines to choose among, where there are too many to draw at once. Otherwise none."""
    names = _line_names(series)
    most = _MOST_LINES if len(series) == 1 else min(3, max(1, _MOST_LINES // len(series)))
    return names if len(names) > most else []


def curve_plot(series: Mapping[str, Curves], pens: Pens, width: int = WIDTH) -> str:
    """Lines on the unit square.

    Where `curve_choices` has any, each is a group marked `data-choice`, and the first shows.
    """
    first = next(iter(series.values()))
    choices = curve_choices(series)
    line_pens, keys = _curve_pens(series, pens, bool(choices))
    parts, top = svg.legend(keys, 52, width)
    top += 22 if choices else 6
    x, y = Axis(_UNIT_TICKS, 52, width - 14), Axis(_UNIT_TICKS, top + width * 7 / 12, top)
    parts += _frame(first, x, y)
    for place, line in enumerate(_line_names(series)):
        drawn = [
            _line(*curves.lines[line], x, y, line_pens[name, line])
            for name, curves in series.items()
            if line in curves.lines
        ]
        if choices:
            name = svg.text(svg.fitted(line, x.end - x.start), x.start, top - 13)
            hidden = "none" if place else None
            drawn = [element("g", name, *drawn, data_choice=place, display=hidden)]
        parts += drawn
    return svg.document(first.title, y.start + 46, parts, width)


def _finite(values: Mapping[str, float]) -> dict[str, float]:
    return {label: value for label, value in values.items() if math.isfinite(value)}


def _labels(series: Mapping[str, Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(label for values in series.values() for label in values))


def _axis(
    values: Sequence[float], series: Mapping[str, Mapping[str, object]], right: float, width: int
) -> Axis:
    """The axis between the rows' labels and a margin on the right."""
    lines = [line for label in _labels(series) for line in svg.wrapped(label, width * _LABELS)]
    left = max([12, *map(svg.text_width, lines)]) + 16
    return Axis.around(values, left, width - right, 6 if width >= WIDTH else 3)


def _rows(
    title: str,
    unit: str,
    series: Mapping[str, Mapping[str, T]],
    pens: Pens,
    axis: Axis,
    pitch: float,
    mark: Callable[[T, float, Pen], str],
    width: int,
) -> str:
    """Labelled rows over a horizontal axis. Groups are marked `data-row` and `data-series`."""
    named = {name: Pen(pens[name].colour) for name in series if len(pens) > 1}
    key, top = svg.legend([named], axis.start if width >= WIDTH else 0, width, 7)
    names = {label: svg.wrapped(label, width * _LABELS) for label in _labels(series)}
    height = max([pitch * len(pens) + 12, *(14 * len(lines) + 8 for lines in names.values())])
    rows = []
    for place, label in enumerate(names):
        y = top + place * height
        middle, lines = y + height / 2, names[label]
        marks = [
            element(
                "g",
                mark(values[label], middle + pitch * (step + 0.5 - len(series) / 2), pens[name]),
                data_series=name,
            )
            for step, (name, values) in enumerate(series.items())
            if label in values
        ]
        area = element("rect", x=0, y=y, width=width, height=height, fill="none", class_="area")
        name = [
            svg.text(line, axis.start - 10, middle + 14 * (step + 0.5 - len(lines) / 2), "end")
            for step, line in enumerate(lines)
        ]
        rows.append(element("g", svg.tooltip(label), area, *name, *marks, data_row=label))
    foot = top + len(rows) * height
    grid = [svg.rule(axis(tick), top, axis(tick), foot, strong=tick == 0) for tick in axis.ticks]
    grid += [
        svg.text(words, x, foot + 12, "middle", faint=True) for x, words in axis.spaced_labels()
    ]
    if len(series) > 1:
        edges = (top + place * height for place in range(1, len(rows)))
        grid += [svg.rule(axis.start, y, width, y) for y in edges]
    unit = svg.fitted(unit, width)
    half = svg.text_width(unit) / 2
    middle = max(half, min((axis.start + axis.end) / 2, width - half))
    caption = [svg.text(unit, middle, foot + 32, "middle")] if unit else []
    return svg.document(title, foot + (44 if unit else 24), [*key, *grid, *rows, *caption], width)


def _line_names(series: Mapping[str, Curves]) -> list[str]:
    return _labels({name: curves.lines for name, curves in series.items()})


def _curve_pens(
    series: Mapping[str, Curves], pens: Pens, one_at_a_time: bool
) -> tuple[dict[tuple[str, str], Pen], list[Pens]]:
    """Colour tells series apart and dashes tell lines; a lone series' lines take the colours.

    Returns the pen of each series and line, and the legend's keys.
    """
    lines = _line_names(series)
    if len(series) == 1 and len(lines) > 1 and not one_at_a_time:
        key = {line: Pen.numbered(place) for place, line in enumerate(lines)}
        return {(name, line): key[line] for name in series for line in lines}, [key]
    key = {name: pens[name] for name in series if name}
    if one_at_a_time or len(lines) == 1:
        return {(name, line): pens[name] for name in series for line in lines}, [key]
    dashes = dict(zip(lines, svg.DASHES, strict=False))
    dashed = {(name, line): Pen(key[name].colour, dashes[line]) for name in key for line in lines}
    return dashed, [key, {line: Pen("#7b8494", dash) for line, dash in dashes.items()}]


def _frame(curves: Curves, x: Axis, y: Axis) -> list[str]:
    parts = []
    for at, words in x.labels():
        parts.append(svg.rule(at, y.start, at, y.end, strong=at == x.start))
        parts.append(svg.text(words, at, y.start + 13, "middle", faint=True))
    for at, words in y.labels():
        parts.append(svg.rule(x.start, at, x.end, at, strong=at == y.start))
        parts.append(svg.text(words, x.start - 7, at, "end", faint=True))
    if curves.diagonal:
        path = f"M{x.start:g} {y.start:g}L{x.end:g} {y.end:g}"
        parts.append(svg.stroke(path, Pen("#8b94a3", "3 4"), 1))
    parts.append(svg.text(curves.x_label, (x.start + x.end) / 2, y.start + 34, "middle"))
    upright = f"translate(10 {(y.start + y.end) / 2:g}) rotate(-90)"
    return [*parts, element("g", svg.text(curves.y_label, 0, 0, "middle"), transform=upright)]


def _line(xs: Sequence[float], ys: Sequence[float], x: Axis, y: Axis, pen: Pen) -> str:
    values = np.array([xs, ys], np.float64).T
    values = values[np.isfinite(values).all(axis=1)].clip(0, 1)
    points = ((x.start, y.start) + values * (x.end - x.start, y.end - y.start)).round(1)
    if not len(points):
        return ""
    path = "M" + " ".join(f"{left:g} {top:g}" for left, top in _corners(points).tolist())
    marked = points.tolist() if len(points) <= _FEW_POINTS else []
    dots = (element("circle", cx=left, cy=top, r=3, fill=pen.colour) for left, top in marked)
    return svg.stroke(path, pen) + "".join(dots)


def _corners(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop the points inside level and upright stretches, which change nothing that is drawn."""
    keep = np.ones(len(points), bool)
    before, after = points[1:-1] - points[:-2], points[2:] - points[1:-1]
    straight = ((before == 0) & (after == 0)).any(axis=1)
    keep[1:-1] = ~(straight & ((before * after).sum(axis=1) > 0))
    return points[keep]
