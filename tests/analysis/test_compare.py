from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perf.simulated import Quiz, detection, quiz
from snellen import InputError, SnellenWarning, compare, load
from snellen.analysis.inference import holm


def answers(both, fixed, broken, neither):
    """Two models that are right on so many questions together, and so many alone."""
    counts = [both, fixed, broken, neither]
    base, new = np.repeat([1, 0, 1, 0], counts), np.repeat([1, 1, 0, 0], counts)
    return Quiz().result({"score": base}, name="base"), Quiz().result({"score": new}, name="new")


def change(*results, metric="accuracy", **options):
    return compare(*results, **options).comparisons[0].metrics[metric]


def test_a_model_equals_itself():
    result, _ = detection(np.random.default_rng(0), 20, 10)
    found = compare(result, result, resamples=50)
    one = found.comparisons[0].metrics["mAP"]
    assert (one.delta, one.low, one.high, one.p) == (0, 0, 0, 1)
    assert found.verdict("mAP", one) == "same"
    assert [card.name for card in found.results] == ["model (1)", "model (2)"]


def test_equal_scores_from_different_answers_are_not_certainly_equal():
    one = change(*answers(40, 10, 10, 40))
    assert (one.delta, one.p) == (0, 1)
    assert -one.low == one.high == pytest.approx(1.984 * (20 + 2) ** 0.5 / 100, rel=0.05)


@pytest.mark.parametrize(("fixed", "broken"), [(4, 0), (5, 0), (6, 0), (15, 5), (30, 20)])
def test_p_is_close_to_mcnemars_exact_test(fixed, broken):
    exact = stats.binomtest(fixed, fixed + broken).pvalue
    one = change(*answers(100, fixed, broken, 100), resamples=2000)
    assert one.p == pytest.approx(exact, rel=0.25)
    assert one.significant == (exact < 0.05)


def test_graded_scores_agree_with_the_paired_t_test():
    base, new = quiz(np.random.default_rng(0), 2000, 0.6, graded=True)
    test = stats.ttest_rel(new.evidence.samples["score"], base.evidence.samples["score"])
    one = change(base, new)
    assert (one.low, one.high) == pytest.approx(tuple(test.confidence_interval()), abs=5e-4)
    assert one.detectable == pytest.approx((1.96 + 0.84) * one.delta / test.statistic, rel=0.05)


def test_three_fixed_of_three_proves_nothing():
    assert not change(*answers(0, 3, 0, 0)).significant


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1, max_size=60))
def test_swapping_models_mirrors_the_difference_and_p_agrees_with_the_interval(pairs):
    base, new = (Quiz().result({"score": scores}) for scores in zip(*pairs, strict=True))
    one, back = change(base, new, resamples=50), change(new, base, resamples=50)
    assert (one.delta, one.low, one.p) == (-back.delta, -back.high, back.p)
    assert -1 <= one.low <= one.delta <= one.high <= 1
    assert one.significant == (one.low > 0 or one.high < 0)


def test_equally_good_models_are_seldom_called_different():
    generator = np.random.default_rng(0)
    found = [change(*quiz(generator, 200, 0.7, cluster=4), resamples=100) for _ in range(300)]
    assert 0.01 <= np.mean([one.significant for one in found]) <= 0.07


def test_holm_multiplies_by_the_tests_that_remain_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_p_is_corrected_over_the_models():
    base, new = answers(100, 15, 5, 100)
    first, second = (one.metrics["accuracy"] for one in compare([base, new, base]).comparisons)
    assert first.p_raw == change(base, new).p
    assert (first.p, second.p) == (2 * first.p_raw, 1)


def test_a_fall_is_better_where_lower_is_better():
    found = compare(*answers(50, 30, 0, 20))
    changes = found.comparisons[0].metrics
    assert changes["error"].delta == pytest.approx(-0.3)
    assert [found.verdict(*item) for item in changes.items()] == ["better", "better"]


def test_samples_are_fixed_or_broken_by_their_scores_furthest_first():
    base = Quiz().result({"score": [0.5, 0, 1, 1, np.nan]})
    pair = compare(base, Quiz().result({"score": [0.6, 1, 0, 1, 1]})).comparisons[0]
    assert (pair.fixed, pair.broken) == (("1", "0"), ("2",))


def test_a_clear_move_comes_before_a_larger_one_that_may_be_noise():
    topic = np.repeat(["large", "steady", "tiny"], [100, 100, 2])
    gained = np.r_[np.arange(100) < 30, np.zeros(100), 1, 1]
    base, new = (Quiz().result({"score": one, "topic": topic}) for one in (gained * 0, gained))
    moves = compare(base, new).comparisons[0].slices
    assert [(one.value, one.size, one.change.delta) for one in moves] == [
        ("large", 100, 0.3),
        ("tiny", 2, 1),
        ("steady", 100, 0),
    ]
    assert compare(base, new, slice_by=()).comparisons[0].slices == ()


def test_a_real_gain_in_map_is_found_in_the_mean_and_in_each_class():
    base, new = detection(np.random.default_rng(0), 400, 3, gain=0.8)
    found = compare(base, new, resamples=100)
    (pair,) = found.comparisons
    assert pair.metrics["mAP"].delta == new.metrics["mAP"] - base.metrics["mAP"]
    assert pair.metrics["mAP"].low > 0
    assert {one.value: one.change.delta for one in pair.classes} == {
        name: new.classes[name] - value for name, value in base.classes.items()
    }
    assert found.base.intervals == base.with_intervals(resamples=100).intervals


