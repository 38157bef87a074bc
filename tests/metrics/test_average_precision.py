import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.average_precision import Grid, PrecisionRecall, rank

TENTHS = Grid(np.arange(11) / 10)


def one_class(outcomes, samples=None):
    hit = np.array([mark == "+" for mark in outcomes], np.bool_)
    return PrecisionRecall.of(
        np.zeros(len(hit), int), -np.arange(len(hit), dtype=float), hit, 1, samples
    )


def test_rank_goes_by_class_then_falling_score_then_row():
    order = rank(np.array([1, 0, 0, 0]), np.array([0.9, 0.2, 0.7, 0.2]))
    assert order.tolist() == [2, 1, 3, 0]


def test_a_level_takes_the_best_precision_at_or_past_it():
    # 4 positives. Precision is 1/2 at recall 1/4, and 2/3 at recall 1/2, which lifts the first.
    curve = one_class("-++-").precision_at(TENTHS, np.array([4.0]))
    assert curve[0, 0] == pytest.approx([2 / 3] * 6 + [0] * 5)


def test_without_a_grid_ap_is_the_area_under_the_envelope():
    assert one_class("+--+").average_precision(None, np.array([2.0])) == pytest.approx(
        (1 + 2 / 4) / 2
    )


def test_a_level_rounded_upwards_is_missed():
    # 3 * 0.1 is a little over 0.3, so recall 3/10 reaches three levels and not four.
    curves, positives = one_class("+++"), np.array([10.0])
    assert curves.average_precision(TENTHS, positives) == pytest.approx(4 / 11)
    assert curves.average_precision(Grid(np.arange(11) * 0.1), positives) == pytest.approx(3 / 11)


@pytest.mark.parametrize("grid", [TENTHS, None])
def test_no_positives_is_undefined_and_no_predictions_is_zero(grid):
    assert np.isnan(one_class("-").average_precision(grid, np.array([0.0])))
    assert one_class("").average_precision(grid, np.array([2.0])) == 0


@pytest.mark.parametrize(
    "grid", [Grid(np.linspace(0, 1, 101)), Grid(np.arange(101, dtype="f4"), 100)]
)
@given(st.integers(1, 200) | st.integers(1, 300_000), st.floats(0, 1))
def test_the_levels_reached_follow_the_grids_own_rounding(grid, positives, share):
    hits, number = round(share * positives), grid.levels.dtype.type
    reached = number(hits) / number(positives) * number(grid.scale) >= grid.levels
    curve = one_class("+").precision_at(grid, np.array([float(positives)]), np.array([float(hits)]))
    assert curve[0, 0].tolist() == (reached & (hits > 0)).tolist()


@pytest.mark.parametrize("weight", [10_000, 10_923, 1_000_000])
def test_large_counts_do_not_run_into_each_other(weight):
    # Nine classes of three hits each: the running counts pass 16 bits, and then each class's own.
    hit = np.tile([True, False, True, True], 9)
    curves = PrecisionRecall.of(np.arange(36) // 4, -np.arange(36.0), hit, 9)
    ours = curves.average_precision(None, np.full(9, 3.0 * weight), np.array([float(weight)]))
    assert ours[0] == pytest.approx([(1 + 3 / 4 + 3 / 4) / 3] * 9)


def test_fractional_weights_are_refused():
    with pytest.raises(ValueError, match="whole numbers"):
        one_class("+").average_precision(None, np.array([1.0]), np.array([0.5]))


def by_definition(hits, positives, grid):
    found = np.cumsum(hits)
    precision, recall = found / np.arange(1, len(hits) + 1), found / positives
    levels = recall[hits] if grid is None else grid.levels
    total = sum(precision[recall >= level].max(initial=0) for level in levels)
    return total / (positives if grid is None else len(levels))


@pytest.mark.parametrize("grid", [TENTHS, None])
@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 3), st.text("+-i", min_size=2, max_size=2))
    ),
    st.lists(st.integers(0, 3), min_size=4, max_size=4),
)
def test_weights_repeat_predictions_in_place_under_every_setting(grid, rows, weights):
    rows.sort(key=lambda row: row[0])
    labels, samples = (np.array([row[place] for row in rows], int) for place in (0, 1))
    marks = np.array([list(row[2]) for row in rows], str).reshape(-1, 2).T
    varying = np.flatnonzero((marks[0] != marks[1]) | (marks[0] == "+"))
    curves = PrecisionRecall(
        labels,
        samples,
        3,
        rows=varying,
        hit=marks[:, varying] == "+",
        ignored=marks[:, varying] == "i",
        counted=marks[0] != "i",
    )
    repeats = np.array(weights)[samples]
    positives = np.bincount(labels, repeats, 3) + 1
    ours = curves.average_precision(grid, positives, np.array(weights, float))
    for setting, label in np.ndindex(2, 3):
        repeated = np.repeat(marks[setting], repeats * (labels == label))
        hits = repeated[repeated != "i"] == "+"
        assert ours[setting, label] == pytest.approx(by_definition(hits, positives[label], grid))
