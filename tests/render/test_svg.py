"""Plots are valid SVG whose marks stand where the numbers say."""

import math
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.views import Bars, Column, Curves, Estimate
from snellen.render.svg import Axis, Pen, fitted, text_width, wrapped
from snellen.render.svg_plots import bar_plot, curve_choices, curve_plot, interval_plot

PENS = {"a": Pen.numbered(0), "b": Pen.numbered(1)}


def marks(plot, tag, **attributes):
    found = ElementTree.fromstring(plot).iterfind(f".//{{*}}{tag}")
    return [one for one in found if attributes.items() <= one.attrib.items()]


def texts(plot):
    return [one.text for one in marks(plot, "text")]


def curves(**lines):
    return Curves("Precision and recall", "Recall", "Precision", lines)


def test_bars_are_as_long_as_their_values_and_share_a_zero():
    series = {"a": Bars("Gains", {"x": 4.0, "y": -1.0}), "b": Bars("Gains", {"x": 2.0})}
    plot = bar_plot(series, PENS)
    (x4, w4), (x_1, w_1), (x2, w2) = (
        (float(bar.get("x")), float(bar.get("width")))
        for pen in PENS.values()
        for bar in marks(plot, "rect", fill=pen.colour)
    )
    assert (w4, w2) == pytest.approx((4 * w_1, 2 * w_1), abs=0.3)
    assert x4 == x2 == pytest.approx(x_1 + w_1, abs=0.2)
    assert {"4.00", "-1.00", "2.00", "a", "b"} <= set(texts(plot))


def test_a_difference_is_plotted_on_an_axis_that_holds_zero():
    series = {"b": {"AP": Estimate(0.5, 0.4, 0.6)}}
    signed, plain = (interval_plot("", series, PENS, Column("", 2, on)) for on in (True, False))
    assert "0.0" in texts(signed)
    assert "0.00" not in texts(plain)
    (dot,) = marks(plain, "circle")
    ticks = [one for one in marks(plain, "text", **{"text-anchor": "middle"}) if one.text == "0.50"]
    assert dot.get("cx") == ticks[0].get("x")


def test_a_curve_spans_the_unit_square_and_keeps_only_its_corners():
    steps = ([0, 0.25, 0.5, 0.5, 0.5, 1], [1, 1, 1, 0.5, 0, 0])
    plot = curve_plot({"a": curves(all=steps)}, PENS)
    _, line = marks(plot, "path", stroke=PENS["a"].colour)  # the first is the legend's
    assert line.get("d") == "M52 32 259 32 259 312 466 312"


def test_many_lines_show_one_at_a_time():
    few, many = (curves(**{f"class {n}": ([0, 1], [1, 0]) for n in range(k)}) for k in (3, 9))
    assert curve_choices({"a": few, "b": few}) == []
    assert len(curve_choices({"a": many})) == 9
    assert len(marks(curve_plot({"a": many}, PENS), "g", display="none")) == 8


@given(st.dictionaries(st.text(), st.floats(-1e9, 1e9) | st.just(math.nan), max_size=4), st.text())
def test_any_labels_and_values_give_valid_svg(values, name):
    plot = bar_plot({name: Bars(name, values, name)}, {name: Pen.numbered(0)})
    rows = [one for one in marks(plot, "g") if "data-row" in one.attrib]
    assert len(rows) == sum(not math.isnan(value) for value in values.values())


def test_markup_in_a_label_stays_text():
    assert "<b>&amp;" in texts(bar_plot({"a": Bars("", {"<b>&amp;": 1.0})}, PENS))


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4))
def test_an_axis_covers_its_values_with_a_few_distinct_ticks(values):
    axis = Axis.around(values, 0, 100)
    slack = 1e-6 * (axis.ticks[1] - axis.ticks[0])
    assert axis.ticks[0] - slack <= min(values) <= max(values) <= axis.ticks[-1] + slack
    assert 2 <= len({label for _, label in axis.labels()}) == len(axis.ticks) <= 9


def test_crowded_ticks_keep_every_second_label_and_zero():
    ticks = [-0.01, 0, 0.01, 0.02, 0.03]  # the widest label, −0.01, takes 40 pixels
    assert len(Axis(ticks, 0, 200).spaced_labels()) == 5
    assert Axis(ticks, 0, 120).spaced_labels() == [(30, "0.00"), (90, "0.02")]


def test_long_labels_wrap_and_then_keep_both_ends():
    assert wrapped("one two three four", 80) == ["one two", "three four"]
    short = fitted("resnet50_" + "x" * 200 + "_int8", 120)
    assert short.startswith("resnet") and short.endswith("_int8") and text_width(short) <= 120