def test_a_metric_that_one_model_leaves_undefined_is_left_out_with_a_warning():
    base, new = Quiz().result({"score": [1, 0]}), Quiz().result({"score": [np.nan] * 2})
    with pytest.warns(SnellenWarning, match="undefined_metric"):
        found = compare(base, new)
    assert found.comparisons[0].metrics == {}
    assert "accuracy" not in found.to_latex()


@pytest.mark.parametrize(
    ("field", "value"), [("truth", "other"), ("protocol", "strict"), ("options", {"k": "5"})]
)
def test_different_setups_are_refused_with_the_reason(field, value):
    base, new = answers(1, 1, 1, 1)
    evidence = replace(new.evidence, setup=replace(new.evidence.setup, **{field: value}))
    with pytest.raises(InputError, match=f"differ in {'k' if field == 'options' else field} "):
        compare(base, replace(new, evidence=evidence))


def test_different_samples_are_refused_unless_the_common_ones_are_asked_for():
    base, new = answers(2, 2, 0, 2)
    new = replace(new, evidence=new.evidence.select(np.arange(6) > 1))
    with pytest.raises(InputError, match=r"base has 6, new has 4; not in all: 0, 1\)"):
        compare(base, new)
    found = compare(base, new, common=True)
    assert found.comparisons[0].metrics["accuracy"].delta == 0.5
    assert found.base.metrics["accuracy"] == 0
    assert found.warnings[0].code == "common_samples"


def test_results_that_disagree_on_an_attribute_are_refused():
    base, new = answers(1, 1, 1, 1)
    base, new = (one.with_slices(attributes={"a": {0: one.name}}) for one in (base, new))
    with pytest.raises(InputError, match="different values of 'a'"):
        compare(base, new)


def test_metrics_can_be_chosen_and_an_unknown_one_is_refused():
    assert compare(*answers(1, 1, 1, 1), metrics="error").metrics == ("error",)
    with pytest.raises(InputError, match="did you mean 'accuracy'"):
        compare(*answers(1, 1, 1, 1), metrics=["Accuracy"])


def test_json_has_the_difference_of_each_metric(cli, saved):
    printed = cli("compare", *saved, "--json").json
    assert printed == compare(*saved).to_dict()
    average = printed["comparisons"][0]["metrics"]["average"]
    assert average["delta"] == pytest.approx(average["new"] - average["base"])
    assert average["low"] < average["delta"] < average["high"]


def test_each_format_is_chosen_by_name_or_by_the_files_ending(cli, saved, tmp_path):
    for style, ending, start in [
        ("markdown", "md", "### CIRR"),
        ("csv", "csv", "model,against,"),
        ("latex", "tex", "% Needs"),
    ]:
        path = tmp_path / f"table.{ending}"
        assert "improved against baseline" in cli("compare", *saved, "-o", path).out
        assert path.read_text().startswith(start)
        assert cli("compare", *saved, "--format", style).out == path.read_bytes().decode()


def test_bad_usage_exits_2(cli, saved, demo_of, tmp_path):
    predictions = demo_of("cirr")[0].models["baseline"][0]
    assert cli("compare", saved[0], "--json").codes == ["usage"]
    assert cli("compare", saved[0], predictions, "--json").codes == ["not_a_result"]
    assert cli("compare", *saved, "-o", saved[0], "--json").codes == ["output_is_input"]
    assert cli("compare", *saved, "-o", tmp_path / "table.xls").status == 2
    assert cli("compare", *saved, "--format", "csv", "--json").status == 2


def test_a_steady_gain_in_graded_scores_is_clear_on_few_samples():
    scores = np.linspace(0.6, 0.8, 20)
    assert change(Quiz().result({"score": scores}), Quiz().result({"score": scores + 0.05})).low > 0


def test_a_diagnosis_metric_is_passed_over_unless_it_is_asked_for():
    results = [replace(one, metrics=one.metrics | {"ece": 0.1}) for one in answers(1, 1, 1, 1)]
    assert compare(results).metrics == ("accuracy", "error")
    with pytest.raises(InputError, match="ece cannot be resampled"):
        compare(results, metrics="ece")


def test_a_style_rests_on_its_own_images_and_not_on_the_mean_of_all_styles(demo_of):
    base = load(demo_of("benchlmm")[1][0])
    (pair,) = compare(base, base, slice_by=(), resamples=50).comparisons
    samples = base.evidence.samples
    for style in set(samples["stratum"]):
        assert pair.metrics[style].units == len(
            set(samples["cluster"][samples["stratum"] == style])
        )


def test_a_table_holds_every_metric_that_was_asked_for(demo_of):
    asked = ["AP", "AP50", "AP75", "APs"]
    for metrics, shown in ((asked, asked), ((), asked[:3])):
        table = compare(*demo_of("coco")[1], metrics=metrics, slice_by=(), resamples=50).to_latex()
        assert f"Model & {' & '.join(shown)} \\\\" in table
