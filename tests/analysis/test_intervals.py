from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perf.simulated import Detection, Quiz, detection, quiz
from snellen import InputError
from snellen.analysis.compare import compare
from snellen.analysis.inference import allowance
from snellen.analysis.intervals import add_intervals, interval_blocks
from snellen.analysis.resampling import Bootstrap, Design, Series
from snellen.core.evidence import Summary


def bounds(scores, **columns):
    return Quiz().result({"score": scores, **columns}).with_intervals().intervals["accuracy"]


def codes(result):
    return [one.code for one in result.warnings]


def test_a_proportion_gets_wilsons_interval():
    # Wilson's interval for 140 of 200 is 0.633 to 0.759.
    assert bounds([1] * 140 + [0] * 60) == pytest.approx((0.633, 0.759), abs=0.004)


def test_a_perfect_score_is_not_certain():
    # Clopper and Pearson: 20 of 20 is seen 2.5% of the time if the truth is 0.025 ** (1 / 20).
    assert bounds([1] * 20) == pytest.approx((0.8316, 1), abs=1e-4)
    assert bounds([0] * 20) == pytest.approx((0, 0.1684), abs=1e-4)


def test_equal_scores_are_not_certain():
    assert bounds([0.5] * 20) == pytest.approx((0.5 * 0.8316, 1 - 0.5 * 0.8316), abs=1e-4)


def test_one_sample_says_nothing():
    assert bounds([1]) == (0, 1)


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=40))
def test_an_interval_holds_its_estimate_and_stays_on_the_scale(scores):
    result = Quiz().result({"score": scores}).with_intervals(resamples=50)
    low, high = result.intervals["accuracy"]
    assert 0 <= low <= result.metrics["accuracy"] <= high <= 1 + 1e-12
    assert low < high


def test_copies_of_a_sample_in_one_cluster_add_no_certainty():
    scores = np.arange(60) % 2
    repeated = bounds(np.repeat(scores, 5), cluster=np.repeat(np.arange(60), 5))
    assert repeated == pytest.approx(bounds(scores))


def test_a_resample_keeps_clusters_whole_and_strata_at_their_size():
    columns = {"cluster": [7, 7, 3, 5, 5, 9, 1], "stratum": list("aaabbbb")}
    design = Design(Quiz().result({"score": np.zeros(7), **columns}).evidence)
    generator = np.random.default_rng(0)
    draws = np.array([design.draw(generator) for _ in range(50)])
    assert (draws[:, 0] == draws[:, 1]).all() and (draws[:, 3] == draws[:, 4]).all()
    assert set(draws[:, [0, 2]].sum(axis=1)) == {2}
    assert set(draws[:, [3, 5, 6]].sum(axis=1)) == {3}
    assert set(draws[:, 0]) == {0, 1, 2}


def test_strata_of_one_sample_still_vary():
    scores = np.arange(40) % 2
    assert bounds(scores, stratum=np.arange(40)) == pytest.approx(bounds(scores))


def test_an_undefined_metric_has_no_interval():
    assert Quiz().result({"score": [np.nan] * 5}).with_intervals().intervals == {}


def test_a_metric_on_two_of_many_samples_is_known_to_be_thin():
    result = Quiz().result({"score": [1, 1] + [np.nan] * 200}).with_intervals()
    assert result.intervals["accuracy"][0] == pytest.approx(0.025**0.5)
    assert codes(result) == ["few_samples"]


class Tally(Quiz):
    def summariser(self, evidence, wanted=None):
        scores = evidence.samples["score"]
        return lambda w: Summary({"accuracy": float(w @ scores / w.sum()), "n": int(w.sum())})


def test_a_count_has_no_interval_and_a_distance_has_students():
    # The scores are 4 and 6, so the error is sqrt(1 / 99), and t is 1.984.
    result = Tally().result({"score": [4, 6] * 50}).with_intervals(resamples=4000)
    assert result.intervals == {"accuracy": pytest.approx((4.8, 5.2), abs=0.01)}


class Official(Quiz):
    def official_intervals(self, evidence):
        return {"accuracy": (0.25, 0.75)}


def test_official_intervals_are_kept():
    result = Official().result({"score": [0, 1] * 50}).with_intervals()
    assert result.intervals == {"accuracy": (0.25, 0.75)}
    assert "bootstrap" not in result.provenance


def test_the_seed_decides_the_numbers_and_threads_do_not():
    result, _ = detection(np.random.default_rng(0), 6000, 4)  # large enough for threads
    alone, threaded, other = (
        add_intervals(result, Bootstrap(60, seed, threads)).intervals
        for seed, threads in [(3, False), (3, True), (4, True)]
    )
    assert alone == threaded != other


