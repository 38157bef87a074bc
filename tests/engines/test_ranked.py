"""The ranked engine: weights in batches, ties and fixes, on tables that are built by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.batches import Joined, summarise_many
from snellen.core.evidence import Summary
from snellen.engines.ranked.fixes import ALL_FALSE_POSITIVES, NO_FIX, Fix, apply_fixes
from snellen.engines.ranked.summary import Mean, RankedSummariser
from snellen.engines.ranked.tracks import Ranking, Tally, Track
from snellen.metrics import batched_ap
from snellen.metrics.average_precision import Grid

GRIDS = {
    "area": None,
    "published tenths": Grid(np.arange(11) * 0.1),
    "float32 tenths": Grid((np.arange(11) * 0.1).astype(np.float32)),
    "hundredths": Grid(np.arange(101) / 100),
}
SAMPLES, CLASSES = 4, 3


def track_of(rows, truths, grid=None):
    """Rows are (sample, label, score, a mark for each setting): + hit, - miss, i ignored."""
    rows, truths = sorted(rows, key=lambda row: row[0]), sorted(truths)
    width = len(rows[0][3]) if rows else 1

    def bits(mark):
        return np.array(
            [sum(1 << at for at, m in enumerate(r[3]) if m == mark) for r in rows], "u8"
        )

    def table(records, names):
        return {name: np.array([r[at] for r in records], int) for at, name in enumerate(names)}

    predictions = table(rows, ("sample", "label")) | {
        "score": np.array([r[2] for r in rows], float)
    }
    positives = Tally(table(truths, ("sample", "label")), CLASSES)
    counted = np.array(["-" in row[3] for row in rows], bool)
    ranking = Ranking(predictions, CLASSES)
    return Track(ranking, positives, grid, bits("+"), counted, bits("i"), range(width))


def summariser_of(track, wanted=None):
    metrics = {
        "all": Mean(track),
        "first setting": Mean(track, slice(0, 1)),
        "two classes": Mean(track, classes=np.array([0, 2])),
        "no setting": Mean(track, slice(0, 0)),
        "recall": Mean(track.recall),
    }
    return RankedSummariser(metrics, wanted, track, ["a", "b", "c"])


def assert_batch_equals_each(summarise, weights):
    batch = summarise.many(weights)
    each = summarise_many(lambda row: summarise(row), weights)
    for ours, theirs in ((batch.metrics, each.metrics), (batch.classes, each.classes)):
        assert ours.keys() == theirs.keys()
        for name in ours:
            assert ours[name] == pytest.approx(theirs[name], abs=1e-6, nan_ok=True)


place = st.tuples(st.integers(0, SAMPLES - 1), st.integers(0, CLASSES - 1))


@pytest.mark.parametrize("grid", GRIDS)
@given(
    st.lists(st.tuples(place, st.integers(0, 9), st.text("+-i", min_size=2, max_size=2))),
    st.lists(place, max_size=5),
    st.lists(
        st.lists(st.integers(0, 3), min_size=SAMPLES, max_size=SAMPLES), min_size=1, max_size=3
    ),
    st.booleans(),
)
def test_many_resamples_at_once_equal_one_at_a_time(grid, drawn, missed, weights, spurious):
    rows = [(*where, score, marks) for where, score, marks in drawn]
    truths = missed + [where for where, _, marks in drawn if "+" in marks]
    track = replace(track_of(rows, truths, GRIDS[grid]), counts_spurious=spurious)
    assert_batch_equals_each(summariser_of(track), np.array(weights, float))


def test_blocks_and_turns_of_resamples_change_nothing(monkeypatch):
    monkeypatch.setattr(batched_ap, "_PEAKS_A_BLOCK", 20)
    monkeypatch.setattr(batched_ap, "_PEAKS_A_RUN", 7)
    monkeypatch.setattr(batched_ap, "_MOST_CELLS", 150)
    draw = np.random.default_rng(0)
    marks = ["".join(one) for one in draw.choice(list("+--i"), (300, 3))]
    rows = [(draw.integers(30), draw.integers(CLASSES), draw.random(), one) for one in marks]
    track = track_of(rows, [row[:2] for row in rows if "+" in row[3]], GRIDS["hundredths"])
    assert_batch_equals_each(summariser_of(track), draw.poisson(1, (9, 30)).astype(float))


@pytest.mark.parametrize("weight", [0.5, 655, 656, 70_000])
def test_a_count_that_16_bits_cannot_hold_stays_right(weight):
    # 99 misses and then a hit. The 100 count as 65,500 predictions or as 65,600, and so on.
    track = track_of([(0, 0, 0.9, "-")] * 99 + [(0, 0, 0.1, "+")], [(0, 0)])
    batch = summariser_of(track, ["all"]).many(np.array([[weight]], float))
    assert batch.metrics["all"] == pytest.approx([1 / 100])


def test_a_measure_that_no_wanted_metric_uses_is_never_run():
    track = track_of([(0, 0, 0.9, "+")], [(0, 0), (1, 0)])
    metrics = {"recall": Mean(track.recall), "other": Mean(pytest.fail)}
    batch = RankedSummariser(metrics, ["recall"], track, ["a", "b", "c"]).many(np.array([[1.0, 3]]))
    assert batch.metrics == {"recall": pytest.approx([1 / 4])}
    assert batch.classes == {}  # which would take an AP


def test_joined_summarisers_give_all_their_metrics():
    track = track_of([(0, 0, 0.9, "+")], [(0, 0), (1, 0)])
    joined = Joined(summariser_of(track, ["all"]), lambda weights: Summary({"n": weights.sum()}))
    assert joined(np.array([1.0, 3])).metrics == {"all": 1 / 4, "n": 4}
    assert_batch_equals_each(joined, np.array([[1.0, 3], [0, 2]]))


def test_rarity_counts_the_samples_of_an_aps_own_classes():
    # Class a is on two samples, b on one (twice), and c on none.
    track = track_of([(0, 0, 0.9, "+")], [(0, 0), (1, 0), (1, 1), (1, 1)])
    rarity = summariser_of(track).many(np.ones((1, 2))).rarity
    assert (rarity["all"], rarity["two classes"], rarity["recall"]) == (3 / 4, 1 / 2, 0)


def test_the_tie_range_puts_hits_last_and_first_under_each_setting():
    tied = track_of([(0, 0, 0.5, "+-"), (1, 0, 0.5, "-+")], [(0, 0)])
    assert summariser_of(tied, ["all", "recall"]).tie_range() == {"all": (1 / 2, 1)}
    alike = track_of([(0, 0, 0.5, "+"), (1, 0, 0.5, "+"), (1, 1, 0.5, "-")], [(0, 0), (1, 0)])
    assert summariser_of(alike).tie_range() == {}


def test_a_class_without_ties_keeps_its_ap_in_the_tie_range():
    rows = [(0, 1, 0.5, "+"), (1, 1, 0.5, "-"), (0, 2, 0.9, "-"), (0, 2, 0.5, "+")]
    summariser = summariser_of(track_of(rows, [(0, 1), (0, 2)]), ["all"])
    assert summariser.tie_range() == {"all": ((1 / 2 + 1 / 2) / 2, (1 + 1 / 2) / 2)}


def test_a_fix_deletes_its_type_and_adds_its_rescues():
    # Two errors, of types 1 and 2, outrank the one hit. Type 1 would find the second instance.
    plain = track_of([(0, 0, 0.9, "-"), (0, 0, 0.8, "-"), (0, 0, 0.7, "+")], [(0, 0), (0, 0)])
    table = {**plain.ranking.predictions, "type": np.array([1, 2, 0]), "row": np.arange(3)}
    plain = Track(Ranking(table, CLASSES), plain.positives, None, plain.hit > 0, np.ones(3, bool))
    rescues = {name: column[:1] for name, column in table.items()}
    excused = Fix("miss", "")
    fixes = [NO_FIX, Fix("one", "", 1), Fix("two", "", 2), ALL_FALSE_POSITIVES, excused]
    after = apply_fixes(plain, fixes, rescues, {excused: np.array([True, False])})
    assert {fix.name: track()[0, 0] for fix, track in after} == pytest.approx(
        {"none": 1 / 6, "one": (1 + 2 / 3) / 2, "two": 1 / 4, "fp": 1 / 2, "miss": 1 / 3}
    )
