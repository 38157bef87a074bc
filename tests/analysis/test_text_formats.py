import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from perf.simulated import Quiz
from snellen import compare
from snellen.core.views import Bars, Column, Curves, Estimate, Table
from snellen.render import latex
from snellen.render.cells import printable
from snellen.render.csv import to_csv
from snellen.render.junit import JunitCase, to_junit
from snellen.render.markdown import to_markdown

TABLE = Table(
    "Gains",
    [Column("Model"), Column("AP", 2, signed=True), Column("n")],
    [["a_b", Estimate(0.5, -0.25, 1.0), 1200], ["=c", None, 3]],
    "A note.",
)
AWKWARD = st.text("a1 _*`[]()<>|&~#!\\-+.=:/\n$@", min_size=1) | st.text(min_size=1)


def test_markdown_lays_out_a_table():
    assert to_markdown([TABLE, Curves("", "", "", {})]) == (
        "### Gains\n\n"
        "| Model | AP | n |\n"
        "| --- | --: | --: |\n"
        "| a_b | +0.50 [-0.25, +1.00] | 1,200 |\n"
        "| =c | – | 3 |\n\n"
        "A note.\n"
    )


def test_markdown_gives_bars_as_a_table_and_long_tables_on_request():
    blocks = [Bars("Errors", {"miss": 1.5}), Table("All", [Column("x")], [["y"]], long=True)]
    assert "| miss | 1.50 |" in to_markdown(blocks)
    assert "All" not in to_markdown(blocks)
    assert "All" in to_markdown(blocks, everything=True)


@given(AWKWARD.filter(str.strip))
def test_markdown_keeps_text_as_text(text):
    document = to_markdown([Table(text, [Column(text)], [[text]]), text])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(document)
    found = [[(one.type, one.content) for one in t.children] for t in tokens if t.type == "inline"]
    assert found == [[("text", " ".join(printable(text).split()))]] * 4


def test_csv_spreads_an_estimate_and_holds_no_formula():
    assert list(csv.reader(io.StringIO(to_csv(TABLE)))) == [
        ["Model", "AP", "AP_low", "AP_high", "n"],
        ["a_b", "0.5", "-0.25", "1.0", "1200"],
        ["'=c", "", "", "", "3"],
    ]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("yolo_v8 & 50%", r"yolo\_v8 \& 50\%"),
        ("λ ≥ 2, Δ", r"$\lambda$ $\geq$ 2, $\Delta$"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[a]^^5c\n--b", r"{[}a{]}\textasciicircum{}\textasciicircum{}5c -{}-b"),
    ],
)
def test_latex_keeps_text_as_text(text, escaped):
    assert latex.escape(text) == escaped


def test_a_papers_table_is_in_percent_with_the_best_in_bold_and_clear_gains_marked():
    scores = {"base": 50, "near": 51, "far_ahead": 80}
    results = [Quiz().result({"score": np.arange(100) < n}, name=k) for k, n in scores.items()]
    lines = compare(results).to_latex().splitlines()
    assert r"near & 51.0 \\[-3pt]" in lines
    assert r"far\_ahead & \textbf{80.0}\rlap{$^\dagger$} \\[-3pt]" in lines
    assert r"\textbf{20.0}" in compare(results, metrics="error").to_latex()
    assert [line for line in lines if line.endswith("rule")] == [
        r"\toprule",
        r"\midrule",
        r"\bottomrule",
    ]


@given(AWKWARD | st.just("\x00\uffff\ud800]]>"))
def test_junit_is_well_formed_whatever_the_text(text):
    cases = [JunitCase(text, text, text, "failure", "fail"), JunitCase("a", "b", text)]
    root = ElementTree.fromstring(to_junit(text, cases, {"base": text}).encode())
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("2", "1", "0")