@pytest.mark.parametrize("given", [{"resamples": 0}, {"resamples": 1e3}, {"seed": -1}])
def test_bad_settings_are_refused(given):
    with pytest.raises(InputError, match="give a whole number"):
        Quiz().result({"score": [1]}).with_intervals(**given)


def test_rare_classes_are_warned_of_and_the_interval_reaches_down_to_the_true_value():
    # These classes have about three images each. With 100 times as many, mAP is 0.09 lower.
    result, large = (
        detection(np.random.default_rng(0), n, 300, tail=0.5)[0] for n in (300, 30_000)
    )
    result = result.with_intervals(resamples=200)
    value, (low, high) = result.metrics["mAP"], result.intervals["mAP"]
    assert low < large.metrics["mAP"] < value - 0.08
    assert 0.02 < high - value < 0.06  # the upper end stays two standard errors away
    assert codes(result) == ["rare_classes"]


def test_intervals_cover_the_map_of_forty_uneven_classes_on_fifty_images():
    generator = np.random.default_rng(0)
    true = detection(generator, 40_000, 40, tail=1)[0].metrics["mAP"]
    results = [one for _ in range(50) for one in detection(generator, 50, 40, tail=1)]
    found = [one.with_intervals(resamples=100).intervals["mAP"] for one in results]
    assert np.mean([low <= true <= high for low, high in found]) >= 0.88


@pytest.mark.parametrize(("images", "allowed"), [(100, 0.001 * 1.0625), (25, 0.002), (1, 0.15)])
def test_an_interval_allows_for_the_whole_bias_only_where_classes_are_small(images, allowed):
    # The error is 0.001, and the resamples lie 0.01 high. At most 0.3 * 0.5 is put down to bias.
    draws = 0.51 + np.array([-0.001, 0, 0.001])
    series = Series(0.5, draws, 5000, 5000, 1.0, ranked=True, rarity=1 / images)
    assert allowance(series, 1) == pytest.approx(allowed)


class WithClasses(Quiz):
    def class_sizes(self, evidence):
        return {"cat": 3, "dog": len(evidence) - 3}


def test_class_sizes_do_not_make_an_accuracy_an_average_precision():
    # Four answers of 60 are fixed. McNemar's exact test gives 0.125, and AP's rule about 0.04.
    scores = [np.arange(60) < right for right in (40, 44)]
    plain, sized = (
        compare([rules.result({"score": one}) for one in scores])
        for rules in (Quiz(), WithClasses())
    )
    assert sized.comparisons[0].metrics == plain.comparisons[0].metrics
    assert sized.comparisons[0].metrics["accuracy"].p > 0.05
    assert sized.warnings == ()


def test_an_ap_that_no_resample_moves_is_not_taken_for_certain():
    # Each of 20 images has two misses and then a hit, on one of its three objects.
    sample = np.repeat(np.arange(20), 3)
    truths = {"sample": sample, "label": np.zeros(60, int)}
    found = truths | {"score": np.tile([3.0, 2, 1], 20), "hit": np.tile([False, False, True], 20)}
    tables, samples = {"truths": truths, "detections": found}, {"position": np.arange(20)}
    result = Detection().result(samples, tables, constants={"classes": 1}).with_intervals()
    value = result.metrics["mAP"]
    assert result.intervals["mAP"][1] == pytest.approx(value + (1 - value) * 0.1684, abs=1e-3)


def test_many_smallish_classes_are_warned_to_run_high_and_large_ones_are_not():
    small, large = (detection(np.random.default_rng(0), 600, count)[0] for count in (60, 2))
    assert codes(small.with_intervals(resamples=200)) == ["runs_high"]
    assert codes(large.with_intervals(resamples=200)) == []


class Tied(Detection):
    def tie_range(self, evidence):
        return {"mAP": (0.4, 0.7), "steady": (0.5, 0.5)}


def test_a_tie_range_is_given_where_ties_matter():
    result = replace(detection(np.random.default_rng(0), 40, 2)[0], rules=Tied())
    result = result.with_intervals(resamples=50)
    assert result.provenance["tie_range"] == {"mAP": [0.4, 0.7]}
    assert interval_blocks(result)[0].rows == [["mAP", 0.4, result.metrics["mAP"], 0.7]]


def test_intervals_cover_a_clustered_mean():
    generator = np.random.default_rng(0)
    results = [one for _ in range(200) for one in quiz(generator, 200, 0.7, cluster=4)]
    found = [one.with_intervals(resamples=100).intervals["accuracy"] for one in results]
    assert 0.92 <= np.mean([low <= 0.7 <= high for low, high in found]) <= 0.98
