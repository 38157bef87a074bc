"""How several models' blocks come together on a page."""

from snellen.core.views import Bars, Column, Estimate, Table
from snellen.render.html.grids import grid, side_by_side
from snellen.render.html.panels import Panel, model_panels, paired
from snellen.render.svg import Pen, document

PENS = {"a": Pen.numbered(0), "b": Pen.numbered(1)}


def per_class(*rows, note=""):
    return Table("Per class", [Column("Class"), Column("Size"), Column("AP")], rows, note)


def text_of(laid_out):
    return [[entry.text for entry in row] for row in laid_out.rows]


def test_tables_join_by_row_name_and_show_shared_columns_once():
    a, b = per_class(["cat", 3, 0.1], ["dog", 5, 0.2]), per_class(["dog", 5, 0.9], ["cat", 3, None])
    joined = side_by_side({"a": a, "b": b})
    assert [one.model for one in joined.columns] == [None, None, "a", "b"]
    assert text_of(joined) == [["cat", "3", "0.10", "–"], ["dog", "5", "0.20", "0.90"]]


def test_equal_scores_are_still_shown_for_each_model():
    table = per_class(["cat", 3, 0.5])
    assert text_of(side_by_side({"a": table, "b": table})) == [["cat", "3", "0.50", "0.50"]]


def test_tables_with_other_or_repeated_rows_become_tabs():
    cat, dog = ["cat", 3, 0.1], ["dog", 5, 0.2]
    for a, b in [(per_class(cat), per_class(dog)), (per_class(cat, cat), per_class(cat, cat))]:
        (panel,) = model_panels({"a": [a], "b": [b]}, PENS)
        assert [model for model, _ in panel.grids] == ["a", "b"]


def test_what_only_one_model_has_keeps_its_name_and_place():
    bars = Bars("Gains", {"x": 1.0})
    blocks = {"a": [bars, "Both say so."], "b": [per_class(["cat", 3, 0.1]), bars, "Both say so."]}
    table, plot, line = model_panels(blocks, PENS)
    assert (table.grids[0][0], plot.title, line.notes) == ("b", "Gains", [(None, "Both say so.")])


def test_sentences_that_differ_stand_under_each_name():
    blocks = {name: [per_class(["cat", 3, 0.1], note=f"Of {name}. Of both.")] for name in PENS}
    (panel,) = model_panels(blocks, PENS)
    assert panel.notes == [("a", "Of a."), ("b", "Of b."), (None, "Of both.")]


def test_whiskers_of_differences_share_a_track_that_holds_zero():
    rows = [["x", Estimate(1.0, 0.0, 2.0)], ["y", Estimate(-1.0, -2.0, -1.0)]]
    laid_out = grid(Table("", [Column(""), Column("Difference", 1, signed=True)], rows))
    x, y = laid_out.columns[1].entries
    assert (x.text, x.interval) == ("+1.0", "[0.0, +2.0]")
    assert (x.whisker, y.whisker) == ((50, 50, 73, 96), (50, 4, 27, 27))


def test_half_width_panels_pair_up_by_height():
    tall, short, tall_too = (Panel(svg=document("", height, [])) for height in (400, 90, 380))
    assert paired([tall, Panel("wide"), short, tall_too]) == [tall, tall_too, Panel("wide"), short]
